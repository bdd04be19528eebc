"""Shows how far an analysis has got, on stderr: as bars in a terminal, and elsewhere as lines."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

FIRST_LINE_S = 2.0


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a callback that takes a task's name, how much of it is done, and its total."""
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
    """Quick work stays quiet, and lines thin out as the work goes on, so that a log stays short."""

    def __init__(self) -> None:
        self._started_s = time.monotonic()
        self._due_s = self._started_s + FIRST_LINE_S

    def __call__(self, task: str, done: int, total: int) -> None:
        if (now_s := time.monotonic()) > self._due_s:
            self._due_s = now_s + max(FIRST_LINE_S, (now_s - self._started_s) / 10)
            print(f"{task}: {done / max(total, 1):.0%}", file=sys.stderr)
