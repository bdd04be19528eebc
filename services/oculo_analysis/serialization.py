"""Arrays and tables as bytes, for the queue and for resuming: versioned msgpack, and never pickle."""

import io
from typing import Any

import msgpack
import numpy as np
import pandas as pd

from oculo.errors import OculoError

FORMAT = 1
_ARRAY, _TABLE = 1, 2


def pack(fields: dict[str, Any]) -> bytes:
    """Takes what msgpack does, and numpy arrays and DataFrames."""
    return bytes(msgpack.packb([FORMAT, fields], default=_encode))


def unpack(packed: bytes) -> dict[str, Any]:
    """Raises OculoError for a newer format, and ValueError for damaged bytes."""
    version, fields = msgpack.unpackb(packed, ext_hook=_decode)
    if version > FORMAT:
        raise OculoError(
            f"This analysis is in format {version}, and this Oculo reads up to {FORMAT}. Upgrade Oculo."
        )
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
