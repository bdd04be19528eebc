"""The ways in which a process is asked to end."""

import signal
import sys
from collections.abc import Callable
from types import FrameType


def on_ending(handler: Callable[[int, FrameType | None], object] = signal.default_int_handler) -> None:
    """Handles Ctrl-C, `kill` and a closed terminal alike; by default, as KeyboardInterrupt."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As `nohup` has it.
        signal.signal(signal.SIGHUP, handler)
