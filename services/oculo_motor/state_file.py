"""What the motor keeps on the robot's disk: the stop, and what a head can't tell for itself."""

import logging
import threading
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.motor import Pose
from oculo.storage.files import write_private

FORMAT = 1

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
    stopped: bool
    stops: int
    devices: dict[str, DeviceState] = {}
    """Each apart, so that trying the simulator or another URL costs a head nothing."""


class StateFile:
    """A change that the disk refuses raises OculoError, and still holds until this process ends."""

    def __init__(self, path: Path, identity: str) -> None:
        self._path, self._identity = path, identity
        self._writing = threading.RLock()
        self.record = self._saved = self._read()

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
                    f"Can't write {self._path} ({error.strerror}), so a restart would forget a stop or the "
                    "head's pose. Make room there, or set OCULO_HOME."
                ) from None
            self._saved = self.record

    def keep_of_device(self, **changes: Any) -> None:
        with self._writing:
            if (changed := self.device.model_copy(update=changes)) != self.device:
                self.keep(devices=self.record.devices | {self._identity: changed})

    def _read(self) -> StoredState:
        if not self._path.exists():
            return StoredState(format=FORMAT, stopped=False, stops=0)
        stored = self._path.read_bytes()
        try:
            if _Versioned.model_validate_json(stored).format > FORMAT:
                raise OculoError(f"A newer Oculo wrote {self._path}. Upgrade this one.", Code.INVALID)
            return StoredState.model_validate_json(stored)
        except ValidationError:
            log.warning("%s is damaged. It may have held a stop, so the head is stopped", self._path)
            return StoredState(format=FORMAT, stopped=True, stops=1)
