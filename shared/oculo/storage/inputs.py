"""Which files a user's paths stand for: gaze files, and stimuli."""

import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from oculo.errors import OculoError
from oculo.storage.results import is_result

MAX_FILES = 50_000
TABLE_SUFFIXES = (".asc", ".csv", ".dat", ".ods", ".tab", ".tsv", ".txt", ".xls", ".xlsx")
IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv", ".xvd")
FRAME_TIMES = "world_timestamps.csv"

_PUPIL_MARKS = (FRAME_TIMES, "export_info.csv", "enrichment_info.txt", "surface_events.csv")
_PUPIL_GAZE = ("fixations.csv", "fixations_on_surface_*.csv", "gaze.csv", "gaze_positions*.csv")
"""The best first. An export holds the same gaze several times over, among tables of other things."""
_BIDS_GAZE = r".*_recording-eye\d*_physio\.tsv(\.gz)?"
_BIDS_OTHERS = (
    r"participants\.tsv|.*_(events|physio|physioevents|stim|beh|scans|sessions|channels)\.tsv(\.gz)?"
)


def gaze_files(paths: Iterable[str | Path]) -> list[Path]:
    """Expands files, folders and wildcards into files: each once, in an order that ignores the one given.

    A folder stands for the files anywhere below it that are named like tables, apart from hidden ones, an
    analysis's results, and those called design, areas, aois, notes, README or LICENSE. Of a BIDS dataset or a
    Pupil Labs export, only the gaze is taken. Raises OculoError for a path that gives no file.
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
    beside = {companion for file in found.values() for companion in companions(file)}
    return [found[file] for file in sorted(found) if found[file].absolute() not in beside]


def companions(file: Path) -> list[Path]:
    """The files that its reader looks for near a gaze file."""
    near = [
        path
        for suffix in ("physio.json", "events.json", "events.tsv")
        for path in bids_sidecars(file, suffix)
    ]
    return [*near, *filter(Path.is_file, {file.absolute().with_name(FRAME_TIMES)} - {file.absolute()})]


def bids_sidecars(file: Path, suffix: str) -> list[Path]:
    """The files of this kind that apply to a BIDS recording, the most specific last."""
    *entities, own = file.name.split("_")
    if not own.lower().startswith("physio.tsv"):
        return []
    above = list(file.absolute().parents)
    depth = next((i + 2 for i, folder in enumerate(above[:3]) if folder.name in entities[:1]), 1)
    return [
        path
        for folder in reversed(above[:depth])
        for path in sorted(folder.glob(f"*{suffix}"), key=lambda path: path.name.count("_"))
        if {*path.name.split("_")} <= {*entities, suffix}
    ]


def recording_folder(file: Path) -> Path | None:
    """Pupil Player writes to exports/000 below the recording, whose name alone tells whose gaze it is."""
    return next((folder.parent for folder in file.absolute().parents[1:3] if folder.name == "exports"), None)


def stimulus_files(folder: Path) -> list[Path]:
    """The images and videos below `folder`, hidden ones apart. Raises OculoError if it is no folder."""
    if not folder.is_dir():
        raise OculoError(f"There is no folder {folder}. --stimuli takes the folder that holds the stimuli.")
    return sorted(_below(folder, IMAGE_SUFFIXES + VIDEO_SUFFIXES))


def _tables_in(folder: Path) -> list[Path]:
    others = ("readme", "license", "licence", "notes", "design", "areas", "aois")
    files = _below(folder, TABLE_SUFFIXES + tuple(f"{suffix}.gz" for suffix in TABLE_SUFFIXES))
    tables = [file for file in files if not is_result(file) and file.name.lower().split(".")[0] not in others]
    return _without_pupil_extras(_without_bids_extras(tables, folder))


def _without_bids_extras(files: list[Path], folder: Path) -> list[Path]:
    if not (gaze := {file for file in files if re.fullmatch(_BIDS_GAZE, file.name)}):
        return files
    if (folder / "dataset_description.json").exists():
        return [file for file in gaze if file.relative_to(folder).parts[0].startswith("sub-")]
    return [file for file in files if file in gaze or not re.fullmatch(_BIDS_OTHERS, file.name)]


def _without_pupil_extras(files: list[Path]) -> list[Path]:
    exports = {file.parent for file in files if file.name in _PUPIL_MARKS}
    kept = [file for file in files if file.parent not in exports]
    for export in exports:
        if export.name != "surfaces" or export.parent not in exports:
            kept += next(filter(None, (list(export.glob(pattern)) for pattern in _PUPIL_GAZE)), [])
    return kept


def _below(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    leftovers = (".", "~$", "__MACOSX")  # What macOS and an open Excel leave beside the real files.
    for file in folder.rglob("*"):
        hidden = any(part.startswith(leftovers) for part in file.relative_to(folder).parts)
        if file.name.lower().endswith(suffixes) and file.is_file() and not hidden:
            yield file
