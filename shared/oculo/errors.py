"""Failures that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class Code(StrEnum):
    """The kinds of failure, for programs. Each equals its name in lower case; docs/protocol.md lists them."""

    INVALID = auto()
    VERSION = auto()
    FORBIDDEN = auto()
    NO_TOKEN = auto()
    TOO_LARGE = auto()
    NOT_FOUND = auto()
    UNAVAILABLE = auto()
    BUSY = auto()
    EXPIRED = auto()
    UNREACHABLE = auto()
    TIMEOUT = auto()
    STOPPED = auto()
    STOP_KEPT = auto()
    LIMITS = auto()
    CANCELLED = auto()
    OUTSIDE_FRAME = auto()
    STALE_FRAME = auto()
    BLANK_MAP = auto()
    BAD_MAP = auto()
    NEW_UNITS = auto()
    NO_FRAMES = auto()
    LOGIN = auto()
    NO_MOTOR = auto()
    NO_STORE = auto()
    FULL = auto()
    UNFINISHED = auto()
    MISSING_EXTRA = auto()
    FAILED = auto()

    @classmethod
    def _missing_(cls, value: object) -> "Code":
        return cls.FAILED  # A newer Oculo may send a code that this one lacks.


class OculoError(Exception):
    """Says what was found and what to try. The CLI prints it alone, and the bus carries it to the caller."""

    def __init__(self, message: str, code: Code = Code.FAILED) -> None:
        super().__init__(message)
        self.code = code


def explain(error: "ValidationError") -> str:
    """Names each invalid field and what is wrong with it, without quoting values: one may be a password."""
    faults = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:5]]
    return "; ".join(
        f"{field}{': ' * bool(field)}{why.removeprefix('Value error, ')}" for field, why in faults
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
            Code.MISSING_EXTRA,
        ) from error
