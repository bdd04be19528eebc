"""What a user can say about gaze files that the files leave unsaid."""

import io
import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from oculo.options.base import Flag, OptionGroup

COLUMNS = (
    *("participant", "trial", "stimulus", "x", "y", "duration_ms", "onset_ms", "phase", "group", "eye"),
    *("time", "left_x", "left_y", "right_x", "right_y"),
)

Pixels = Annotated[int, Field(gt=0, le=100_000)]


class ReadOptions(OptionGroup):
    """Each field fills a gap in the files. docs/gaze-files.md says which files need which."""

    eye: Annotated[Literal["left", "right"] | None, Flag("left|right")] = None
    """By default, each participant's eye with more valid time."""
    screen: Annotated[tuple[Pixels, Pixels] | None, Flag("WxH")] = None
    """The screen's width and height in pixels, as in 1920x1080."""
    columns: Annotated[dict[str, str], Flag("OURS=THEIRS", "column", repeats=True)] = {}
    """Oculo's name for a column, and the file's."""
    rate: Annotated[float | None, Field(ge=20, le=10_000), Flag("HZ")] = None
    """Samples a second, for raw samples that carry no times."""
    units: Annotated[Literal["px", "fraction"] | None, Flag("px|fraction")] = None
    """Of a plain table's positions: pixels, or 0..1 across the screen."""
    time_unit: Annotated[Literal["s", "ms", "us"] | None, Flag("s|ms|us")] = None
    """Of a plain table's times, where their headers name no unit."""
    missing: Annotated[tuple[float, ...], Flag("NUMBER", repeats=True)] = ()
    """A coordinate that stands for lost gaze."""
    encoding: Annotated[str, Flag("NAME")] = "utf-8-sig"
    """Of text files that are not UTF-8, such as utf-16 or cp1252."""

    @field_validator("screen", mode="before")
    @classmethod
    def _split_size(cls, size: object) -> object:
        if not isinstance(size, str):
            return size
        if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", size)):
            raise ValueError("give the width and height in pixels, as in 1920x1080")
        return match.groups()

    @field_validator("eye", "units", "time_unit", mode="before")
    @classmethod
    def _accept_synonyms(cls, word: object) -> object:
        synonyms = {"pixels": "px", "µs": "us", "μs": "us", "seconds": "s"}
        synonyms |= dict.fromkeys(["fractions", "norm", "normalised", "normalized"], "fraction")
        return synonyms.get(word.lower(), word.lower()) if isinstance(word, str) else word

    @field_validator("columns", mode="before")
    @classmethod
    def _split_pairs(cls, columns: object) -> object:
        if not isinstance(columns, list):
            return columns
        pairs = [[name.strip() for name in str(pair).partition("=")[::2]] for pair in columns]
        if not all(map(all, pairs)):
            raise ValueError("give our name and the file's, as in --column x=GazeX")
        return dict(pairs)

    @field_validator("columns")
    @classmethod
    def _check_columns(cls, columns: dict[str, str]) -> dict[str, str]:
        short = {"duration": "duration_ms", "onset": "onset_ms", "time_ms": "time"}
        columns = {short.get(ours.lower(), ours.lower()): theirs for ours, theirs in columns.items()}
        if unknown := [ours for ours in columns if ours not in COLUMNS]:
            raise ValueError(f"{unknown[0]!r} is none of Oculo's columns, which are {', '.join(COLUMNS)}")
        return dict(sorted(columns.items()))

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("give a text encoding such as utf-8, utf-16 or cp1252") from None
        return encoding
