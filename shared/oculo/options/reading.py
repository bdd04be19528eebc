"""What a user can say about gaze files that the files leave unsaid, and which files a command means."""

import glob
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator

from oculo.errors import OculoError
from oculo.storage.results import is_result

MAX_FILES = 50_000
TABLE_SUFFIXES = (".asc", ".csv", ".dat", ".ods", ".tab", ".tsv", ".txt", ".xls", ".xlsx")
COLUMNS = (
    *("participant", "trial", "stimulus", "x", "y", "duration_ms", "onset_ms", "phase", "group", "eye"),
    *("time", "left_x", "left_y", "right_x", "right_y"),
)

Pixels = Annotated[int, Field(gt=0, le=100_000)]


class ReadOptions(BaseModel):
    """Each field fills a gap in the files. docs/gaze-files.md says which files need which."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    eye: Literal["left", "right"] | None = None
    """By default, each participant's eye with more valid time."""
    screen: tuple[Pixels, Pixels] | None = None
    """Width and height in pixels; also takes "1920x1080"."""
    columns: dict[str, str] = {}
    """Our name for a column, and the file's."""
    rate: Annotated[float, Field(ge=20, le=10_000)] | None = None
    """Samples a second, for raw samples that carry no times."""
    units: Literal["px", "fraction"] | None = None
    """Of a plain table's positions: pixels, or 0..1 across the screen."""
    time_unit: Literal["s", "ms", "us"] | None = None
    """Of a plain table's times, where their headers name no unit."""
    missing: tuple[FiniteFloat, ...] = ()
    """Coordinates that stand for lost gaze."""
    encoding: str = "utf-8-sig"
    """Of text files."""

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


def gaze_files(paths: Iterable[str | Path]) -> list[Path]:
    """Expands files, folders and wildcards into files: each once, in an order that ignores the one given.

    A folder stands for the files anywhere below it that are named like tables, apart from hidden ones, an
    analysis's results, and those called design, notes, README or LICENSE. Raises OculoError for a path that
    gives no file.
    """
    found: dict[Path, Path] = {}
    for given in paths:
        path = Path(given).expanduser()
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        files = [file for match in matches for file in (_tables_in(match) if match.is_dir() else [match])]
        if not files and path.is_dir():
            raise OculoError(
                f"{path} holds no gaze files ({', '.join(TABLE_SUFFIXES)}). Export them, or name them."
            )
        if not files:
            raise OculoError(f"There is no file or folder {path}. Check the name.")
        found |= {file.resolve(): file for file in files}
    if len(found) > MAX_FILES:
        raise OculoError(f"That is {len(found):,} files, and a study holds {MAX_FILES:,} at most.")
    return [found[file] for file in sorted(found)]


def _tables_in(folder: Path) -> list[Path]:
    leftovers = (".", "~$", "__MACOSX")  # What macOS and an open Excel leave beside the real files.
    return [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in TABLE_SUFFIXES
        and file.is_file()
        and not is_result(file)
        and file.name.lower().split(".")[0] not in ("readme", "license", "licence", "notes", "design")
        and not any(part.startswith(leftovers) for part in file.relative_to(folder).parts)
    ]
