"""The entry point: gathers the commands, and turns a failure into one message."""

import importlib
import pkgutil
import sys

import typer

from oculo.errors import OculoError
from oculo_cli import commands

app = typer.Typer(
    help="Aim a pan-tilt camera without calibration, and measure how learnable gaze is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    try:
        app(prog_name="oculo")
    except (OculoError, OSError) as error:
        sys.exit(f"oculo: {error}")
