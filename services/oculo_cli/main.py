"""The entry point: gathers the commands, and turns a failure into one message."""

import sys
from typing import Annotated

import typer

from oculo.errors import Code, OculoError
from oculo_cli.commands import (
    analyze,
    backup,
    doctor,
    follow,
    gaze_files,
    head,
    jobs,
    keys,
    maps,
    onvif,
    pointing,
    recording,
    reproduce,
    run,
)

app = typer.Typer(
    help="Aim a pan-tilt camera without calibration, and measure how learnable gaze is.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110, "help_option_names": ["--help", "-h"]},
)
for module in (
    run,
    head,
    follow,
    pointing,
    maps,
    recording,
    onvif,
    doctor,
    keys,
    backup,
    gaze_files,
    analyze,
    jobs,
    reproduce,
):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"oculo {version('oculo')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="oculo")
    except (OculoError, OSError) as error:
        sys.exit("\n".join([f"oculo: {error}", *_causes(error)]))


def _causes(error: OculoError | OSError) -> list[str]:
    """Why services on this machine can't run, if the error may come of that."""
    if isinstance(error, OSError) or error.code not in (Code.UNREACHABLE, Code.UNAVAILABLE, Code.NO_STORE):
        return []
    from oculo.settings import find_home
    from oculo_cli.failures import Failures

    return list(Failures(find_home()).read().values())
