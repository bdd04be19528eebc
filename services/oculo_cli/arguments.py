"""The arguments that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from oculo.client.head import Client

HeadName = Annotated[str | None, typer.Option(help="The head's name.  [default: default]", metavar="NAME")]
Broker = Annotated[str | None, typer.Option(help="A remote broker, as tcp://HOST:PORT.", metavar="URL")]
Key = Annotated[
    Path | None, typer.Option(help="This machine's key file, for a remote broker.", metavar="FILE")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CameraUrl = Annotated[
    str | None, typer.Option(help="A device number or path, or an rtsp:// or http:// URL.", metavar="URL")
]
MotorUrl = Annotated[str | None, typer.Option(help="Such as visca+tcp://HOST:PORT.", metavar="URL")]

GAZE_FILES = typer.Argument(metavar="FILE...", help="Gaze files, folders of them, or wildcards.")
GazeFiles = Annotated[list[Path], GAZE_FILES]
DesignFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A design table, which gives what the files lack.")
]
StimulusFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The images and videos. The rod displays are built in.")
]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="Where the report and the tables go.")]
Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Threads. By default, one per core.")
]
TrainingDevice = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="Where the networks train.")]


@contextmanager
def connected(head: str | None, broker: str | None, key: Path | None) -> Iterator["Client"]:
    import oculo

    with oculo.connect(head=head, broker=broker, key=key) as client:
        yield client
