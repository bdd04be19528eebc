"""Shows how far an analysis has got, on stderr: as bars in a terminal, and elsewhere as lines."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""

LOG_EVERY_S = 2.0


def quietly(task: str, done: int, total: int) -> None:
    """The progress callback for callers that show none."""


@contextmanager
def progress_bars() -> Iterator[Progress]:
    console = Console(stderr=True)
    if not console.is_interactive:
        yield _Log()
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console, refresh_per_second=4) as bars:

        def show(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield show


class _Log:
    """Names each task that takes more than one step. Later lines thin out, so that a log stays short."""

    def __init__(self) -> None:
        self._task, self._started_s, self._due_s = "", 0.0, 0.0

    def __call__(self, task: str, done: int, total: int) -> None:
        now_s = time.monotonic()
        if task != self._task:
            self._task, self._started_s, self._due_s = task, now_s, now_s
        if now_s >= self._due_s and done < total:
            self._due_s = now_s + max(LOG_EVERY_S, (now_s - self._started_s) / 10)
            print(f"{task}: {done / total:.0%}", file=sys.stderr)
