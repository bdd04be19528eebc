"""A head's events, as an iterator."""

import threading
from collections import deque
from collections.abc import Iterator

from oculo.messages import learner

HeadEvent = learner.Moved | learner.LookEnded

EVENTS_KEPT = 1000


class Events(Iterator[HeadEvent]):
    """Events in order. A reader that falls `EVENTS_KEPT` behind loses the oldest."""

    def __init__(self, timeout_s: float | None) -> None:
        self._timeout_s = timeout_s
        self._unread: deque[HeadEvent] = deque(maxlen=EVENTS_KEPT)
        self._change = threading.Condition()
        self._closed = False

    def __next__(self) -> HeadEvent:
        with self._change:
            self._change.wait_for(lambda: self._unread or self._closed, self._timeout_s)
            if not self._unread:
                raise StopIteration
            return self._unread.popleft()

    def put(self, event: HeadEvent) -> None:
        with self._change:
            if not self._closed:
                self._unread.append(event)
                self._change.notify()

    def close(self) -> None:
        """Ends the iteration, from any thread, once what has already come is read."""
        with self._change:
            self._closed = True
            self._change.notify_all()
