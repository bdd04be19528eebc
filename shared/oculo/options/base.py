"""How an option is declared. Its flag, its help and its place in the console are derived from its field."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo


@dataclass(frozen=True)
class Flag:
    """Gives a field a flag on the command line. By default it has the field's name."""

    metavar: str | None = None
    name: str | None = None
    repeats: bool = False


class Offered(NamedTuple):
    """An option that users can set."""

    name: str
    field: FieldInfo
    flag: Flag

    @property
    def spelling(self) -> str:
        return f"--{self.flag.name or self.name.replace('_', '-')}"


class OptionGroup(BaseModel):
    """A field's docstring is its help. An unknown option is refused: ignoring it would change the result."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def offered(cls) -> Iterator[Offered]:
        """With those of the groups inside it."""
        for name, field in cls.model_fields.items():
            if isinstance(field.default, OptionGroup):
                yield from field.default.offered()
            yield from (Offered(name, field, each) for each in field.metadata if isinstance(each, Flag))
