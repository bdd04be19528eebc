"""Moves a file over the bus in pieces: enough at once to fill the line, and too few to hold up a stop.

Whatever is on its way beyond what the line itself holds waits in a queue, and a stop waits behind it. That
wait shows as a longer round trip, so the round trips set how much is on its way, as in FAST TCP.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator

from oculo.bus.connection import Bus
from oculo.messages.base import Command, R
from oculo.messages.jobs import CHUNK_BYTES

QUEUE_S = 0.15
"""The wait that a transfer adds to the line."""
PIECE_S = 0.08
"""The time that a piece takes on the line."""
FIRST_WINDOW_BYTES, MAX_WINDOW_BYTES = 24 * 2**10, 8 * CHUNK_BYTES
FIRST_PIECE_BYTES, MIN_PIECE_BYTES = 6 * 2**10, 2**10
MAX_PIECES = 16
MAX_GROWTH = 4
"""In one round trip. A line may let a first burst through much faster than the rest."""


def transfer(
    bus: Bus, command: Callable[[int, int, int], Command[R]], start: int, end: int
) -> Iterator[tuple[int, R]]:
    """Sends `command(index, offset, size)` for each piece, and yields where the piece ends, and its reply.

    Raises OculoError at the first failure. Call it again from the last position to resume.
    """
    window, piece, quickest_s = float(FIRST_WINDOW_BYTES), float(FIRST_PIECE_BYTES), math.inf
    on_way: deque[tuple[Callable[[], R], float, int, int]] = deque()
    sent = confirmed = start
    while confirmed < end:
        while (
            sent < end and len(on_way) < MAX_PIECES and (not on_way or sent - confirmed + piece / 2 < window)
        ):
            index, offset = divmod(sent, CHUNK_BYTES)
            sent += (size := min(int(piece), CHUNK_BYTES - offset, end - sent))
            on_way.append((bus.begin(command(index, offset, size)), time.monotonic(), sent, sent - confirmed))
        reply, sent_s, confirmed, ahead = on_way.popleft()
        answer, round_trip_s = reply(), max(time.monotonic() - sent_s, 1e-6)
        quickest_s = min(quickest_s, round_trip_s)
        fitting = ahead * (quickest_s + QUEUE_S) / round_trip_s
        if round_trip_s > quickest_s + QUEUE_S:
            window = fitting
        else:
            window = max(window, min(fitting, MAX_GROWTH * ahead, MAX_WINDOW_BYTES))
        piece = max(window * PIECE_S / (quickest_s + QUEUE_S), window / MAX_PIECES, MIN_PIECE_BYTES)
        yield confirmed, answer
