"""Keeps a set of processes running, restarts one that dies or freezes, and takes them all down with it."""

import ctypes
import logging
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oculo.settings import Settings, inherited_environment
from oculo_cli import memory
from oculo_cli.failures import Failures
from oculo_cli.probes import NotifyProbe, PingProbe, Probe

STEADY_S = 10.0
FAILING_S = 60.0
"""A process that lived this long is restarted at once. Each earlier end doubles the pause, up to the same.

The first is for one that was killed, and the second for one that failed by itself.
"""
STARTING_S = 60.0
"""What a process gets, on top of the usual, for its first sign of life."""
LONGEST_STEP_S = 1.0
"""Of a longer time between two looks, we were suspended ourselves. The rest is not held against anyone."""
WEIGH_S = 0.5
GRACE_S = 8.0
PR_SET_PDEATHSIG = 1

log = logging.getLogger(__name__)


@dataclass
class _Child:
    name: str
    command: list[str]
    own_environment: dict[str, str]
    probe: Probe
    process: subprocess.Popen[bytes] | None = None
    started_s: float = 0.0
    silent_s: float = 0.0
    due_s: float = 0.0
    pause_s: float = 0.0
    failing: bool = False


class Supervisor:
    def __init__(self, settings: Settings, output: int | None = None) -> None:
        """`output` is a file descriptor for the processes' logs; by default they share ours."""
        self.environment = inherited_environment() | settings.environment()
        self._settings, self._output, self._failures = settings, output, Failures(settings.home)
        self._children: list[_Child] = []
        # Not in the home, whose path may be longer than a socket's can be.
        self._sockets = tempfile.TemporaryDirectory(prefix="oculo-")
        self._tended_s = self._weighed_s = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """The store goes last, so that the others can still save to it."""
        for stores in (False, True):
            group = [child for child in self._children if isinstance(child.probe, PingProbe) == stores]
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
        for child in self._children:
            child.probe.close()
            self._failures.clear(child.name)
        self._sockets.cleanup()

    def add(
        self,
        name: str,
        command: list[str],
        own_environment: dict[str, str] | None = None,
        probe: Probe | None = None,
    ) -> None:
        """Without a `probe`, the process must report as `oculo serve` does."""
        path, timeout_s = Path(self._sockets.name, str(len(self._children))), self._settings.frozen_after_s
        probe = probe or (Probe() if sys.platform == "win32" else NotifyProbe(path, timeout_s))
        self._children.append(_Child(name, command, own_environment or {}, probe))
        self._failures.clear(name)
        self.tend()

    def add_service(self, name: str) -> None:
        command = [sys.executable, "-P", "-m", "oculo_cli", "serve", name]
        for _ in range(self._settings.learners if name == "learner" else 1):
            self.add(name, command, self._settings.environment(name))

    def tend(self) -> None:
        """Starts whatever is not running and is due. Call it often, from the main thread."""
        now_s = time.monotonic()
        step_s, self._tended_s = min(now_s - self._tended_s, LONGEST_STEP_S), now_s
        for child in self._children:
            if child.process and (status := child.process.poll()) is not None:
                self._note_end(child, status, now_s)
            if child.process:
                self._kill_if_frozen(child, child.process, step_s)
                if child.failing and now_s - child.started_s > STEADY_S:
                    child.failing = False
                    self._failures.clear(child.name)
            elif now_s >= child.due_s:
                child.process, child.started_s, child.silent_s = self._spawn(child), now_s, -STARTING_S
        if now_s - self._weighed_s > WEIGH_S:
            self._weighed_s = now_s
            for child in self._children:
                if child.name == "worker" and child.process:
                    memory.enforce_worker_cap(child.process.pid, memory.worker_cap_mb(self._settings))

    def _kill_if_frozen(self, child: _Child, process: subprocess.Popen[bytes], step_s: float) -> None:
        child.silent_s = 0.0 if child.probe.heard() else child.silent_s + step_s
        if child.silent_s > self._settings.frozen_after_s:
            log.warning("The %s is frozen, so it is killed", child.name)
            # Never woken first, so it does nothing more. It alone: a motor's watchdog must be left to halt.
            process.kill()
            child.silent_s = 0.0

    def _note_end(self, child: _Child, status: int, now_s: float) -> None:
        longest_s = FAILING_S if status > 0 else STEADY_S
        steady = now_s - child.started_s > longest_s
        child.pause_s = 0.0 if steady else min(max(2 * child.pause_s, 0.25), longest_s)
        child.process, child.due_s = None, now_s + child.pause_s
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        said = child.probe.reason() if status > 0 else ""
        log.warning("The %s ended %s, and starts again in %g s. %s", child.name, how, child.pause_s, said)
        if status > 0 or child.pause_s == longest_s:
            child.failing = True
            self._failures.note(child.name, f"The {child.name} can't run. {said or f'It ends {how}.'}")

    def _spawn(self, child: _Child) -> subprocess.Popen[bytes]:
        # On Linux the kernel ends the children even if we are killed outright.
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        return subprocess.Popen(
            child.command,
            env=self.environment | child.own_environment | child.probe.environment,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,  # Ctrl-C reaches only us, and we choose the order.
            preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM)) if prctl else None,
        )
