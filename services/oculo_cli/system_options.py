"""The options that say which running system, and which of its heads, a command is for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from oculo.client.head import Client

Head = Annotated[str | None, typer.Option(help="The head's name.  [default: default]", metavar="NAME")]
Broker = Annotated[str | None, typer.Option(help="A remote broker, as tcp://HOST:PORT.", metavar="URL")]
Key = Annotated[
    Path | None, typer.Option(help="This machine's key file, for a remote broker.", metavar="FILE")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Camera = Annotated[
    str | None, typer.Option(help="A device number or path, or an rtsp:// or http:// URL.", metavar="URL")
]
Motor = Annotated[str | None, typer.Option(help="Such as visca+tcp://HOST:PORT.", metavar="URL")]


@contextmanager
def connected(head: str | None, broker: str | None, key: Path | None) -> Iterator["Client"]:
    import oculo

    with oculo.connect(head=head, broker=broker, key=key) as client:
        yield client
