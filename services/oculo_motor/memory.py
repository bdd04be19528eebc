"""What the motor keeps on the robot's disk: the stop, and where a head that can't tell was left."""

import logging
import threading
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from oculo.errors import OculoError
from oculo.files import write_private
from oculo.messages.base import Message
from oculo.messages.motor import Pose

FORMAT = 1

log = logging.getLogger(__name__)


class _Versioned(Message):
    format: int


class Record(Message):
    format: Literal[1] = 1
    stopped: bool = False
    stops: int = 0
    device: str = ""
    """Which head the rest is about."""
    centre: Pose | None = None
    """Where a head with no end stops was first found. Its cautious travel stays about this pose."""
    pose: Pose | None = None
    moving: bool = False
    """A move began and was not seen to end, so a head that runs until told may be running yet."""


class Memory:
    def __init__(self, path: Path, device: str) -> None:
        self.path = path
        self._writing = threading.Lock()
        self.record = self._saved = self._read()
        if self.record.device != device:
            self.record = Record(stopped=self.record.stopped, stops=self.record.stops, device=device)

    def keep(self, **changes: Any) -> None:
        """Raises OculoError if the disk refuses. The changes then hold until this process ends."""
        with self._writing:
            self.record = self.record.model_copy(update=changes)
            if self.record == self._saved:
                return
            try:
                write_private(self.path, self.record.model_dump_json())
            except OSError as error:
                raise OculoError(
                    f"Can't write {self.path} ({error.strerror}), so a restart would forget a stop or the "
                    "head's pose. Make room there, or set OCULO_HOME."
                ) from None
            self._saved = self.record

    def _read(self) -> Record:
        if not self.path.exists():
            return Record()
        stored = self.path.read_bytes()
        try:
            if _Versioned.model_validate_json(stored).format > FORMAT:
                raise OculoError(f"A newer Oculo wrote {self.path}. Upgrade this one.", "invalid")
            return Record.model_validate_json(stored)
        except ValidationError:
            log.warning("%s is damaged. It may have held a stop, so the head is stopped", self.path)
            return Record(stopped=True, stops=1)
