"""Where the broker is, and the key that opens it."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from oculo.errors import OculoError, explain
from oculo.messages.base import Message
from oculo.settings import Settings, host_and_port

CurveKey = Annotated[str, Field(min_length=40, max_length=40, repr=False)]


class Keys(Message):
    """In Z85, as ZeroMQ writes them."""

    server: CurveKey
    public: CurveKey
    secret: CurveKey


class Endpoint(Message):
    """The content of a key file, and of the connection file that a broker leaves in its home."""

    format: Literal[1] = 1
    broker: str
    keys: Keys | None = None


def locate(settings: Settings) -> Endpoint:
    if settings.key:
        found = _read(settings.key)
    elif settings.broker:
        found = Endpoint(broker=settings.broker)
    elif settings.connection_file.exists():
        found = _read(settings.connection_file)
    else:
        raise OculoError(
            f"Oculo is not running in {settings.home}. Start it with `oculo up --sim`, or give --broker.",
            "unreachable",
        )
    host, port = host_and_port(settings.broker or found.broker)
    return Endpoint(broker=f"tcp://{host}:{port}", keys=found.keys)


def _read(path: Path) -> Endpoint:
    try:
        return Endpoint.model_validate_json(path.read_bytes())
    except OSError as error:
        raise OculoError(f"Can't read {path}: {error.strerror}.", "unreachable") from None
    except ValidationError as error:
        raise OculoError(f"{path} is not an Oculo key file ({explain(error)}).", "invalid") from None
