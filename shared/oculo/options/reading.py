"""What a user can say about gaze files that the files leave unsaid."""

import io
import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from oculo.options.base import Flag, OptionGroup

COLUMNS = (
    *("participant", "trial", "stimulus", "x", "y", "duration_ms", "onset_ms", "phase", "group", "eye"),
    *("time", "left_x", "left_y", "right_x", "right_y"),
)

Pixels = Annotated[int, Field(gt=0, le=100_000)]


class ReadOptions(OptionGroup):
    """Each field fills a gap in the files. docs/gaze-files.md says which files need which."""

    eye: Annotated[Literal["left", "right", "both", "better"] | None, Flag("left|right|both|better")] = None
    """By default, both for raw samples, and otherwise each participant's better one, with more valid time."""
    screen: Annotated[tuple[Pixels, Pixels] | None, Flag("WxH")] = None
    """The screen's width and height in pixels, as in 1920x1080."""
    columns: Annotated[dict[str, str], Flag("OURS=THEIRS", "column", repeats=True)] = {}
    """Oculo's name for a column, and the file's, as in x=GazeX."""
    rate: Annotated[float | None, Field(ge=20, le=10_000), Flag("HZ")] = None
    """Samples a second, for raw samples that carry no times, or were stamped in bursts."""
    units: Annotated[
        Literal["px", "fraction", "norm", "height", "deg"] | None, Flag("px|fraction|norm|height|deg")
    ] = None
    """Of a table's positions: pixels, 0..1 across the screen, or one of PsychoPy's units."""
    origin: Annotated[
        Literal["top-left", "centre", "bottom-left"] | None, Flag("top-left|centre|bottom-left")
    ] = None
    """Where a table's (0, 0) is. From the centre and the bottom left, y rises upwards."""
    px_per_degree: Annotated[float | None, Field(ge=2, le=1000), Flag("N")] = None
    """Screen pixels to a degree of visual angle. With it, a patch is the paper's 1.8 degrees."""
    screen_width_cm: Annotated[float | None, Field(gt=0, le=5000), Flag("CM")] = None
    """With --screen and --distance-cm, this gives --px-per-degree."""
    distance_cm: Annotated[float | None, Field(ge=5, le=5000), Flag("CM")] = None
    """From the eyes to the screen."""
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, Flag("s|ms|us|ns")] = None
    """Of a table's times. By default, the unit in their header, or else the one that fits their values."""
    missing: Annotated[tuple[float, ...], Flag("NUMBER", repeats=True)] = ()
    """A coordinate that stands for lost gaze."""
    encoding: Annotated[str, Flag("NAME")] = "utf-8-sig"
    """Of text files that are not UTF-8, such as utf-16 or cp1252."""

    @property
    def stated_origin(self) -> str | None:
        """PsychoPy's units imply theirs."""
        return self.origin or ("centre" if self.units in ("norm", "height", "deg") else None)

    @property
    def degree_px(self) -> float | None:
        """The pixels in one degree at the screen's centre, if the viewing geometry is known."""
        if self.screen and self.screen_width_cm and self.distance_cm:
            return 2 * self.distance_cm * math.tan(math.radians(0.5)) * self.screen[0] / self.screen_width_cm
        return self.px_per_degree

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        given = self.screen, self.screen_width_cm, self.distance_cm
        if any(given[1:]) and (self.px_per_degree or not all(given)):
            raise ValueError(
                "give --px-per-degree, or else all of --screen, --screen-width-cm and --distance-cm"
            )
        return self

    @field_validator("screen", mode="before")
    @classmethod
    def _split_size(cls, size: object) -> object:
        if not isinstance(size, str):
            return size
        if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", size)):
            raise ValueError("give the width and height in pixels, as in 1920x1080")
        return match.groups()

    @field_validator("eye", "units", "origin", "time_unit", mode="before")
    @classmethod
    def _accept_synonyms(cls, word: object) -> object:
        synonyms = {"pixels": "px", "pix": "px", "center": "centre", "µs": "us", "μs": "us", "seconds": "s"}
        synonyms |= dict.fromkeys(["fractions", "normalised", "normalized"], "fraction")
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
