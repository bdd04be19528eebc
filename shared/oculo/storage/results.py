"""The folder that an analysis writes. The jobs client writes it too, so this needs no extra."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from oculo.errors import OculoError

RESULT_FILES = ("trials.csv", "participants.csv", "report.html", "summary.json")
KEPT_NETWORKS = ".networks"
"""The folder, inside the result's, that holds each finished network's errors."""


def is_result(file: Path) -> bool:
    """Whether an analysis wrote this file. A lab's own participants.csv has neither mark beside it."""
    marks = ("summary.json", KEPT_NETWORKS)
    return file.name in RESULT_FILES and any(file.with_name(mark).exists() for mark in marks)


def check_writable(folder: Path) -> None:
    """Makes the folder. Raises OculoError now, so that hours of work do not end in a failure to save."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OculoError(
            f"Cannot write to the folder {folder}: {error.strerror}. Choose another --out."
        ) from None
    for file in (folder / name for name in RESULT_FILES):
        if file.is_dir() or (file.exists() and not is_result(file)):
            raise OculoError(f"The result would overwrite {file}, which is no result. Choose another --out.")


def replace_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes all of the files, by name, or else raises and leaves the folder as it was."""
    check_writable(folder)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
        # Windows gives a file the rights of the folder that it was made in, and scratch is private.
        drafts = {name: Path(f"{scratch}-{name}") for name in files}
        earlier = [(folder / name, Path(scratch, name)) for name in files if (folder / name).exists()]
        moves = earlier + [(draft, folder / name) for name, draft in drafts.items()]
        try:
            for name, draft in drafts.items():
                with draft.open("wb") as file:
                    file.write(files[name])
                    file.flush()
                    os.fsync(file.fileno())
            _move_all(moves)
        except OSError as error:
            raise OculoError(
                f"Cannot write the result to {folder}: {error.strerror}. Anything there is unchanged. "
                "Close any program that has its files open, check for free space, and run this again."
            ) from None
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Undoes the moves made if one fails, as it does on Windows for a file that is open in Excel."""
    made = []
    try:
        for source, target in moves:
            source.replace(target)
            made.append((source, target))
    except BaseException:
        for source, target in reversed(made):
            target.replace(source)
        raise
