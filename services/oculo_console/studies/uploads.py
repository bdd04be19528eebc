"""A study's files, in the folders that they came in, and what each is used for."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from oculo.errors import Code, OculoError
from oculo.messages.jobs import MAX_JOB_BYTES
from oculo.storage.inputs import (
    IMAGE_SUFFIXES,
    TABLE_SUFFIXES,
    VIDEO_SUFFIXES,
    companions,
    gaze_files,
    stimulus_files,
)

MAX_FILES = 20_000
MAX_BYTES = 8 * 2**30
LIMITS = (
    f"A study holds up to {MAX_FILES:,} files and {MAX_BYTES >> 30} GiB, "
    f"of which {MAX_JOB_BYTES >> 30} GiB may be stimuli."
)
"""A job's limit is on its compressed size. Exports shrink severalfold, and stimuli hardly at all."""
MAX_DEPTH = 16
SPARE_BYTES = 2**29
"""Uploads leave this much of the disk free, since the maps and results may share it."""

ChosenUse = Literal["gaze", "design", "areas", "unused"]
Use = ChosenUse | Literal["stimulus", "companion"]
_NAMED_TABLE = re.compile(r"(?i)((?P<design>design)|areas|aois)( ?\(\d+\))?\.")
"""A browser saves a second download as design (1).csv."""


def _check_path(path: str) -> str:
    parts = path.split("/")
    if re.search(r"[\\\x00-\x1f]", path) or any(not p.strip(". ") or PureWindowsPath(p).drive for p in parts):
        raise ValueError("give names with / between them, and no '..', drive, backslash or control character")
    if len(parts) > MAX_DEPTH or len(path.encode()) > 700 or any(len(part.encode()) > 255 for part in parts):
        raise ValueError(f"a path has at most {MAX_DEPTH} names of 255 bytes, and 700 bytes in all")
    return path


UploadPath = Annotated[str, Field(min_length=1, max_length=700), AfterValidator(_check_path)]
"""Can't lead out of its folder, on any system."""


def _is_stimulus(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES)


def _free_bytes(folder: Path) -> int:
    return max(0, shutil.disk_usage(folder).free - SPARE_BYTES)


def check_disk(folder: Path, size_bytes: int) -> None:
    if size_bytes > (free_bytes := _free_bytes(folder)):
        raise OculoError(
            f"The console's disk has room for only {free_bytes >> 20:,} MiB more. Delete a study.", Code.FULL
        )


class JobFiles(NamedTuple):
    files: list[Path]
    stimuli: Path | None
    design: Path | None
    aois: Path | None


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.stats = {self._name(file): file.stat() for file in folder.rglob("*") if file.is_file()}
        """By path. It saves a walk of the folder at each upload."""
        self._bytes: Counter[bool] = Counter()
        """Of the stimuli, and of the rest."""
        for path, stat in self.stats.items():
            self._bytes[_is_stimulus(path)] += stat.st_size

    @property
    def size_bytes(self) -> int:
        return self._bytes.total()

    def room_bytes(self) -> int:
        return min(MAX_BYTES - self.size_bytes, _free_bytes(self._folder.parent))

    def check_limits(self, path: str, size_bytes: int) -> None:
        old = self.stats.get(path)
        more_bytes = size_bytes - (old.st_size if old else 0)
        if (
            len(self.stats) + (not old) > MAX_FILES
            or self.size_bytes + more_bytes > MAX_BYTES
            or (_is_stimulus(path) and self._bytes[True] + more_bytes > MAX_JOB_BYTES)
        ):
            raise OculoError(f"{LIMITS} Remove what it does not need.", Code.TOO_LARGE)

    def add(self, path: str, arrived: Path) -> None:
        """Moves a whole file into place, over any of that name."""
        self.check_limits(path, arrived.stat().st_size)
        target = self._folder / path
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            arrived.replace(target)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise OculoError(
                f"{path} would give a file and a folder one name. Rename one.", Code.INVALID
            ) from None
        self._forget(path)
        self.stats[path] = target.stat()
        self._bytes[_is_stimulus(path)] += self.stats[path].st_size

    def remove(self, path: str) -> list[str]:
        """Takes a file or a folder, and returns the files that went."""
        gone = [name for name in self.stats if f"{name}/".startswith(f"{path}/")]
        for name in gone:
            (self._folder / name).unlink(missing_ok=True)
            self._forget(name)
            with suppress(OSError):  # At the first folder that is not empty.
                os.removedirs((self._folder / name).parent)
        return gone

    def uses(self, chosen: Mapping[str, ChosenUse]) -> dict[str, Use]:
        """Unless chosen, a file is used as `oculo analyze FOLDER --stimuli FOLDER` would use it."""
        uses: dict[str, Use] = dict.fromkeys(sorted(self.stats), "unused")
        gaze, stimuli = [], stimulus_files(self._folder) if uses else []
        with suppress(OculoError):  # There is none.
            gaze = gaze_files([self._folder])
        uses |= {self._name(each): "companion" for file in gaze for each in companions(file)}
        uses |= dict.fromkeys(map(self._name, gaze), "gaze")
        for name in uses:
            if name.lower().endswith(TABLE_SUFFIXES) and (table := _NAMED_TABLE.match(Path(name).name)):
                uses[name] = "design" if table["design"] else "areas"
        uses |= chosen
        uses |= dict.fromkeys(map(self._name, stimuli), "stimulus")
        return {name: uses[name] for name in sorted(self.stats) if name in uses}

    def for_job(self, chosen: Mapping[str, ChosenUse]) -> JobFiles:
        """Raises OculoError if there is no gaze, or more than one table of a kind."""
        uses = self.uses(chosen)
        gaze, stimuli, designs, areas = (
            [self._folder / name for name in uses if uses[name] == use]
            for use in ("gaze", "stimulus", "design", "areas")
        )
        if not gaze:
            raise OculoError(
                "None of the files is an export of gaze, whose name ends in one of "
                f"{', '.join(TABLE_SUFFIXES)}. Export the recordings from the tracker's software and add "
                "them, or set a file's use to gaze.",
                Code.INVALID,
            )
        for kind, tables in [("design tables", designs), ("tables of areas", areas)]:
            if len(tables) > 1:
                raise OculoError(
                    f"{self._name(tables[0])} and {self._name(tables[1])} are both {kind}, and a study has "
                    "one. Remove the other, or set it to not used.",
                    Code.INVALID,
                )
        folder = Path(os.path.commonpath([file.parent for file in stimuli])) if stimuli else None
        return JobFiles(gaze, folder, next(iter(designs), None), next(iter(areas), None))

    def _name(self, file: Path) -> str:
        return Path(os.path.relpath(file, self._folder)).as_posix()

    def _forget(self, path: str) -> None:
        if old := self.stats.pop(path, None):
            self._bytes[_is_stimulus(path)] -= old.st_size
