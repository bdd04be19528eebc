"""Where the broker is, and the key that opens it."""

from typing import NamedTuple

from oculo.errors import Code, OculoError
from oculo.settings import BROKER_PORT, Settings, host_and_port, is_loopback
from oculo.storage import key_file
from oculo.storage.key_file import KeyFile, Keys


class Endpoint(NamedTuple):
    broker: str
    keys: Keys | None = None


def locate(settings: Settings) -> Endpoint:
    """Reads the files afresh each time, so that a moved broker or a new key needs no restart."""
    if settings.key:
        found = key_file.read(settings.key)
    elif settings.broker:
        found = KeyFile(broker=settings.broker)
    elif settings.connection_file.exists():
        found = key_file.read(settings.connection_file)
    else:
        raise OculoError(
            f"Oculo is not running in {settings.home}. Start it with `oculo up --sim`, "
            "or give --key FILE for one on another machine.",
            Code.UNREACHABLE,
        )
    address = settings.broker or found.broker
    if address.startswith("ipc://"):
        return Endpoint(address, found.keys)
    host, port = host_and_port(address, BROKER_PORT)
    # Without keys, whatever answered at that address could drive this machine's motor.
    if not (found.keys or is_loopback(host)):
        raise OculoError(
            f"The broker at {host} needs a key. Make one there with `oculo keys enrol`, and give --key FILE.",
            Code.UNREACHABLE,
        )
    return Endpoint(f"tcp://{host}:{port}", found.keys)


def require_local(settings: Settings) -> None:
    """For whatever starts a broker of its own: its services would join the key's broker instead."""
    if settings.key:
        raise OculoError(
            f"The key {settings.key} joins this machine to another's Oculo. To run one of its own, "
            "set OCULO_HOME to another folder, and leave OCULO_KEY unset.",
            Code.INVALID,
        )
    if settings.simulated and settings.broker:
        raise OculoError("The simulator keeps to its own broker. Unset `broker` to use --sim.", Code.INVALID)
