"""`oculo record` and `oculo replay`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oculo.signals import on_ending
from oculo_cli.arguments import Json, connected

if TYPE_CHECKING:
    from oculo.client import Client

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR")]


def _px(value: float | None, otherwise: str = "-") -> str:
    return otherwise if value is None else f"{value:.1f} px"


@app.command()
@connected
def record(
    client: "Client",
    folder: Folder,
    seconds: Annotated[float | None, typer.Option(min=0, metavar="N", help="End after this long.")] = None,
    max_mb: Annotated[
        int | None, typer.Option(min=1, max=10**6, metavar="N", help="End at this size.  [default: 500]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Save the frames and poses of each move in a new folder, until Ctrl-C. It moves nothing itself."""
    on_ending()
    recorder = client.record(folder) if max_mb is None else client.record(folder, max_mb)
    with recorder, suppress(KeyboardInterrupt):
        typer.echo(
            f"Recording to {folder}. This moves nothing: in another terminal, run `oculo learn` and "
            "a few `oculo look X Y`. Then press Ctrl-C here.\n"
            "The frames show your room and whoever is in it, so look through them before you share them.",
            err=True,
        )
        recorder.wait(seconds)
    saved = recorder.summary
    if as_json:
        typer.echo(saved.model_dump_json())
        return
    typer.echo(f"Saved in {folder}: moves {saved.moves}, looks {saved.looks}, {saved.bytes / 1e6:.1f} MB.")
    if saved.full:
        typer.echo("It ended at its limit of size.")
    if saved.lost:
        typer.echo(f"Moves lost on the way: {saved.lost}.")
    if not (saved.moves or saved.full):
        typer.echo("The learner made no move meanwhile, so there is nothing to replay.")


@app.command()
def replay(
    folder: Folder,
    map_file: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="Start from this map, not from a blank one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score the learner on a recording. It needs no camera and no running Oculo."""
    from oculo_learner.replay import replay

    scored = replay(folder, map_file)
    if as_json:
        typer.echo(scored.model_dump_json())
        return
    row = "{:>4}  {:>9}  {:>9}  {:>5}  {:9}  {:>9}  {:>9}".format
    typer.echo(row("move", "pan", "tilt", "zoom", "pictures", "shift", "miss"))
    for number, one in enumerate(scored.moves, 1):
        pan, tilt = (f"{way:+.5g}" for way in one.move)
        zoom = "-" if one.zoom is None else f"{one.zoom:.2f}"
        typer.echo(row(number, pan, tilt, zoom, one.pictures, _px(one.shift_px), _px(one.miss_px)))
    typer.echo(
        f"The pictures matched in {scored.matched} of {len(scored.moves)} moves.\n"
        f"Median miss of a turn, before learning from it: {_px(scored.median_miss_px, 'unknown')}; "
        f"once the map was usable, {_px(scored.usable_miss_px, 'unknown')}.\n"
        f"The final map expects to miss by {_px(scored.expected_miss_px, 'an unknown amount')}, "
        f"and is {'good' if scored.good else 'not yet good'}."
    )
    if scored.lost:
        typer.echo(f"Moves that the recorder lost: {scored.lost}.")
    if not scored.complete:
        typer.echo("The recording was cut short.")
