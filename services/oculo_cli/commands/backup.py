"""`oculo backup` and `oculo restore`."""

import shutil
import sys
import tempfile
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from oculo.errors import Code, OculoError
from oculo.signals import on_ending
from oculo_cli.arguments import STANDARD_STREAM

if TYPE_CHECKING:
    from oculo_cli.backup.archive import Manifest
    from oculo_cli.backup.layout import HomeLayout

app = typer.Typer()

Volumes = Annotated[Path | None, typer.Option(envvar="OCULO_VOLUMES", hidden=True)]


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Such as oculo.zip; - writes it to a pipe.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the file, if there is one.")] = False,
    volumes: Volumes = None,
) -> None:
    """Save the maps, presets, stops, keys, jobs and results in one file. Oculo may be running."""
    from oculo.storage.files import replacing
    from oculo_cli.backup.saving import back_up

    on_ending()
    piped = file == STANDARD_STREAM
    if piped and sys.stdout.isatty():
        raise OculoError("A backup is not for a terminal. Give a file's name.", Code.INVALID)
    if not piped and file.exists() and not (replace and file.is_file()):
        raise OculoError(f"{file} exists. Give a new file's name, or add --replace.", Code.INVALID)
    layout = _layout(volumes)
    with nullcontext(sys.stdout.buffer) if piped else replacing(file.resolve(), private=True) as stream:
        manifest = back_up(layout, stream)
    typer.echo(f"Saved {_contents(manifest)}. The backup holds keys, so keep it private.", err=True)
    for path in (layout.settings.password_file, layout.settings.console_certificate):
        if path:
            typer.echo(f"Your own file {path} is not in it.", err=True)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `oculo backup`; - reads it from a pipe.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the data that are here.")] = False,
    volumes: Volumes = None,
) -> None:
    """Bring a backup back, while Oculo is not running. It releases no stop, and starts no move."""
    from oculo_cli.backup import restoring
    from oculo_cli.backup.archive import Backup

    on_ending()
    with ExitStack() as stack:
        stream: IO[bytes] = sys.stdin.buffer
        if file != STANDARD_STREAM:
            stream = stack.enter_context(file.open("rb"))
        if not stream.seekable():
            shutil.copyfileobj(stream, stream := stack.enter_context(tempfile.TemporaryFile()))
        found = Backup(stream)
        restoring.restore(_layout(volumes), found, replace)
    typer.echo(
        f"Restored the backup of {found.manifest.made:%Y-%m-%d %H:%M %Z}, with {_contents(found.manifest)}."
    )
    if any(name.startswith("keys/enrolled/") for name in found.manifest.files):
        typer.echo("A key that you revoked since then works again: see `oculo keys list`.")


def _layout(volumes: Path | None) -> "HomeLayout":
    from oculo import settings
    from oculo_cli.backup.layout import HomeLayout

    # With a head named, no key file is read. It may be what is missing.
    return HomeLayout(settings.load(head="default"), volumes)


def _contents(manifest: "Manifest") -> str:
    return f"{len(manifest.files):,} files and {sum(manifest.stores.values()):,} entries of Redis"
