"""Moves a file over the bus in pieces: enough at once to fill the line, and too few to hold up a stop.

Whatever is on its way beyond what the line itself holds waits in a queue, and a stop waits behind it. That
wait shows as a longer round trip, so the round trips set how much is on its way, as in FAST TCP.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Generic

from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages.base import Command, R
from oculo.messages.jobs import CHUNK_BYTES

QUEUE_S = 0.13
"""How much longer than the quickest a round trip may take."""
PIECE_S = 0.15
"""About the longest that a piece should take on the line."""
FIRST_WINDOW_BYTES, MIN_PIECES, MIN_PIECE_BYTES = 21 * 2**10, 3, 2**11


class Transfer(Generic[R]):
    def __init__(self, bus: Bus, command: Callable[[int, int, int], Command[R]], size_bytes: int) -> None:
        """`command(index, offset, size)` is the one that sends a piece, or asks for it."""
        self._bus, self._command, self._size_bytes = bus, command, size_bytes
        self._window_bytes = float(FIRST_WINDOW_BYTES)
        self._on_way: deque[tuple[Callable[[], R], float, int, int]] = deque()
        self.done_bytes = 0

    def replies(self) -> Iterator[R]:
        """In order. Raises OculoError at a failure, and resumes from there when it is called again."""
        try:
            yield from self._replies()
        except OculoError as error:
            while self._on_way:  # New pieces would only grow stale behind these.
                with suppress(OculoError):
                    self._on_way.pop()[0]()
            self._window_bytes = min(self._window_bytes, FIRST_WINDOW_BYTES)
            if error.code == Code.EXPIRED:  # The line is too slow even for that.
                self._window_bytes /= 4
            raise

    def _replies(self) -> Iterator[R]:
        sent, pieces, quickest_s = self.done_bytes, MIN_PIECES, math.inf
        while self.done_bytes < self._size_bytes:
            wanted = max(int(self._window_bytes / pieces), MIN_PIECE_BYTES)
            limit = min(self._size_bytes, self.done_bytes + max(self._window_bytes, MIN_PIECE_BYTES + 1))
            while sent < limit and len(self._on_way) < pieces:
                index, offset = divmod(sent, CHUNK_BYTES)
                sent += (size := min(wanted, CHUNK_BYTES - offset, self._size_bytes - sent))
                reply = self._bus.begin(self._command(index, offset, size))
                self._on_way.append((reply, time.monotonic(), sent, sent - self.done_bytes))
            reply, sent_s, end, ahead_bytes = self._on_way.popleft()
            answer, round_trip_s = reply(), max(time.monotonic() - sent_s, 1e-6)
            self.done_bytes, quickest_s = end, min(quickest_s, round_trip_s)
            growth = (quickest_s + QUEUE_S) / round_trip_s
            # A quick answer with little ahead of it is no reason to send less.
            self._window_bytes = max(ahead_bytes * growth, self._window_bytes if growth >= 1 else 0)
            pieces = max(round((quickest_s + QUEUE_S) / PIECE_S), MIN_PIECES)
            yield answer
