"""A message on the wire: two msgpack frames, a small header and a body that the broker need not open."""

from typing import Annotated, Any, Literal, TypeVar

import msgpack
from pydantic import Field, ValidationError

from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Command, Event, Failure, Message, Name

VERSION = 1
MAX_BODY_BYTES = 4 * 2**20
MAX_HEADER_BYTES = 512
MAX_COMMAND_AGE_S = 4.0

M = TypeVar("M", bound=Message)


class Header(Message):
    version: int
    kind: Literal["command", "reply", "failure", "event"]
    topic: Annotated[str, Field(max_length=64)]
    id: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The sender of a command chooses it, and the answer repeats it."""
    head: Name = "default"
    echo_s: float | None = None
    """The receiver's own clock as the sender last heard it, which dates a command by one clock alone."""
    term: int | None = None
    """From a learner: its term as this head's owner. The broker refuses the command once that is over."""
    owner: Annotated[str, Field(max_length=64)] | None = None
    """Set by the broker alone: names a caller who may touch only what is their own."""

    @classmethod
    def of(cls, message: Command[Any] | Event, **fields: Any) -> "Header":
        kind: Any = "command" if isinstance(message, Command) else "event"
        return cls(version=VERSION, kind=kind, topic=message.topic, **fields)

    @property
    def service(self) -> str:
        return self.topic.partition(".")[0]

    def check(self, now_s: float) -> None:
        """Refuses another version of the protocol, and a command that was held up on its way."""
        if self.version != VERSION:
            raise OculoError(
                f"The message has protocol version {self.version}, and this Oculo speaks {VERSION}. "
                "Install the same release on both sides.",
                Code.VERSION,
            )
        if self.echo_s is not None and now_s - self.echo_s > MAX_COMMAND_AGE_S and self.topic != "motor.stop":
            raise OculoError(
                f"{self.topic} arrived too late, and was not carried out. Try again.", Code.EXPIRED
            )

    def answer(self, body: Message) -> list[bytes]:
        kind = "failure" if isinstance(body, Failure) else "reply"
        header = self.model_copy(update={"version": VERSION, "kind": kind, "echo_s": None})
        return [pack(header), pack(body)]

    def refuse(self, error: OculoError) -> list[bytes]:
        return self.answer(Failure(code=error.code, message=str(error)))


def pack(message: Message) -> bytes:
    try:
        packed: bytes = msgpack.packb(message.model_dump())
    except (OverflowError, UnicodeEncodeError) as error:
        raise OculoError(f"Invalid {type(message).__name__}: {error}", Code.INVALID) from None
    if len(packed) > MAX_BODY_BYTES:
        raise OculoError(
            f"A message of {len(packed)} bytes is over the limit of {MAX_BODY_BYTES}.", Code.INVALID
        )
    return packed


def unpack(kind: type[M], packed: bytes) -> M:
    try:
        fields: Any = msgpack.unpackb(packed, max_array_len=100_000, max_map_len=10_000)
        return kind.model_validate(fields)
    except ValidationError as error:
        raise OculoError(f"Invalid {kind.__name__}: {explain(error)}", Code.INVALID) from None
    except (ValueError, msgpack.UnpackException) as error:
        raise OculoError(f"Invalid {kind.__name__}: it is not a msgpack map.", Code.INVALID) from error


def split(frames: list[bytes]) -> tuple[Header, bytes]:
    if len(frames) != 2 or len(frames[0]) > MAX_HEADER_BYTES:
        raise OculoError("A message is two frames: a short header, and a body.", Code.INVALID)
    return unpack(Header, frames[0]), frames[1]
