"""The process in which one slot's steps run.

A step that crashes or exhausts memory then takes down nothing else, a cancelled one can be killed at once,
and an idle worker holds none of the analysis libraries. Requests and reports are lines of JSON on its pipes.
"""

import os
import queue
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from oculo.messages.base import Message
from oculo.settings import Settings, inherited_environment

NICENESS = 10
"""Leaves nine tenths of a contested core to the learner."""

Step = Literal["preparing", "training", "concluding"]
"""Each is named after the state that its job is in meanwhile."""


class StepRequest(Message):
    job: str
    step: Step
    networks: list[int] = []


class StepReport(Message):
    updates: int = 0
    """Weight updates made for this request so far."""
    share: float = 0.0
    """Of the request's training."""
    finished: bool = False
    """The outcome, good or bad, is in Redis."""


class CrashError(Exception):
    """The process ended in the middle of a request."""


class StepProcess:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        """The process keeps its temporary files in `scratch`, which is emptied however it ends."""
        self._scratch = scratch
        self._environment = (
            inherited_environment()
            | settings.environment()
            | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(scratch)}
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def start(self, request: StepRequest) -> None:
        if not self._process or self._process.poll() is not None:
            self.stop()
            self._scratch.mkdir(mode=0o700, parents=True)
            command = [sys.executable, "-P", "-m", "oculo_analysis.jobs.steps"]
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                process_group=0,  # Ctrl-C is for the worker, which gives the task back.
            )
            if sys.platform != "win32":
                os.setpriority(os.PRIO_PROCESS, self._process.pid, min(os.nice(0) + NICENESS, 19))
            self._lines = queue.SimpleQueue()
            threading.Thread(target=_relay, args=(self._process.stdout, self._lines), daemon=True).start()
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `report` will tell
            self._process.stdin.write(request.model_dump_json().encode() + b"\n")
            self._process.stdin.flush()

    def report(self, timeout_s: float) -> StepReport | None:
        """The next report, or None if there is none in time. Raises CrashError."""
        try:
            line = self._lines.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if not line:
            self.stop()
            raise CrashError
        return StepReport.model_validate_json(line)

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            with suppress(BrokenPipeError):
                assert process.stdin
                process.stdin.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _relay(pipe: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with pipe:
        for line in pipe:
            lines.put(line)
    lines.put(b"")
