"""The options of every command that analyses gaze, defined once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oculo_cli import reading_options as reading

if TYPE_CHECKING:
    from oculo.options.analysis import AnalysisOptions
    from oculo_analysis import Result

Command = Callable[..., None]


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
) -> None:
    """Declares options. Their names are those that `AnalysisOptions.of` takes."""


def _viewing(
    video_end: Annotated[
        str | None,
        _option("--video-end", "loop|hold|drop", "For fixations after a video's end. [default: loop]"),
    ] = None,
    background: Annotated[
        int | None, _option("--background", "0..255", "The grey behind transparent images. [default: 0]")
    ] = None,
    eye: reading.Eye = None,
    screen: reading.Screen = None,
    column: reading.Column = None,
    rate: reading.Rate = None,
    units: reading.Units = None,
    time_unit: reading.TimeUnit = None,
    missing: reading.Missing = None,
    encoding: reading.Encoding = None,
) -> None:
    """Declares the options that bear on a user's own files."""


def with_analysis_options(command: Command) -> Command:
    """Replaces a command's parameter `options: "AnalysisOptions"` with the flags that make one."""
    return _with_flags(command, _training, _viewing)


def with_training_options(command: Command) -> Command:
    """The same, for a command that reads no gaze files."""
    return _with_flags(command, _training)


def _with_flags(command: Command, *declarations: Callable[..., None]) -> Command:
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    flags = [each for declared in declarations for each in inspect.signature(declared).parameters.values()]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        options = _gather({flag.name: given.pop(flag.name) for flag in flags})
        command(**given, options=options)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in own + flags]
    with_options.__dict__["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def _gather(flags: dict[str, Any]) -> "AnalysisOptions":
    from oculo.options.analysis import AnalysisOptions

    for_reading = {name: flags.pop(name, None) for name in inspect.signature(reading.read_options).parameters}
    return AnalysisOptions.of(reading=reading.read_options(**for_reading), **flags)


def announce(result: "Result", out: Path) -> None:
    """Prints what a finished analysis found, and where its files are."""
    from oculo.results import RESULT_FILES

    for line in [*result.study.notes, *result.cautions]:
        typer.echo(line, err=True)
    if dropped := int(result.study.dropped.fixations.sum()):
        typer.echo(f"Fixations left out: {dropped:,}. The report says why.", err=True)
    typer.echo("\n".join(["", *result.verdict, "", *(str(out / name) for name in RESULT_FILES)]))
