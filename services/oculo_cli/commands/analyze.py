"""`oculo analyze`, and `oculo rods`, which writes the built-in stimuli."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oculo.errors import needs_extra
from oculo_cli import reading_options as reading
from oculo_cli.analysis_options import Device, Out, Stimuli, Workers, announce, with_analysis_options

if TYPE_CHECKING:
    from oculo.options.analysis import AnalysisOptions

app = typer.Typer()


@app.command()
@with_analysis_options
def analyze(
    files: reading.Files,
    out: Out,
    options: "AnalysisOptions",
    stimuli: Stimuli = None,
    design: reading.Design = None,
    workers: Workers = None,
    device: Device = "auto",
) -> None:
    """Measure how learnable gaze is, and write a report.

    If it is interrupted, the same command carries on from the networks that had finished.
    """
    with needs_extra("analysis"):
        from oculo_analysis import local
        from oculo_analysis.progress import progress_bars

    with progress_bars() as progress:
        result = local.run(files, stimuli, design, options, out, device, workers, progress)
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
