"""Arrays and tables as bytes, for the queue and for resuming: versioned msgpack, and never pickle."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import msgpack
import numpy as np
import pandas as pd

from oculo.errors import OculoError

_ARRAY, _TABLE = 1, 2

Migration = Callable[[dict[str, Any]], dict[str, Any]]


def pack(fields: dict[str, Any], migrations: Sequence[Migration] = ()) -> bytes:
    """Takes what msgpack does, and numpy arrays and DataFrames. Each migration adds 1 to the format."""
    return bytes(msgpack.packb([1 + len(migrations), fields], default=_encode))


def unpack(packed: bytes, migrations: Sequence[Migration] = ()) -> dict[str, Any]:
    """Raises OculoError for a newer format, and ValueError for damaged bytes."""
    version, fields = msgpack.unpackb(packed, ext_hook=_decode)
    if version > (newest := 1 + len(migrations)):
        raise OculoError(
            f"This analysis is in format {version}, and this Oculo reads up to {newest}. Upgrade Oculo."
        )
    for migrate in migrations[version - 1 :]:
        fields = migrate(fields)
    return dict(fields)


def _encode(value: object) -> msgpack.ExtType:
    if isinstance(value, pd.DataFrame):
        return msgpack.ExtType(_TABLE, value.to_parquet(index=False))
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(value), allow_pickle=False)
    return msgpack.ExtType(_ARRAY, buffer.getvalue())


def _decode(code: int, data: bytes) -> object:
    buffer = io.BytesIO(data)
    return pd.read_parquet(buffer) if code == _TABLE else np.load(buffer, allow_pickle=False)
