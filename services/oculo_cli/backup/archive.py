"""The backup's file: an uncompressed zip of the home's files, a snapshot of each store, and a manifest."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Literal
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgpack
from pydantic import AwareDatetime, ValidationError

from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Message
from oculo_cli.backup.layout import part_of
from oculo_cli.backup.snapshot import StoredKey

FORMAT = 1
_MANIFEST = "manifest.json"
_BLOCK_BYTES = 2**20

StoreName = Literal["store", "store-sim"]


class _Numbered(Message):
    format: int


class Manifest(_Numbered):
    made: AwareDatetime
    files: list[str] = []
    stores: dict[StoreName, int] = {}
    """How many keys each has."""
    outside_redis: bool = False
    """Whether `redis_url` named the store."""


def write(
    stream: IO[bytes],
    about: Manifest,
    stores: Mapping[str, list[StoredKey]],
    files: Iterable[tuple[str, Path]],
) -> Manifest:
    """The manifest comes last, so a stream that was broken off has none."""
    with ZipFile(stream, "w") as zipped:
        for name, entries in stores.items():
            with zipped.open(_private(f"{name}.msgpack"), "w", force_zip64=True) as member:
                for entry in entries:
                    member.write(msgpack.packb(entry.model_dump()))
        names = []
        for name, path in files:
            with suppress(FileNotFoundError), path.open("rb") as file:  # It may have been deleted since.
                with zipped.open(_private(f"home/{name}"), "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member, _BLOCK_BYTES)
                names.append(name)
        counts = {name: len(entries) for name, entries in stores.items()}
        manifest = about.model_copy(update={"files": names, "stores": counts})
        zipped.writestr(_private(_MANIFEST), manifest.model_dump_json(indent=2))
    return manifest


def _private(name: str) -> ZipInfo:
    """Also once it is unpacked by hand."""
    member = ZipInfo(name)
    member.external_attr = 0o600 << 16
    return member


class Backup:
    """One that has been read through, and found whole."""

    def __init__(self, stream: IO[bytes]) -> None:
        with _refusing():
            size_bytes = stream.seek(0, os.SEEK_END)
            self._zipped = ZipFile(stream)
            members = self._zipped.infolist()
            # So nothing unpacks to more than the file itself.
            if any(member.compress_type != ZIP_STORED for member in members):
                raise ValueError("it is compressed")
            if sum(member.file_size for member in members) > size_bytes:
                raise ValueError("its parts overlap")
            text = self._zipped.read(_MANIFEST)
            if _Numbered.model_validate_json(text).format > FORMAT:
                raise OculoError("That backup is from a newer Oculo. Upgrade this one.", Code.VERSION)
            self.manifest = Manifest.model_validate_json(text)
            self._check_files()
            for name, count in self.manifest.stores.items():
                keys = [entry.key for entry in self.entries(name)]
                if not len(keys) == len(set(keys)) == count:
                    raise ValueError(f"keys of the {name} are missing or repeated")

    def open(self, name: str) -> IO[bytes]:
        return self._zipped.open(f"home/{name}")

    def is_empty(self, name: str) -> bool:
        return not self._zipped.getinfo(f"home/{name}").file_size

    def entries(self, store: str) -> Iterator[StoredKey]:
        with self._zipped.open(name := f"{store}.msgpack") as member:
            most_bytes = min(max(self._zipped.getinfo(name).file_size, _BLOCK_BYTES), 2**31 - 1)
            yield from map(StoredKey.model_validate, msgpack.Unpacker(member, max_buffer_size=most_bytes))

    def _check_files(self) -> None:
        names = self.manifest.files
        folders = {str(folder) for name in names for folder in PurePosixPath(name).parents}
        if len(set(names)) < len(names):
            raise ValueError("it names a file twice")
        for name in names:
            if not part_of(name) or name in folders:
                raise ValueError(f"{name[:200]!r} has no place in a home")
            with self.open(name) as member:
                while member.read(_BLOCK_BYTES):  # The checksum is checked at the end.
                    pass


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (
        BadZipFile,
        EOFError,
        KeyError,
        OSError,
        OverflowError,
        RuntimeError,
        ValueError,
        msgpack.UnpackException,
    ) as error:
        why = explain(error) if isinstance(error, ValidationError) else str(error)[:300]
        raise OculoError(
            f"That is not a whole backup from `oculo backup` ({why}). Nothing was changed.", Code.INVALID
        ) from None
