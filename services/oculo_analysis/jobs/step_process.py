"""The process in which a worker runs one step at a time. Requests and reports are lines of JSON on its pipes.

A step that crashes or exhausts memory then takes down nothing else, a cancelled one can be killed at once,
and an idle worker holds none of the analysis libraries.
"""

import os
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen

from oculo.messages.base import Message
from oculo.settings import Settings, inherited_environment
from oculo_analysis.jobs.store import Step

NICENESS = 10
"""Leaves nine tenths of a contested core to the learner."""
REPORT_S, FROZEN_S = 0.5, 120.0
MEMORY = "lack of memory. Give the workers more (OCULO_WORKER_MEMORY_MB), or fewer slots (OCULO_WORKERS)."


class StepRequest(Message):
    job: str
    step: Step
    networks: list[int] = []


class StepReport(Message):
    updates: int = 0
    """Weight updates made since the last report."""
    share: float = 0.0
    """Of the request's training."""
    finished: bool = False
    """The outcome, good or bad, is in Redis."""


class CrashError(Exception):
    """The process ended in the middle of a request. The message says how, and follows "It"."""


class StepProcess:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        """The process keeps its temporary files in `scratch`, which is emptied however it ends."""
        self._settings, self._scratch = settings, scratch
        self._process: Popen[bytes] | None = None

    def run(self, request: StepRequest, carry_on: Callable[[StepReport], bool]) -> bool:
        """Passes each report to `carry_on`, and kills the step and returns False once that says no."""
        process = self._process if self._process and self._process.poll() is None else self._start()
        assert process.stdin
        report = StepReport()
        try:
            with suppress(BrokenPipeError):  # Reading will tell.
                os.write(process.stdin.fileno(), request.model_dump_json().encode() + b"\n")
            while carry_on(report := _next_report(process)) and not report.finished:
                pass
            return report.finished
        finally:
            if not report.finished:
                self.stop()

    def kill(self) -> None:
        """From any thread. A `run` then raises CrashError."""
        if process := self._process:
            process.kill()

    def stop(self) -> None:
        if process := self._process:
            with process:
                process.kill()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _start(self) -> Popen[bytes]:
        self.stop()
        self._scratch.mkdir(mode=0o700, parents=True)
        own = self._settings.environment() | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(self._scratch)}
        command = [sys.executable, "-P", "-m", "oculo_analysis.jobs.steps"]
        # In a group of its own: Ctrl-C is for the worker, which gives the task back.
        self._process = Popen(
            command, stdin=PIPE, stdout=PIPE, env=inherited_environment() | own, process_group=0
        )
        if sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, self._process.pid, min(os.nice(0) + NICENESS, 19))
        return self._process


def _next_report(process: Popen[bytes]) -> StepReport:
    assert process.stdout
    watchdog = threading.Timer(FROZEN_S, process.kill)
    try:
        watchdog.start()
        if line := process.stdout.readline():
            return StepReport.model_validate_json(line)
        if watchdog.finished.wait(REPORT_S):
            raise CrashError(f"froze for {FROZEN_S:g} s.")
        if (status := process.wait()) == -9:
            raise CrashError(f"was killed, most likely for {MEMORY}")
        raise CrashError(f"crashed, with status {status}. See the worker's log.")
    finally:
        watchdog.cancel()
