"""The key file: all that a machine needs to join a broker. A broker's connection file has the same form."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Message, Name, text_like

CurveKey = Annotated[
    str,
    text_like(r"^[0-9a-zA-Z.:+=^!/*?&<>()\[\]{}@%$#-]{40}$", "a key has 40 characters, in Z85"),
    Field(repr=False),
]
"""In Z85, as ZeroMQ writes it."""


class Keys(Message):
    server: CurveKey
    public: CurveKey
    secret: CurveKey


class StoreLogin(Message):
    url: str = Field(repr=False)
    certificate: str | None = Field(default=None, repr=False)
    """For TLS: the only one that Redis may present, in PEM."""


class KeyFile(Message):
    format: Literal[1] = 1
    broker: str
    keys: Keys | None = None
    """None for a broker on this machine that asks for none."""
    head: Name | None = None
    """The one head that the key is good for, if it is bound to one."""
    store: StoreLogin | None = None
    simulated: bool | None = None
    """In a connection file: whether `oculo up --sim` started the broker."""

    @property
    def text(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"


def parse(content: bytes, source: object) -> KeyFile:
    """`source` names the content in an error."""
    try:
        return KeyFile.model_validate_json(content.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        if any(fault["loc"] == ("format",) for fault in error.errors()):
            raise OculoError(f"{source} is from a newer Oculo. Upgrade this one.", Code.VERSION) from None
        raise OculoError(
            f"{source} is not an Oculo key file, in UTF-8 ({explain(error)}). Copy it again.", Code.INVALID
        ) from None


def read(path: Path) -> KeyFile:
    try:
        return parse(path.read_bytes(), path)
    except OSError as error:
        raise OculoError(
            f"Can't read the key file {path}: {error.strerror}. `oculo keys use FILE` installs one.",
            Code.UNREACHABLE,
        ) from None
