"""`oculo fixations` and `oculo design`: what Oculo makes of an eye tracker's files."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oculo.errors import OculoError, needs_extra
from oculo_cli.arguments import DesignFile, GazeFiles, StimulusFolder
from oculo_cli.option_flags import command_with_options

if TYPE_CHECKING:
    from oculo.options.analysis import AnalysisOptions

app = typer.Typer()

OutFile = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Write the CSV here, not to stdout.")
]
PLAIN_NUMBERS = "%.15g"


@command_with_options(app, "reading")
def fixations(
    files: GazeFiles,
    options: "AnalysisOptions",
    out: OutFile = None,
    design: DesignFile = None,
    stimuli: StimulusFolder = None,
) -> None:
    """Print every fixation in an eye tracker's files as CSV."""
    _check_out(out, [*files, *filter(None, [design])])
    with needs_extra("analysis"):
        from oculo_analysis.progress import progress_bars
        from oculo_analysis.readers import list_fixations, to_csv

    def sizes_of(names: list[str]) -> dict[str, tuple[int, int]]:
        from oculo_analysis.stimuli import Library  # Few files need it, and it takes a while to load.

        return Library(stimuli).known_sizes(names)

    with progress_bars() as progress:
        table, notes = list_fixations(files, options.reading, design, progress, sizes_of)
    _write(to_csv(table, PLAIN_NUMBERS), notes, out)


@command_with_options(app, "reading")
def design(files: GazeFiles, options: "AnalysisOptions", out: OutFile = None) -> None:
    """Print a design table, filled in as far as the files allow, for you to finish."""
    _check_out(out, files)
    if out and out.is_file() and out.stat().st_size:
        raise OculoError(f"{out} exists, and may hold your edits. Remove it, or choose another --out.")
    with needs_extra("analysis"):
        from oculo_analysis.progress import progress_bars
        from oculo_analysis.readers import draft_design, to_csv

    with progress_bars() as progress:
        table, notes = draft_design(files, options.reading, progress)
    _write(to_csv(table, PLAIN_NUMBERS), notes, out)


def _check_out(out: Path | None, inputs: list[Path]) -> None:
    """Fails before the slow part, and never lets the output replace a recording."""
    from oculo.storage.inputs import gaze_files

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise OculoError(f"--out {out} can't be written. Name a file in a folder that exists.")
    if out and out.exists() and any(out.samefile(file) for file in gaze_files(inputs)):
        raise OculoError(f"--out {out} is one of the files to read. Choose another name or folder.")


def _write(csv: str, notes: Iterable[str], out: Path | None) -> None:
    from oculo.storage.files import write_whole

    for note in notes:
        print(note, file=sys.stderr)
    if out:
        write_whole(out, csv.encode())
    else:
        sys.stdout.buffer.write(csv.encode())  # UTF-8 even where Windows would choose its code page.
