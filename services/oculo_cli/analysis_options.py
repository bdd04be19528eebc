"""The options of every command that analyses gaze, defined once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oculo_cli.flags import Command, with_flags
from oculo_cli.reading_options import read_options

if TYPE_CHECKING:
    from oculo.options.analysis import AnalysisOptions
    from oculo_analysis import Result


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Stimuli = Annotated[
    Path | None, _option("--stimuli", "DIR", "The images and videos. The rod displays are built in.")
]
Out = Annotated[Path, _option("--out", "DIR", "Where the report and the tables go.")]
Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Threads. By default, one per core.")
]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="Where the networks train.")]


def _training(
    runs: Annotated[
        int | None, _option("--runs", "N", "Networks for each participant. [default: 10]")
    ] = None,
    epochs: Annotated[int | None, _option("--epochs", "N", "Passes over the trials. [default: 200]")] = None,
    seed: Annotated[
        int | None, _option("--seed", "N", "The same seed gives the same tables. [default: 0]")
    ] = None,
    controls: Annotated[
        bool,
        typer.Option("--controls", help="Test whether order matters, with four yoked controls. 5x the time."),
    ] = False,
    patch_px: Annotated[
        int | None, _option("--patch", "PX", "A patch's side, an odd number. [default: 41]")
    ] = None,
    hidden: Annotated[int | None, _option("--hidden", "N", "Hidden units. [default: 400]")] = None,
    learning_rate: Annotated[
        float | None, _option("--learning-rate", "X", "Divided by each trial's fixations. [default: 0.1]")
    ] = None,
    weight_range: Annotated[
        float | None, _option("--weight-range", "X", "Weights start between -X and X. [default: 1]")
    ] = None,
    delta_rule: Annotated[
        str | None,
        _option(
            "--delta-rule", "RULE", "cross-entropy, or the textbook's squared-error. [default: cross-entropy]"
        ),
    ] = None,
    final_epochs: Annotated[
        int | None, _option("--final-epochs", "N", "Last epochs that make the residual error. [default: 20]")
    ] = None,
) -> dict[str, Any]:
    return locals()  # The parameters have the names that `AnalysisOptions.of` takes.


def _viewing(
    video_end: Annotated[
        str | None,
        _option("--video-end", "loop|hold|drop", "For fixations after a video's end. [default: loop]"),
    ] = None,
    background: Annotated[
        int | None, _option("--background", "0..255", "The grey behind transparent images. [default: 0]")
    ] = None,
) -> dict[str, Any]:
    return locals()


def with_analysis_options(command: Command) -> Command:
    """Replaces a command's parameter `options: "AnalysisOptions"` with the flags that make one."""
    return with_flags(
        command,
        lambda training, viewing, reading: _options(training | viewing | {"reading": reading}),
        *(_training, _viewing, read_options),
    )


def with_training_options(command: Command) -> Command:
    """The same, for a command that reads no gaze files."""
    return with_flags(command, _options, _training)


def _options(settings: dict[str, Any]) -> "AnalysisOptions":
    from oculo.options.analysis import AnalysisOptions

    return AnalysisOptions.of(**settings)


def announce(result: "Result", out: Path) -> None:
    """Prints what a finished analysis found, and where its files are."""
    from oculo.storage.results import RESULT_FILES

    for line in [*result.study.notes, *result.cautions]:
        typer.echo(line, err=True)
    if dropped := int(result.study.dropped.fixations.sum()):
        typer.echo(f"Fixations left out: {dropped:,}. The report says why.", err=True)
    typer.echo("\n".join(["", *result.verdict, "", *(str(out / name) for name in RESULT_FILES)]))
