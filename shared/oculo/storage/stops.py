"""Stops on disk. Every stop is an empty file, so that a full disk can't lose one.

The services write these, and so does `oculo stop`, which then needs no service to be running.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import ValidationError

from oculo.messages.base import Message, Name
from oculo.storage.files import write_empty, write_private

_PERMIT = json.dumps({"format": 1})


class StopMarks:
    """A set of heads, as a folder with a file for each."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def __contains__(self, head: str) -> bool:
        return os.access(self.folder / head, os.F_OK)

    def __len__(self) -> int:
        return sum(1 for _ in self.folder.iterdir())

    def add(self, head: str) -> None:
        write_empty(self.folder / head)

    def discard(self, head: str) -> None:
        (self.folder / head).unlink(missing_ok=True)


def held_by_broker(state: Path) -> StopMarks:
    """The heads that the broker keeps from moving. `state` is the folder of that name in the settings."""
    return StopMarks(state / "stops" / "held")


class _Devices(Message):
    format: Literal[1] = 1
    permits: list[Name]


class Latch:
    """One head's stop, on the machine that has its motor.

    A head may move only while it holds every one of its permits: one for its name, and one for each address
    of its device. A stop empties them all, so it holds under any other name too. A permit that is damaged
    counts as empty. Methods raise OSError where the disk refuses.
    """

    def __init__(self, state: Path, head: str) -> None:
        self._head, self._folder = head, state / "stops" / "permits"
        self._devices_file = state / "stops" / "devices" / f"{head}.json"
        self._halts = StopMarks(state / "stops" / "to-halt")
        self.lock = FileLock(state / "motors" / f"{head}.lock")
        """Held by the one process that drives this head."""
        try:
            self._devices = _Devices.model_validate_json(self._devices_file.read_bytes()).permits
        except (OSError, ValidationError):
            self._devices = []

    @property
    def exists(self) -> bool:
        """Whether a motor service has driven this head from this home."""
        return self._devices_file.exists()

    @property
    def in_use(self) -> bool:
        try:
            with self.lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def attach(self, addresses: Iterable[str]) -> None:
        """Says which device the head is now. What has never been stopped gets its permit."""
        devices = sorted(f"device-{hashlib.sha256(each.encode()).hexdigest()[:16]}" for each in addresses)
        changed, self._devices = devices != self._devices, devices
        self._halts.create()
        for permit in self._permits:
            if not permit.exists():
                write_private(permit, _PERMIT)
        if changed:
            write_private(self._devices_file, _Devices(permits=devices).model_dump_json())

    @property
    def engaged(self) -> bool:
        try:
            return any(permit.read_bytes() != _PERMIT.encode() for permit in self._permits)
        except OSError:
            return True

    def engage(self) -> None:
        for permit in self._permits:
            write_empty(permit)

    def release(self) -> None:
        self.note_halted()
        for permit in self._permits:
            write_private(permit, _PERMIT)

    def ask_to_halt(self) -> None:
        """The motor service answers with `note_halted`, once the device has confirmed."""
        self._halts.add(self._head)

    @property
    def halt_asked(self) -> bool:
        return self._head in self._halts

    def note_halted(self) -> None:
        self._halts.discard(self._head)

    @property
    def _permits(self) -> list[Path]:
        return [self._folder / name for name in (f"head-{self._head}", *self._devices)]
