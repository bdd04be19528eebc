"""What the motor remembers on the robot's disk, apart from the stop itself."""

import logging
import secrets
import threading
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.motor import Pose
from oculo.storage.files import write_private

FORMAT = 2
"""Format 1 also held the stop, which is now the `Latch`."""

log = logging.getLogger(__name__)


class DeviceState(Message):
    centre: Pose | None = None
    """Where a head with no end stops made its first move from. Its cautious travel stays about this pose."""
    pose: Pose | None = None
    units: str = ""
    """Where a head that can't tell was left."""
    moving: bool = False
    """A move began and was not seen to end, so a head that runs until told may be running yet."""
    notes: dict[str, str] = {}


class _Versioned(Message):
    format: int


class StoredState(_Versioned):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    """Tells this file's count of stops from another machine's."""
    releases: int = 0
    """How many stops have been released."""
    devices: dict[str, DeviceState] = {}
    """Each apart, so that trying the simulator or another URL costs a head nothing."""


class _Format1(StoredState):
    stopped: bool
    stops: int


class StateFile:
    """A change that the disk refuses raises OculoError, and still holds until this process ends."""

    def __init__(self, path: Path, identity: str) -> None:
        self._path, self._identity = path, identity
        self._writing = threading.RLock()
        self.record, self.held_a_stop = read(path)
        """Whether the file, as it was found, calls for the head to start stopped."""
        self._saved = (
            self.record
            if path.exists() and self.record.model_dump_json().encode() == path.read_bytes()
            else None
        )

    @property
    def device(self) -> DeviceState:
        return self.record.devices.get(self._identity) or DeviceState()

    def keep(self, **changes: Any) -> None:
        with self._writing:
            self.record = self.record.model_copy(update=changes)
            if self.record == self._saved:
                return
            try:
                write_private(self._path, self.record.model_dump_json())
            except OSError as error:
                raise OculoError(
                    f"Can't write {self._path} ({error.strerror}), so a restart would forget what the motor "
                    "knows. Make room there, or set OCULO_HOME."
                ) from None
            self._saved = self.record

    def keep_of_device(self, **changes: Any) -> None:
        with self._writing:
            if (changed := self.device.model_copy(update=changes)) != self.device:
                self.keep(devices=self.record.devices | {self._identity: changed})


def read(path: Path) -> tuple[StoredState, bool]:
    """The record, in today's format, and whether the file held a stop or may have."""
    if not path.exists():
        return StoredState(format=FORMAT), False
    stored = path.read_bytes()
    try:
        if (found := _Versioned.model_validate_json(stored).format) > FORMAT:
            raise OculoError(f"A newer Oculo wrote {path}. Upgrade this one.", Code.INVALID)
        if found == FORMAT:
            return StoredState.model_validate_json(stored), False
        old = _Format1.model_validate_json(stored)
    except ValidationError:
        log.warning("%s is damaged. It may have held a stop, so the head is stopped", path)
        return StoredState(format=FORMAT), True
    return StoredState(format=FORMAT, releases=old.stops - old.stopped, devices=old.devices), old.stopped
