"""`oculo map`."""

from pathlib import Path
from typing import Annotated

import typer

from oculo.errors import Code, OculoError, needs_extra
from oculo_cli.arguments import (
    Broker,
    HeadName,
    Key,
    connected,
)

app = typer.Typer()
maps = typer.Typer(help="Export, import, plot or reset a head's field map.", no_args_is_help=True)
app.add_typer(maps, name="map")

KEPT = "`oculo map export FILE --earlier 1` gives the one it replaced."


@maps.command()
def export(
    file: Path,
    earlier: Annotated[int, typer.Option(min=0, max=1000, help="1 is the last map replaced, and so on.")] = 0,
    head: HeadName = None,
    broker: Broker = None,
    key: Key = None,
) -> None:
    """Write the map to a JSON file."""
    from oculo.messages.learner import ExportMap

    with connected(head, broker, key) as client:
        file.write_text(client.bus.call(ExportMap(earlier=earlier)).text, encoding="utf-8")
    typer.echo(f"Wrote {file}.", err=True)


@maps.command("import")
def import_(file: Path, head: HeadName = None, broker: Broker = None, key: Key = None) -> None:
    """Use the map in this file, and keep the one that it replaces."""
    from oculo.messages.learner import MAX_MAP_BYTES, ImportMap

    if file.stat().st_size > MAX_MAP_BYTES:
        raise OculoError(f"{file} is over {MAX_MAP_BYTES} bytes, which no map is.", Code.BAD_MAP)
    with connected(head, broker, key) as client:
        client.bus.call(ImportMap(text=file.read_text(encoding="utf-8-sig", errors="replace")))
    typer.echo(f"Imported {file}. {KEPT}")


@maps.command()
def plot(file: Path, head: HeadName = None, broker: Broker = None, key: Key = None) -> None:
    """Draw the sensory and motor layers to a PNG, SVG or PDF file."""
    with needs_extra("analysis"):
        from oculo_cli.plots import plot_map, save

    with connected(head, broker, key) as client:
        save(plot_map(client.fields()), file)
    typer.echo(f"Wrote {file}.")


@maps.command()
def reset(head: HeadName = None, broker: Broker = None, key: Key = None) -> None:
    """Start from a blank map, and keep the one that it replaces."""
    from oculo.messages.learner import ResetMap

    with connected(head, broker, key) as client:
        client.bus.call(ResetMap())
    typer.echo(f"The map is blank. {KEPT}")
