"""How an option is declared. Its flag and its help are derived from its field."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


@dataclass(frozen=True)
class Flag:
    """Gives a field a flag on the command line. By default it has the field's name."""

    metavar: str | None = None
    name: str | None = None
    repeats: bool = False


class OptionGroup(BaseModel):
    """A field's docstring is its help. An unknown option is refused: ignoring it would change the result."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
