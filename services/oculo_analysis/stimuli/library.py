"""From the names in gaze files to stimuli."""

import difflib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from oculo.errors import OculoError
from oculo.storage.inputs import VIDEO_SUFFIXES, stimulus_files
from oculo_analysis.formatting import listed
from oculo_analysis.stimuli.base import Bgr, Still, Stimulus
from oculo_analysis.stimuli.rods import DISPLAYS, RodDisplay

Stimuli = Path | Mapping[str, Bgr] | None
"""A folder of images and videos, or RGB arrays by name. The rod displays need neither."""


class Library:
    """Names are only ever looked up in the folder's listing, so none can lead outside it."""

    def __init__(self, stimuli: Stimuli, background: int = 0) -> None:
        self._background = background
        self._arrays = stimuli if isinstance(stimuli, Mapping) else {}
        self._folder = stimuli if isinstance(stimuli, Path) else None
        self._opened: dict[str, Stimulus] = {}
        self._by_tail: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._files = {}
        if self._folder:
            self._files = {file.relative_to(self._folder): file for file in stimulus_files(self._folder)}
        for relative in self._files:
            for spelling in (relative, relative.with_suffix("")):
                for tail in _tails(spelling.as_posix()):
                    self._by_tail[tail].append(relative)

    def open(self, names: Iterable[str]) -> dict[str, Stimulus]:
        """The stimulus that each name stands for.

        Raises OculoError if any is missing, is damaged or could be one of several files.
        """
        paths = {name: self._find(name) for name in sorted(set(names))}
        if missing := [name for name in paths if not self.has(name)]:
            raise OculoError(self._explain(missing))
        self._refuse_stand_ins(paths)
        self._opened |= {name: self._open(name, paths[name]) for name in paths if name not in self._opened}
        return {name: self._opened[name] for name in paths}

    def sizes(self, names: Iterable[str]) -> dict[str, tuple[int, int]]:
        return {name: stimulus.size for name, stimulus in self.open(names).items()}

    def known_sizes(self, names: Iterable[str]) -> dict[str, tuple[int, int]]:
        return self.sizes(filter(self.has, names))

    def identity(self, name: str) -> Path | str:
        """Is equal for names that stand for one stimulus."""
        return self._find(name) or _built_in(name) or name

    def has(self, name: str) -> bool:
        return bool(self._find(name) or name in self._arrays or _built_in(name))

    def spellings(self, names: Iterable[str]) -> dict[str, str]:
        """For each name, the commonest of those that stand for its stimulus, so that tables pool them."""
        counts = Counter(names)
        chosen: dict[Path | str, str] = {}
        spellings = {}
        for name in sorted(counts, key=lambda name: (-counts[name], name)):
            spellings[name] = chosen.setdefault(self.identity(name), name)
        return spellings

    def _refuse_stand_ins(self, paths: Mapping[str, Path | None]) -> None:
        """Where the names' folders are this folder's own, young/face.png must not pass for old/face.png."""
        sharing: dict[Path, dict[bool, str]] = defaultdict(dict)
        for name, path in paths.items():
            if path and len(parts := _tails(name)[0]) > 1:
                sharing[path][parts[-2] == _folded(path.parent.name)] = name
        for by_fit in sharing.values():
            if len(by_fit) == 2:
                raise OculoError(
                    f"The trials show both {by_fit[True]!r} and {by_fit[False]!r}, and {self._folder} has "
                    "only the first. Add the second, or give them one name in a design table (--design)."
                )

    def _find(self, name: str) -> Path | None:
        """The file whose path ends most like `name`, with or without its extension."""
        matches = next((self._by_tail[tail] for tail in _tails(name) if tail in self._by_tail), [])
        matches = [match for match in matches if match.as_posix() == name] or matches
        if len(matches) > 1:
            raise OculoError(
                f"Stimulus {name!r} could be {' or '.join(map(str, matches[:3]))} in {self._folder}. "
                "Give its folder and extension in a design table, or remove the spare file."
            )
        return self._files[matches[0]] if matches else None

    def _open(self, name: str, path: Path | None) -> Stimulus:
        if name in self._arrays:
            return Still.from_array(name, self._arrays[name], self._background)
        if path is None:
            return RodDisplay(_built_in(name))
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            return Still.from_file(path, self._background)
        from oculo_analysis.stimuli.video import Video  # Only a study with videos waits for FFmpeg to load.

        return Video(path)

    def _explain(self, missing: list[str]) -> str:
        names = listed(map(repr, missing))
        if not (self._folder or self._arrays):
            return f"The trials show {names}. Give the folder that holds the stimuli with --stimuli."
        nearest = difflib.get_close_matches(missing[0], [file.name for file in self._files], n=1)
        return (
            f"Stimuli are missing from {self._folder or 'those given'}: {names}"
            + (f" (the nearest to {missing[0]!r} is {nearest[0]!r}). " if nearest else ". ")
            + "Add them, or use a design table (--design) to rename a stimulus or skip its trials."
        )


def _folded(name: str) -> str:
    """Without what differs between Windows, macOS and Linux."""
    return unicodedata.normalize("NFC", name).strip().casefold().replace("\\", "/")


def _tails(name: str) -> list[tuple[str, ...]]:
    """A path's endings, longest first."""
    parts = PurePosixPath(_folded(name)).parts
    return [parts[start:] for start in range(len(parts))]


def _built_in(name: str) -> str:
    spelling = name.strip().lower().replace("_", "-").replace(" ", "-")
    return spelling if spelling in DISPLAYS else ""
