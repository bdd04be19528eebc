"""The broker's own keys, and the allow-list of everyone else's, in the folder keys/ of its home."""

import logging
import os
import secrets
from functools import cached_property
from pathlib import Path
from typing import Literal

import filelock
import zmq
from pydantic import ValidationError

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.storage.files import write_private
from oculo.storage.key_file import CurveKey, Keys
from oculo_broker.auth.grants import EVERYTHING, Grant

log = logging.getLogger(__name__)


class OwnKeys(Message):
    format: Literal[1] = 1
    server_secret: CurveKey
    box: Keys
    """What the services and commands on the broker's own machine connect with."""


class _Entry(Message):
    format: Literal[1] = 1
    grant: Grant


class Keyring:
    """Of each key given out it keeps only the public half, as the name of a file that holds its grant."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "keys"
        self._own_file, self._enrolled = self.folder / "broker.json", self.folder / "enrolled"
        self.metrics_token_file = self.folder / "metrics" / "token"
        self._known: dict[str, tuple[Path, Grant]] = {}

    @property
    def exists(self) -> bool:
        return self._own_file.exists()

    @cached_property
    def own(self) -> OwnKeys:
        """Made on first use."""
        with self.locked:
            if not self.exists:
                public, secret = _pair()
                write_private(
                    self._own_file, OwnKeys(server_secret=secret, box=_keys(public)).model_dump_json()
                )
        try:
            return OwnKeys.model_validate_json(self._own_file.read_bytes())
        except ValidationError:
            raise OculoError(
                f"{self._own_file} is damaged, or from a newer Oculo. Restore it from a backup, "
                f"or remove {self.folder} and enrol every machine again.",
                Code.INVALID,
            ) from None

    @cached_property
    def locked(self) -> filelock.BaseFileLock:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return filelock.FileLock(self.folder / "lock")

    def grant(self, public: str) -> Grant | None:
        """What this key is allowed at this instant. Cheap enough to ask for every message."""
        if public == self.own.box.public:
            return EVERYTHING
        if public not in self._known:
            path = self._path(public)
            if not (grant := _read(path)):
                return None
            self._known[public] = path, grant
        path, grant = self._known[public]
        return grant if os.access(path, os.F_OK) else None

    def grants(self) -> list[Grant]:
        return sorted(self._entries().values(), key=lambda grant: grant.name)

    def enrol(self, grant: Grant) -> Keys:
        keys = _keys(self.own.box.server)
        with self.locked:
            for other in self.grants():
                _check_apart(grant, other)
            write_private(self._path(keys.public), _Entry(grant=grant).model_dump_json())
        return keys

    def revoke(self, name: str) -> bool:
        """Says whether there was such a key."""
        paths = [path for path, grant in self._entries().items() if grant.name == name]
        for path in paths:
            path.unlink()
        return bool(paths)

    def _entries(self) -> dict[Path, Grant]:
        return {path: grant for path in self._enrolled.glob("*.json") if (grant := _read(path))}

    def _path(self, public: str) -> Path:
        return self._enrolled / f"{public.encode().hex()}.json"


def lasting_secret(path: Path) -> str:
    """The random word in this file, which is made if it is not there."""
    if not path.exists():
        write_private(path, secrets.token_hex(24))
    return path.read_text(encoding="utf-8").strip()


def _check_apart(new: Grant, old: Grant) -> None:
    if new.name == old.name:
        raise OculoError(
            f"'{old.name}' is already enrolled. Choose another name, or revoke it.", Code.INVALID
        )
    if new.role == old.role == "robot" and new.head == old.head:
        raise OculoError(
            f"The head '{old.head}' belongs to '{old.name}'. Give another --head, or revoke that key.",
            Code.INVALID,
        )


def _read(path: Path) -> Grant | None:
    try:
        return _Entry.model_validate_json(path.read_bytes()).grant
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        log.warning("%s is unreadable, damaged or from a newer Oculo, so its key opens nothing", path)
        return None


def _pair() -> tuple[str, str]:
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()


def _keys(server: str) -> Keys:
    public, secret = _pair()
    return Keys(server=server, public=public, secret=secret)
