"""Gives a machine its key, and takes it away."""

import contextlib

from oculo.errors import Code, OculoError
from oculo.settings import Settings, host_and_port
from oculo.storage.key_file import KeyFile
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from oculo_broker.auth.redis_logins import RULES, RedisLogins


def enrol(settings: Settings, grant: Grant) -> KeyFile:
    """The key works at once. It also holds any login to Redis that its role needs, if Oculo keeps those."""
    host, port = _broker_address(settings)
    keyring = Keyring(settings.home)
    logins, login = RedisLogins(keyring.folder), None
    with keyring.locked:
        keys = keyring.enrol(grant)
        if grant.role in RULES and logins.exists:
            login = logins.add(grant.name, host, grant.role)
            # A Redis that is down reads the logins when it starts.
            with contextlib.suppress(OculoError):
                logins.apply()
    return KeyFile(broker=f"tcp://{host}:{port}", keys=keys, head=grant.head, store=login)


def revoke(settings: Settings, name: str) -> None:
    """In force when it returns, for connections that are open too."""
    keyring = Keyring(settings.home)
    logins = RedisLogins(keyring.folder)
    with keyring.locked:
        had_key, had_login = keyring.revoke(name), logins.has(name)
        if had_login:
            logins.remove(name)
            try:
                logins.apply()
            except OculoError as error:
                raise OculoError(
                    f"'{name}' is off the bus, but Redis did not confirm that its login is gone. "
                    "It will be when Redis next starts, so restart Redis if it is running.",
                    error.code,
                ) from error
    if not (had_key or had_login):
        raise OculoError(f"No key is named '{name}'. `oculo keys list` shows the names.", Code.NOT_FOUND)


def _broker_address(settings: Settings) -> tuple[str, int]:
    _, listening_port = host_and_port(settings.broker_listen)
    if not listening_port:
        raise OculoError(
            "Keys are made on the broker's machine, and need the broker on a fixed port. There, put "
            f'broker_listen = "0.0.0.0:7420" in {settings.home / "oculo.toml"}, and restart Oculo.',
            Code.INVALID,
        )
    if not settings.address:
        raise OculoError("Give --address: this machine's name, as the other one reaches it.", Code.INVALID)
    return host_and_port(settings.address, listening_port)
