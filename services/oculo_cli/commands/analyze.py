"""`oculo analyze`, and `oculo rods`, which writes the built-in stimuli."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oculo.errors import needs_extra
from oculo_cli.arguments import (
    AreasFile,
    DesignFile,
    GazeFiles,
    OutFolder,
    StimulusFolder,
    TrainingDevice,
    Workers,
)
from oculo_cli.option_flags import command_with_options

if TYPE_CHECKING:
    from oculo.options.analysis import AnalysisOptions
    from oculo_analysis import Result

app = typer.Typer()


@command_with_options(app, "analysis")
def analyze(
    files: GazeFiles,
    out: OutFolder,
    options: "AnalysisOptions",
    stimuli: StimulusFolder = None,
    design: DesignFile = None,
    aois: AreasFile = None,
    workers: Workers = None,
    device: TrainingDevice = "auto",
) -> None:
    """Measure how learnable gaze is, and write a report.

    If it is interrupted, the same command carries on from the networks that had finished.
    """
    with needs_extra("analysis"):
        from oculo_analysis.pipeline.run import run
        from oculo_analysis.progress import progress_bars

    with progress_bars() as progress:
        result = run(files, stimuli, design, options, out, device, workers, progress, aois)
    announce(result, out)


@app.command()
def rods(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the videos go.")],
    cycles: Annotated[int, typer.Option(min=1, max=1000, help="Of 3.5 s each; 18 fill a 60 s trial.")] = 1,
) -> None:
    """Write the occluded, complete and broken rod displays as videos."""
    with needs_extra("analysis"):
        from oculo_analysis.stimuli.rods import write_videos

    for path in write_videos(out, cycles):
        typer.echo(path)


def announce(result: "Result", out: Path) -> None:
    """Prints what a finished analysis found, and where its files are."""
    from oculo.storage.results import RESULT_FILES

    for line in [*result.study.notes, *result.cautions]:
        typer.echo(line, err=True)
    if dropped := int(result.study.dropped.fixations.sum()):
        typer.echo(f"Fixations left out: {dropped:,}. The report says why.", err=True)
    if excluded := len(result.study.excluded):
        typer.echo(f"Trials excluded: {excluded:,}. The report lists them.", err=True)
    typer.echo("\n".join(["", *result.verdict, "", *(str(out / name) for name in RESULT_FILES)]))
