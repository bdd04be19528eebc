"""Derives a command's flags from the fields of an options model."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from oculo_cli.arguments import Handler, with_parameters

if TYPE_CHECKING:
    from oculo.options.base import Offered

Scope = Literal["reading", "training", "analysis"]


def command_with_options(app: typer.Typer, scope: Scope) -> Callable[[Handler], Handler]:
    """Like `app.command()`, but the parameter `options: AnalysisOptions` is made from that scope's flags."""

    def register(handler: Handler) -> Handler:
        class Deferred(TyperCommand):
            """Gets its flags when it is called, so that other commands don't wait for them."""

            def make_context(self, *arguments: Any, **settings: Any) -> Any:
                return _command(handler, scope).make_context(*arguments, **settings)

        app.command(handler.__name__, cls=Deferred, help=inspect.getdoc(handler))(lambda: None)
        return handler

    return register


def _command(handler: Handler, scope: Scope) -> Any:
    from oculo.options.analysis import AnalysisOptions, TrainingOptions
    from oculo.options.reading import ReadOptions

    model = ReadOptions if scope == "reading" else TrainingOptions if scope == "training" else AnalysisOptions
    flags = [_flag(offered) for offered in model.offered()]

    def run(**given: Any) -> None:
        options = AnalysisOptions.of(**{flag.name: given.pop(flag.name) or None for flag in flags})
        handler(**given, options=options)

    alone = typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command()(with_parameters(handler, "options", flags, run))
    return typer.main.get_command(alone)


def _flag(offered: "Offered") -> inspect.Parameter:
    """Values stay text, for the model to parse and check."""
    name, field, flag = offered
    kind: Any = bool if field.annotation is bool else list[str] if flag.repeats else str
    default = "" if kind is not str or field.default is None else f"  [default: {field.default}]"
    option = typer.Option(
        offered.spelling,
        metavar=flag.metavar,
        help=f"{field.description}{' Repeat it for more.' * flag.repeats}{default}",
        show_default=False,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )
