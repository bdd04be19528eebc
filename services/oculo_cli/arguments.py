"""The arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import oculo

Handler = Callable[..., None]

STANDARD_STREAM = Path("-")
NEGATIVE_NUMBERS = {"ignore_unknown_options": True}
"""A command's settings, so that -5 is a number and no option."""

HeadName = Annotated[str | None, typer.Option(help="The head's name.  [default: default]", metavar="NAME")]
Broker = Annotated[str | None, typer.Option(help="A remote broker, as tcp://HOST:PORT.", metavar="URL")]
Key = Annotated[Path | None, typer.Option(help="The key file, for a remote broker.", metavar="FILE")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CameraUrl = Annotated[
    str | None,
    typer.Option(help="A device number or path, or an rtsp://, http:// or rpicam:// URL.", metavar="URL"),
]
MotorUrl = Annotated[str | None, typer.Option(help="Such as visca+tcp://HOST:PORT.", metavar="URL")]

GazeFiles = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Gaze files, folders or wildcards.")]
DesignFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A design table, which gives what the files lack.")
]
AreasFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of areas of interest.")]
StimulusFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The images and videos. The rod displays are built in.")
]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="Where the report and the tables go.")]
Workers = Annotated[int | None, typer.Option(min=1, max=1024, metavar="N", help="By default, one per core.")]
TrainingDevice = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="Where the networks train.")]


def with_parameters(
    handler: Handler, name: str, parameters: Iterable[inspect.Parameter], run: Handler
) -> Handler:
    """`run`, dressed for typer as `handler` with these parameters in place of the one called `name`."""
    own = [each for each in inspect.signature(handler).parameters.values() if each.name != name]
    every = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *parameters)]
    functools.update_wrapper(run, handler)
    run.__dict__["__signature__"] = inspect.Signature(every)
    run.__annotations__ = {each.name: each.annotation for each in every}
    return run


def connected(handler: Handler) -> Handler:
    """Gives a command its parameter `client`, from the flags --head, --broker and --key."""

    def run(head: HeadName = None, broker: Broker = None, key: Key = None, **given: Any) -> None:
        with oculo.connect(head=head, broker=broker, key=key) as client:
            handler(client=client, **given)

    return with_parameters(handler, "client", [*inspect.signature(run).parameters.values()][:3], run)
