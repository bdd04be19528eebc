"""The three kinds of message: commands, their replies, and events."""

from typing import Annotated, ClassVar, Generic, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from oculo.errors import Code


def text_like(pattern: str, rule: str) -> GetPydanticSchema:
    """For `Annotated[str, ...]`. Text that does not fit the pattern is refused with the rule, in words."""
    schema = core_schema.custom_error_schema(
        core_schema.str_schema(pattern=pattern), "text_rule", custom_error_message=rule
    )
    return GetPydanticSchema(lambda *_: schema)


Name = Annotated[
    str,
    text_like(
        r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$",
        "a name has 1 to 64 English letters, digits, '-', '_' or '.', and starts with a letter or a digit",
    ),
]
"""Safe as it stands in a Redis key, a metric label or a file name."""


class Message(BaseModel):
    """Validated on arrival. Unknown fields are ignored, so that adding one needs no new version."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


R = TypeVar("R", bound=Message)


class Command(Message, Generic[R]):
    """Goes to the service named before the dot in its topic, which answers with an `R` or a `Failure`."""

    topic: ClassVar[str]
    timeout_s: ClassVar[float] = 5.0

    @property
    def urgent(self) -> bool:
        """Whether it ends motion. Such a command is never refused for the number of others in progress."""
        return False

    @classmethod
    def reply_type(cls) -> type[R]:
        parents = (each for each in cls.__mro__ if issubclass(each, Command))
        given = (parent.__pydantic_generic_metadata__["args"] for parent in parents)
        return cast("type[R]", next(filter(None, given))[0])


class Event(Message):
    """Goes to whoever has subscribed to its topic. It may be lost."""

    topic: ClassVar[str]


class Done(Message):
    """The reply that has nothing to add."""


class Failure(Message):
    code: Annotated[Code, BeforeValidator(Code)]
    message: str
