"""Saves the learner's moves as they are published. It only listens, so it can't move or delay the head."""

import queue
import threading
import time
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from oculo.bus.connection import WAKE_S, Bus
from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.learner import GetLearnerState, LookEnded, Stepped
from oculo.settings import Settings
from oculo.storage.recording import FORMAT, RecordingFull, RecordingHeader, RecordingWriter

MAX_UNWRITTEN = 64
"""Events that wait for a slow disk. Any more are lost."""
LAST_EVENTS_S = 0.25
"""For the events that are on their way when the recording ends."""


class Recorded(Message):
    moves: int
    looks: int
    lost: int
    """Moves between the saved ones that could not be saved."""
    bytes: int
    full: bool
    """Whether it ended at its limit of size."""


class Recorder:
    """From `Client.record`. If the disk fails, leaving the `with` block raises, and what was saved stays."""

    def __init__(self, settings: Settings, folder: Path, max_mb: float) -> None:
        if not max_mb >= 1:
            raise OculoError("A recording needs a limit of at least 1 MB.", Code.INVALID)
        self._settings, self._folder, self._max_bytes = settings, folder, max_mb * 1e6
        self._unwritten: queue.Queue[Stepped | LookEnded | None] = queue.Queue(MAX_UNWRITTEN)
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._moves = self._looks = self._lost = 0
        self._last_number: int | None = None
        self._full = False
        self._fault: OSError | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # A connection of its own, so that frames never queue ahead of the client's `stop`.
            bus = stack.enter_context(Bus(self._settings))
            bus.subscribe(Stepped, self._hear)
            bus.subscribe(LookEnded, self._hear)
            # The answer shows that this key may hear this head, and that the broker has our subscription.
            learner = bus.call(GetLearnerState()).learner
            header = RecordingHeader(oculo_recording=FORMAT, oculo=version("oculo"), learner=learner)
            self._writer = RecordingWriter(self._folder, header, self._max_bytes)
            self._connection = stack.pop_all()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._connection:
            self._thread.join(LAST_EVENTS_S)
        while self._thread.is_alive():
            with suppress(queue.Full):
                self._unwritten.put_nowait(None)
            self._thread.join(WAKE_S)
        if self._fault:
            raise OculoError(
                f"The recording ended early: {self._fault.strerror}. "
                f"Its first {self._moves} moves are in {self._folder}, and can be replayed."
            )

    @property
    def summary(self) -> Recorded:
        """What has been saved so far."""
        return Recorded(
            moves=self._moves, looks=self._looks, lost=self._lost, bytes=self._writer.bytes, full=self._full
        )

    def wait(self, seconds: float | None = None) -> None:
        """For so long, or until the recording or the disk is full."""
        began_s = time.monotonic()
        while self._thread.is_alive() and (seconds is None or time.monotonic() - began_s < seconds):
            time.sleep(WAKE_S)

    def _hear(self, event: Stepped | LookEnded, _: str) -> None:
        with suppress(queue.Full):
            self._unwritten.put_nowait(event)

    def _run(self) -> None:
        try:
            try:
                while event := self._unwritten.get():
                    self._save(event)
            except RecordingFull:
                self._full = True
            self._writer.end("size_limit" if self._full else "asked")
        except OSError as error:
            self._fault = error

    def _save(self, event: Stepped | LookEnded) -> None:
        if isinstance(event, LookEnded):
            self._writer.add_look(event.result)
            self._looks += 1
            return
        self._last_number = event.number - 1 if self._last_number is None else self._last_number
        lost = max(event.number - self._last_number - 1, 0)
        with suppress(OculoError, ValidationError):  # A move that the format can't hold counts as lost.
            self._writer.add_move(event, lost)
            self._moves, self._lost, self._last_number = self._moves + 1, self._lost + lost, event.number
