"""Commands that name a view: `zoom`, `move`, `home` and `preset`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from oculo.errors import OculoError
from oculo.signals import on_ending
from oculo_cli.arguments import NEGATIVE_NUMBERS, Json, connected

if TYPE_CHECKING:
    from oculo.client import Client
    from oculo.messages.learner import Arrived, Pointing

app = typer.Typer()
presets = typer.Typer(help="Save, go to, list or delete named views.", no_args_is_help=True)
app.add_typer(presets, name="preset")


def in_words(where: "Pointing") -> str:
    parts = []
    if where.degrees:
        pan, tilt = (round(each, 1) for each in where.degrees)
        across, down = "left" if pan < 0 else "right", "down" if tilt < 0 else "up"
        parts.append(
            f"{abs(pan):g}° {across} and {abs(tilt):g}° {down} from home" if pan or tilt else "at home"
        )
    if where.magnification:
        parts.append(f"zoom {where.magnification:.1f}x")
    if where.field_of_view_deg:
        parts.append("field of view {:g}° × {:g}°".format(*where.field_of_view_deg))
    return ", ".join(parts)


def mention_exploring(moves: int) -> None:
    if moves:
        typer.echo(f"The map was not ready for that, so the head explored first: {moves} moves.", err=True)


def _report(arrived: "Arrived", as_json: bool) -> None:
    mention_exploring(arrived.explored)
    typer.echo(arrived.model_dump_json() if as_json else f"Now {in_words(arrived) or 'at rest'}.")
    if not arrived.reached:
        raise OculoError(arrived.note)


@app.command(context_settings=NEGATIVE_NUMBERS)
@connected
def zoom(client: "Client", factor: float, as_json: Json = False) -> None:
    """Set the magnification, where 1 is the widest."""
    on_ending()
    _report(client.zoom(factor), as_json)


@app.command(context_settings=NEGATIVE_NUMBERS)
@connected
def move(
    client: "Client",
    pan: float,
    tilt: float,
    to: Annotated[bool, typer.Option("--to", help="Count from home, and not from here.")] = False,
    as_json: Json = False,
) -> None:
    """Turn by so many degrees, rightwards and upwards in the picture."""
    on_ending()
    _report(client.move(pan, tilt, to), as_json)


@app.command()
@connected
def home(client: "Client", as_json: Json = False) -> None:
    """Go to the preset `home`, or else to the motor's home, or else to where learning began."""
    on_ending()
    _report(client.home(), as_json)


@presets.command()
@connected
def save(client: "Client", name: str) -> None:
    """Give the present view a name, zoom included."""
    client.save_preset(name)
    typer.echo(f"Saved '{name}'.")


@presets.command()
@connected
def go(client: "Client", name: str, as_json: Json = False) -> None:
    """Go to a saved view."""
    on_ending()
    _report(client.go_to_preset(name), as_json)


@presets.command()
@connected
def delete(client: "Client", name: str) -> None:
    """Forget a saved view."""
    client.delete_preset(name)
    typer.echo(f"Deleted '{name}'.")


@presets.command("list")
@connected
def list_all(client: "Client", as_json: Json = False) -> None:
    """List the saved views."""
    saved = client.presets()
    width = max((len(preset.name) for preset in saved), default=0)
    lines = "\n".join(f"{preset.name:{width}}  {in_words(preset)}".rstrip() for preset in saved)
    as_text = lines or "There are no presets. `oculo preset save NAME` makes one."
    typer.echo(json.dumps([preset.model_dump() for preset in saved]) if as_json else as_text)
