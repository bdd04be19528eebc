"""Oculo from Python: a connection to the broker, and the head that it is for."""

import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self
from weakref import WeakSet

from oculo.bus.connection import Bus
from oculo.client.events import Events, HeadEvent
from oculo.client.head import Head
from oculo.client.recorder import Recorder
from oculo.messages import learner
from oculo.messages.broker import ListServices
from oculo.settings import Settings
from oculo.storage.recording import DEFAULT_MAX_MB

if TYPE_CHECKING:
    from oculo.client.jobs import Jobs


class Client(Head):
    """One head of a running system, from `oculo.connect()`. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(Bus(settings).__enter__(), settings)
        self._readers: WeakSet[Events] = WeakSet()
        self._readers_lock = threading.Lock()
        self.bus.subscribe(learner.Moved, self._hear)
        self.bus.subscribe(learner.LookEnded, self._hear)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends each iteration over `events`. The head goes on following, if it was."""
        self.bus.__exit__()
        with self._readers_lock:
            for reader in self._readers:
                reader.close()

    def events(self, timeout_s: float | None = None) -> Events:
        """Each `Moved` and `LookEnded` from this call on, until none has come for `timeout_s`."""
        # The answer shows that the broker is there, and has had our subscription.
        self.bus.call(ListServices())
        with self._readers_lock:
            self._readers.add(reader := Events(timeout_s))
        return reader

    def record(self, folder: str | Path, max_mb: float = DEFAULT_MAX_MB) -> Recorder:
        """For a `with` block, during which each move is saved in a new folder. It moves nothing itself.

        The frames show whatever the camera sees.
        """
        return Recorder(self._settings, Path(folder), max_mb)

    @cached_property
    def jobs(self) -> "Jobs":
        """The analysis queue."""
        from oculo.client.jobs import Jobs

        return Jobs(self.bus)

    def _hear(self, event: HeadEvent, _: str) -> None:
        with self._readers_lock:
            for reader in self._readers:
                reader.put(event)
