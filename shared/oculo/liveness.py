"""Tells whatever supervises this process that it is not frozen, by systemd's notify protocol.

A stopped process sends nothing. Nor does one in which a watched thread has long used no processor time, as in
a deadlock. A thread that is busy, or keeps trying something that is away, does use some.
"""

import logging
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from oculo.errors import OculoError
from oculo.logs import redact

PULSES_PER_TIMEOUT = 10
BLOCKED_PULSES = 3 * PULSES_PER_TIMEOUT
"""A thread may be blocked for this many. Counted, since a clock also runs while the process is suspended."""
MAX_STATUS_CHARACTERS = 1000

log = logging.getLogger(__name__)


@dataclass
class _Progress:
    clock: int
    used_ns: int = 0
    blocked_pulses: int = 0

    def sample(self) -> int:
        before_ns = self.used_ns
        with suppress(OSError):  # The thread has died.
            self.used_ns = time.clock_gettime_ns(self.clock)
        self.blocked_pulses = self.blocked_pulses + 1 if self.used_ns == before_ns else 0
        return self.blocked_pulses


_watched: dict[threading.Thread, _Progress] = {}


@contextmanager
def watched() -> Iterator[None]:
    """The process counts as frozen if this thread blocks for good inside, or dies of an exception there.

    Only Linux tells a thread's processor time.
    """
    thread = threading.current_thread()
    if sys.platform == "linux":
        _watched[thread] = _Progress(time.pthread_getcpuclockid(threading.get_ident()))
    yield
    _watched.pop(thread, None)


@contextmanager
def reporting() -> Iterator[None]:
    """Around a process's whole work, on its main thread. Also tells the supervisor why that failed."""
    # Taken, so that no process of ours can answer for us.
    address, timeout_us = os.environ.pop("NOTIFY_SOCKET", ""), os.environ.pop("WATCHDOG_USEC", "")
    if address and timeout_us:
        period_s = int(timeout_us) / 1e6 / PULSES_PER_TIMEOUT
        threading.Thread(target=_pulse, args=(address, period_s), name="liveness", daemon=True).start()
    try:
        with watched():
            yield
    except Exception as error:
        reason = str(error) if isinstance(error, OculoError | OSError) else f"{type(error).__name__}: {error}"
        if address:
            _notify(address, f"STATUS={' '.join(redact(reason).split())[:MAX_STATUS_CHARACTERS]}")
        raise


def _pulse(address: str, period_s: float) -> None:
    while True:
        blocked = {thread: progress.sample() for thread, progress in _watched.copy().items()}
        if max(blocked.values(), default=0) < BLOCKED_PULSES:
            _notify(address, "WATCHDOG=1")
        for thread, pulses in blocked.items():
            if pulses == BLOCKED_PULSES:
                frame = sys._current_frames().get(thread.ident or 0)
                where = "".join(traceback.format_stack(frame)).rstrip() if frame else "It has died."
                log.error(
                    "The thread '%s' has stood still for %g s:\n%s", thread.name, pulses * period_s, where
                )
        time.sleep(period_s)


def _notify(address: str, state: str) -> None:
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        sender.sendto(state.encode(errors="replace"), "\0" + address[1:] if address[0] == "@" else address)
