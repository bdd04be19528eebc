"""Lets commands share a set of flags that is declared once, as a function's parameters."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def with_flags(command: Command, combine: Callable[..., object], *groups: Callable[..., object]) -> Command:
    """Replaces the command's parameter `options` with the parameters of each of `groups`.

    Each group is called with its own flags, and `combine` makes `options` of what they return.
    """
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    flags = {group: inspect.signature(group).parameters for group in groups}

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        values = [group(**{name: given.pop(name) for name in flags[group]}) for group in groups]
        command(**given, options=combine(*values))

    shared = [each for group in groups for each in flags[group].values()]
    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in own + shared]
    with_options.__dict__["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
