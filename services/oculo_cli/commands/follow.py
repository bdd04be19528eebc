"""`oculo follow`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oculo.errors import Code, OculoError
from oculo_cli.arguments import connected

if TYPE_CHECKING:
    from oculo.client import Client
    from oculo.messages.camera import WeightsDownload

app = typer.Typer()

DETECTOR = typer.Argument(help="person, face, a colour, colour:RRGGBB, motion, tag, tag:ID, or off.")
LOST = typer.Option(help="What to do without a target.", case_sensitive=False)
SHOT = typer.Option(help="How large to keep a person. keep leaves the zoom alone.", case_sensitive=False)
AT = typer.Option(help="Follow whoever is at this pixel.  [default: the most prominent]", metavar="X,Y")
STYLE = typer.Option(help="[default: smooth, where the head allows]", case_sensitive=False)
WITHIN = typer.Option(help="Keep between two presets, at the stage's corners.", metavar="PRESET,PRESET")
ALWAYS = typer.Option("--always", help="Don't let the order lapse after 5 minutes without the head.")


@app.command()
@connected
def follow(
    client: "Client",
    detector: Annotated[str, DETECTOR],
    shot: Annotated[Literal["keep", "full", "medium", "close"], SHOT] = "keep",
    at: Annotated[str | None, AT] = None,
    style: Annotated[Literal["smooth", "saccades"] | None, STYLE] = None,
    within: Annotated[str | None, WITHIN] = None,
    lost: Annotated[Literal["hold", "home"], LOST] = "hold",
    always: Annotated[bool, ALWAYS] = False,
) -> None:
    """Keep what a detector finds in the picture. Returns at once."""
    from rich.console import Console
    from rich.progress import Progress

    try:
        point = None if at is None else (float((pair := _two(at, "--at"))[0]), float(pair[1]))
    except ValueError:
        raise OculoError("--at takes a pixel, such as 320,240.", Code.INVALID) from None
    stage = None if within is None else _two(within, "--within")
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:

        def show(download: "WeightsDownload") -> None:
            if not bar.tasks:
                bar.add_task(f"Downloading {download.name}", total=1)
            bar.update(bar.task_ids[0], completed=download.share)

        client.follow(
            detector, lost, always, shot=shot, at=point, style=style, within=stage, on_download=show
        )
    off = detector.lower() == "off"
    typer.echo("Not following." if off else f"Following {detector}, until `oculo follow off`.")


def _two(text: str, option: str) -> tuple[str, str]:
    if text.count(",") != 1:
        raise OculoError(f"{option} takes two values with a comma between them.", Code.INVALID)
    first, second = text.split(",")
    return first, second
