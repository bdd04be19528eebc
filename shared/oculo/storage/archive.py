"""The zip archive that carries a job's files to a worker."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from oculo.errors import Code, OculoError
from oculo.storage.inputs import IMAGE_SUFFIXES, VIDEO_SUFFIXES

MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 32 * 2**30

_ALREADY_COMPRESSED = {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES} - {".bmp", ".pgm", ".ppm", ".tif", ".tiff"}


def pack(files: Mapping[str, Path], archive: IO[bytes]) -> int:
    """Writes each file under its name, and returns the archive's size, with the archive rewound."""
    _check_limits(len(files), sum(path.stat().st_size for path in files.values()))
    with ZipFile(archive, "w", strict_timestamps=False) as zipped:
        for name, path in files.items():
            method = ZIP_STORED if path.suffix.lower() in _ALREADY_COMPRESSED else ZIP_DEFLATED
            zipped.write(path, name, method, compresslevel=1)
    size = archive.tell()
    archive.seek(0)
    return size


def unpack(archive: IO[bytes], folder: Path) -> list[Path]:
    """Writes the files below an empty `folder`, and returns their paths. Refuses names that lead out."""
    try:
        with ZipFile(archive) as zipped:
            members = [member for member in zipped.infolist() if not member.is_dir()]
            _check_limits(len(members), sum(member.file_size for member in members))
            paths = [_below(folder, member.filename) for member in members]
            for member, path in zip(members, paths, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                with zipped.open(member) as packed, path.open("xb") as file:
                    shutil.copyfileobj(packed, file)
    except BadZipFile as error:
        raise OculoError(f"The job's archive is damaged ({error}). Send it again.", Code.INVALID) from None
    return paths


def _below(folder: Path, name: str) -> Path:
    path = Path(os.path.normpath(folder / name))
    if Path(os.path.normpath(folder)) not in path.parents:
        raise OculoError(
            f"The job's archive names {name[:200]!r}, which is outside its folder.", Code.INVALID
        )
    return path


def _check_limits(files: int, size_bytes: int) -> None:
    if files > MAX_FILES or size_bytes > MAX_UNPACKED_BYTES:
        raise OculoError(
            f"That is {files:,} files of {size_bytes / 2**30:.1f} GiB, and a job takes {MAX_FILES:,} "
            f"files of {MAX_UNPACKED_BYTES // 2**30} GiB at most. Split the study, or use `oculo analyze`.",
            Code.INVALID,
        )
