"""`oculo fixations` and `oculo design`: what Oculo makes of an eye tracker's files."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from oculo.errors import OculoError, needs_extra
from oculo_cli import reading_options as reading

app = typer.Typer()

Out = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Write the CSV here, not to stdout.")]
PLAIN_NUMBERS = "%.15g"


@app.command()
def fixations(
    files: reading.Files,
    out: Out = None,
    design: reading.Design = None,
    eye: reading.Eye = None,
    screen: reading.Screen = None,
    column: reading.Column = None,
    rate: reading.Rate = None,
    units: reading.Units = None,
    time_unit: reading.TimeUnit = None,
    missing: reading.Missing = None,
    encoding: reading.Encoding = None,
) -> None:
    """Print every fixation in an eye tracker's files as CSV."""
    options = reading.read_options(eye, screen, column, rate, units, time_unit, missing, encoding)
    _check_out(out, [*files, *filter(None, [design])])
    with needs_extra("analysis"):
        from oculo_analysis.readers import list_fixations, to_csv

        table, notes = list_fixations(files, options, design, _Progress())
    _write(to_csv(table, PLAIN_NUMBERS), notes, out)


@app.command()
def design(
    files: reading.Files,
    out: Out = None,
    eye: reading.Eye = None,
    screen: reading.Screen = None,
    column: reading.Column = None,
    rate: reading.Rate = None,
    units: reading.Units = None,
    time_unit: reading.TimeUnit = None,
    missing: reading.Missing = None,
    encoding: reading.Encoding = None,
) -> None:
    """Print a design table, filled in as far as the files allow, for you to finish."""
    options = reading.read_options(eye, screen, column, rate, units, time_unit, missing, encoding)
    _check_out(out, files)
    if out and out.is_file() and out.stat().st_size:
        raise OculoError(f"{out} exists, and may hold your edits. Remove it, or choose another --out.")
    with needs_extra("analysis"):
        from oculo_analysis.readers import draft_design, to_csv

        table, notes = draft_design(files, options, _Progress())
    _write(to_csv(table, PLAIN_NUMBERS), notes, out)


class _Progress:
    """A line on stderr every two seconds, so that quick work stays quiet."""

    def __init__(self) -> None:
        self._shown_at = time.monotonic()

    def __call__(self, task: str, done: int, total: int) -> None:
        if time.monotonic() - self._shown_at > 2:
            self._shown_at = time.monotonic()
            print(f"{task}: {done / total:6.1%}", end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr)


def _check_out(out: Path | None, inputs: list[Path]) -> None:
    """Fails before the slow part, and never lets the output replace a recording."""
    from oculo.options.reading import gaze_files

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise OculoError(f"--out {out} can't be written. Name a file in a folder that exists.")
    if out and out.exists() and any(out.samefile(file) for file in gaze_files(inputs)):
        raise OculoError(f"--out {out} is one of the files to read. Choose another name or folder.")


def _write(csv: str, notes: Iterable[str], out: Path | None) -> None:
    for note in notes:
        print(note, file=sys.stderr)
    if out:
        out.write_bytes(csv.encode())
    else:
        sys.stdout.buffer.write(csv.encode())  # UTF-8 even where Windows would choose its code page.
