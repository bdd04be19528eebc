"""Failures that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class OculoError(Exception):
    """Says what was found and what to try. The CLI prints it alone, and the bus carries it to the caller.

    `code` is for programs; docs/protocol.md lists the codes.
    """

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


def explain(error: "ValidationError") -> str:
    """Names each invalid field and what is wrong with it, without quoting values: one may be a password."""
    return "; ".join(
        ": ".join(
            filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")])
        )
        for fault in error.errors()[:5]
    )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import inside the block into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OculoError(
            f"This needs Oculo's '{extra}' extra ({error.name} is not installed). "
            f"In Oculo's folder, run: pip install '.[{extra}]'",
            "missing_extra",
        ) from error
