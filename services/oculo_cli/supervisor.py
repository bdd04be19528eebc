"""Keeps a set of processes running, and takes them all down with it."""

import ctypes
import logging
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Self

from oculo.settings import inherited_environment

STEADY_S = 10.0
"""A process that lived this long is restarted at once; each earlier death doubles the pause."""
LONGEST_PAUSE_S = 8.0
GRACE_S = 8.0
PR_SET_PDEATHSIG = 1

log = logging.getLogger(__name__)


@dataclass
class _Child:
    name: str
    command: list[str]
    own_environment: dict[str, str]
    process: subprocess.Popen[bytes] | None = None
    started_s: float = 0.0
    due_s: float = 0.0
    pause_s: float = 0.0


class Supervisor:
    def __init__(self, environment: dict[str, str], output: int | None = None) -> None:
        """`output` is a file descriptor for the processes' logs; by default they share ours."""
        self.environment, self._output = inherited_environment() | environment, output
        self._children: list[_Child] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """The first to be added goes last, so that the others can still save to it."""
        for group in (self._children[1:], self._children[:1]):
            processes = [child.process for child in group if child.process]
            for process in processes:
                process.terminate()
            deadline_s = time.monotonic() + GRACE_S
            for process in processes:
                try:
                    process.wait(max(deadline_s - time.monotonic(), 0))
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()

    def add(self, name: str, command: list[str], own_environment: dict[str, str] | None = None) -> None:
        self._children.append(_Child(name, command, own_environment or {}))
        self.tend()

    def tend(self) -> None:
        """Starts whatever is not running and is due. Call it often, from the main thread."""
        now_s = time.monotonic()
        for child in self._children:
            if child.process and child.process.poll() is not None:
                steady = now_s - child.started_s > STEADY_S
                child.pause_s = 0.0 if steady else min(max(2 * child.pause_s, 0.25), LONGEST_PAUSE_S)
                log.warning(
                    "The %s exited with status %d; restarting it", child.name, child.process.returncode
                )
                child.process, child.due_s = None, now_s + child.pause_s
            if child.process is None and now_s >= child.due_s:
                child.process, child.started_s = self._spawn(child), now_s

    def _spawn(self, child: _Child) -> subprocess.Popen[bytes]:
        # On Linux the kernel ends the children even if we are killed outright.
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        return subprocess.Popen(
            child.command,
            env=self.environment | child.own_environment,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,  # Ctrl-C reaches only us, and we choose the order.
            preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM)) if prctl else None,
        )
