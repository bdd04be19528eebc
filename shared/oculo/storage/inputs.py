"""Which files a user's paths stand for: gaze files, and stimuli."""

import glob
from collections.abc import Iterable, Iterator
from pathlib import Path

from oculo.errors import OculoError
from oculo.storage.results import is_result

MAX_FILES = 50_000
TABLE_SUFFIXES = (".asc", ".csv", ".dat", ".ods", ".tab", ".tsv", ".txt", ".xls", ".xlsx")
IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv", ".xvd")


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


def stimulus_files(folder: Path) -> list[Path]:
    """The images and videos below `folder`, hidden ones apart. Raises OculoError if it is no folder."""
    if not folder.is_dir():
        raise OculoError(f"There is no folder {folder}. --stimuli takes the folder that holds the stimuli.")
    return sorted(_below(folder, IMAGE_SUFFIXES + VIDEO_SUFFIXES))


def _tables_in(folder: Path) -> list[Path]:
    others = ("readme", "license", "licence", "notes", "design")
    files = _below(folder, TABLE_SUFFIXES)
    return [file for file in files if not is_result(file) and file.name.lower().split(".")[0] not in others]


def _below(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    leftovers = (".", "~$", "__MACOSX")  # What macOS and an open Excel leave beside the real files.
    for file in folder.rglob("*"):
        hidden = any(part.startswith(leftovers) for part in file.relative_to(folder).parts)
        if file.suffix.lower() in suffixes and file.is_file() and not hidden:
            yield file
