"""Commands for a running head."""

from typing import TYPE_CHECKING, Annotated

import typer

from oculo.errors import OculoError
from oculo.signals import on_ending
from oculo_cli.arguments import NEGATIVE_NUMBERS, Json, connected
from oculo_cli.commands.pointing import in_words, mention_exploring

if TYPE_CHECKING:
    from oculo.client import Client
    from oculo.client.status import Status

app = typer.Typer()

BOX = typer.Option(help="Also zoom, until a box of this size around it fills the view.", metavar="W H")


def _following(now: "Status") -> str:
    how = {"smooth": ", smoothly", "saccades": ", by saccades"}.get(now.style or "", "")
    return f"following {now.following}{', paused since somebody else moved the head' if now.paused else how}"


def _services(now: "Status") -> str:
    several = any(name.startswith("learner:") for name in now.services)
    shown = []
    for name, one in now.services.items():
        notes = [] if one.alive else ["DOWN"]
        if several and name.partition(":")[0] == "learner":
            name, notes = "learner", [one.instance, *(notes or [_count(len(one.heads), "head")])]
        if one.alive and one.overloaded:
            notes.append("OVERLOADED: start another")
        shown.append(f"{name} ({', '.join(notes)})" if notes else name)
    return ", ".join(shown)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@app.command()
@connected
def status(client: "Client", as_json: Json = False) -> None:
    """Say how the head and the services are doing."""
    from oculo.settings import find_home
    from oculo_cli.failures import Failures

    now = client.status()
    failures = Failures(find_home()).read().items()
    now.faults.extend(
        why for name, why in failures if not (name in now.services and now.services[name].alive)
    )
    if as_json:
        typer.echo(now.model_dump_json())
        return
    miss = "" if now.expected_miss_px is None else f", expected miss {now.expected_miss_px:g} px"
    unsaved = "" if now.saved else " (not saved yet)"
    delay = "" if now.delay_s is None else f", {now.delay_s:.2f} s late"
    rows = {
        "head": f"{now.head}, {'STOPPED' if now.stopped else 'ready' if now.ready else 'not ready'}",
        "faults": "\n          ".join(now.faults),
        "doing": _following(now) if now.following else now.activity,
        "map": now.learner and f"{now.learner}, {now.fields} fields from {now.moves} moves{miss}{unsaved}",
        "camera": now.fps and f"{now.fps:.0f} frames a second{delay}",
        "view": in_words(now),
        "pose": now.pose and f"pan {now.pose[0]:g}, tilt {now.pose[1]:g}",
        "services": _services(now),
        "console": now.console_url,
        "metrics": now.metrics_url,
    }
    typer.echo("\n".join(f"{name:10}{text}" for name, text in rows.items() if text))


@app.command()
@connected
def learn(
    client: "Client",
    moves: Annotated[int | None, typer.Option(help="The most motor commands to spend.", metavar="N")] = None,
    target: Annotated[str, typer.Option(help="What to learn from if the scene has no texture.")] = "green",
    as_json: Json = False,
) -> None:
    """Look around until the map is good, and say how good it is."""
    on_ending()
    learned = client.learn(moves, target)
    if as_json:
        typer.echo(learned.model_dump_json())
    elif not learned.note:
        miss = "unknown" if learned.expected_miss_px is None else f"{learned.expected_miss_px:g} px"
        verdict = "The map is good." if learned.good else "More moves may improve it."
        typer.echo(
            f"{_count(learned.moves, 'move')}, {learned.fields} fields, expected miss {miss}. {verdict}"
        )
    if learned.warning:
        typer.echo(learned.warning, err=True)
    if learned.note:
        raise OculoError(f"Gave up after {_count(learned.moves, 'move')}. {learned.note}")


@app.command(context_settings=NEGATIVE_NUMBERS)
@connected
def look(
    client: "Client",
    x: float,
    y: float,
    box: Annotated[tuple[float, float] | None, BOX] = None,
    as_json: Json = False,
) -> None:
    """Centre the pixel X Y, counted from 0 at the top left."""
    on_ending()
    looked = client.look(x, y, box=box)
    mention_exploring(looked.explored)
    saccades = _count(looked.saccades, "saccade")
    off = "" if looked.error_px is None else f", {looked.error_px:g} px from the centre"
    if as_json:
        typer.echo(looked.model_dump_json())
    elif looked.fixated:
        typer.echo(f"Fixated in {saccades}{off}.")
    elif looked.outcome == "unconfirmed":
        typer.echo(f"{saccades}. {looked.note}")
    if looked.outcome not in ("fixated", "unconfirmed"):
        raise OculoError(f"{looked.note} ({saccades}{off})")


@app.command()
@connected
def stop(client: "Client") -> None:
    """Stop the head at once, and hold it until `resume`, across restarts too."""
    client.stop()
    typer.echo("Stopped, until `oculo resume`.")


@app.command()
@connected
def resume(client: "Client") -> None:
    """Release the stop. Nothing moves until told."""
    client.resume()
    typer.echo("Resumed.")
