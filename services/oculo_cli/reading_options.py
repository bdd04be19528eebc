"""The options of every command that reads gaze files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oculo.errors import OculoError, explain
from oculo_cli.flags import Command, with_flags

if TYPE_CHECKING:
    from oculo.options.reading import ReadOptions

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Gaze files, folders of them, or wildcards.")
]
Design = Annotated[
    Path | None,
    typer.Option("--design", metavar="FILE", help="A design table, which gives what the files lack."),
]
Eye = Annotated[
    str | None,
    typer.Option("--eye", metavar="left|right", help="By default, each participant's better tracked eye."),
]
Screen = Annotated[
    str | None, typer.Option("--screen", metavar="WxH", help="The screen's pixels, as in 1920x1080.")
]
Column = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=THEIRS", help="A column's name in the file. Repeat for more."),
]
Rate = Annotated[
    float | None, typer.Option("--rate", metavar="HZ", help="The rate of raw samples that have no times.")
]
Units = Annotated[
    str | None,
    typer.Option(
        "--units", metavar="px|fraction", help="A table's positions: pixels, or 0..1 of the screen."
    ),
]
TimeUnit = Annotated[
    str | None,
    typer.Option("--time-unit", metavar="s|ms|us", help="A table's times, where its headers name no unit."),
]
Missing = Annotated[
    list[float] | None,
    typer.Option("--missing", metavar="NUMBER", help="A coordinate that means lost gaze. Repeat for more."),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="Of text files that are not UTF-8: utf-16, cp1252, ..."),
]


def with_reading_options(command: Command) -> Command:
    """Replaces a command's parameter `options: "ReadOptions"` with the flags that make one."""
    return with_flags(command, lambda options: options, read_options)


def read_options(
    eye: Eye = None,
    screen: Screen = None,
    column: Column = None,
    rate: Rate = None,
    units: Units = None,
    time_unit: TimeUnit = None,
    missing: Missing = None,
    encoding: Encoding = None,
) -> "ReadOptions":
    """Checks the options as typed. Raises OculoError, naming the one at fault."""
    from pydantic import ValidationError

    from oculo.options.reading import ReadOptions

    columns = {}
    for pair in column or []:
        ours, _, theirs = map(str.strip, pair.partition("="))
        if not (ours and theirs):
            raise OculoError(f"--column {pair}: give our name and the file's, as in --column x=GazeX.")
        columns[ours] = theirs
    given: dict[str, Any] = {"eye": eye, "screen": screen, "columns": columns, "rate": rate, "units": units}
    given |= {"time_unit": time_unit, "missing": missing, "encoding": encoding}
    try:
        return ReadOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise OculoError(f"A reading option is wrong. {explain(error)}.") from None
