"""One line of the doctor's report."""

from collections.abc import Callable
from typing import NamedTuple

from oculo.errors import OculoError
from oculo.logs import redact


class Finding(NamedTuple):
    part: str
    ok: bool | None
    """None for what is only a remark, or was not checked."""
    text: str

    def __str__(self) -> str:
        return f"{ {True: 'ok', False: 'FAIL', None: '-'}[self.ok]:4}  {self.part:7} {self.text}"


def check(part: str, describe: Callable[[], str]) -> Finding:
    """`describe` says what it found, or raises OculoError."""
    try:
        return Finding(part, True, describe())
    except OculoError as error:
        return Finding(part, False, redact(str(error)))
