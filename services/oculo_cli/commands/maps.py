"""`oculo map`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oculo.errors import Code, OculoError, needs_extra
from oculo_cli.arguments import connected

if TYPE_CHECKING:
    from oculo.client import Client

app = typer.Typer()
maps = typer.Typer(help="Export, import, plot or reset a head's field map.", no_args_is_help=True)
app.add_typer(maps, name="map")

KEPT = "`oculo map export FILE --earlier 1` gives the one it replaced."


@maps.command()
@connected
def export(
    client: "Client",
    file: Path,
    earlier: Annotated[int, typer.Option(min=0, max=1000, help="1 is the last map replaced, and so on.")] = 0,
    kind: Annotated[
        Literal["oculo", "opencv", "ros"],
        typer.Option(
            "--as", case_sensitive=False, help="opencv and ros give the lens, as a calibration file."
        ),
    ] = "oculo",
) -> None:
    """Write the map to a JSON file, or its lens to a YAML file."""
    from oculo.storage.files import write_whole

    write_whole(file, client.export_map(earlier, kind).encode())
    typer.echo(f"Wrote {file}.", err=True)


@maps.command("import")
@connected
def import_(client: "Client", file: Path) -> None:
    """Use the map in this file, and keep the one that it replaces."""
    from oculo.messages.learner import MAX_MAP_BYTES

    if file.stat().st_size > MAX_MAP_BYTES:
        raise OculoError(f"{file} is over {MAX_MAP_BYTES} bytes, which no map is.", Code.BAD_MAP)
    client.import_map(file.read_text(encoding="utf-8-sig", errors="replace"))
    typer.echo(f"Imported {file}. {KEPT}")


@maps.command()
@connected
def plot(client: "Client", file: Path) -> None:
    """Draw the sensory and motor layers to a PNG, SVG or PDF file."""
    with needs_extra("analysis"):
        from oculo_cli.plots import plot_map, save

    save(plot_map(client.fields()), file)
    typer.echo(f"Wrote {file}.")


@maps.command()
@connected
def reset(client: "Client") -> None:
    """Start from a blank map, and keep the one that it replaces."""
    client.reset_map()
    typer.echo(f"The map is blank. {KEPT}")
