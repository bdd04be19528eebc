"""Studies in the making, on the console's disk. Each change is there before its request is answered."""

import hashlib
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile, ZipFile

from pydantic import ValidationError

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.storage.files import write_whole
from oculo_console.studies.design import version_of
from oculo_console.studies.option_form import TRAINING
from oculo_console.studies.uploads import ChosenUse, JobFiles, Uploads

MAX_DRAFTS = 100
MAX_JOBS_REMEMBERED = 100


class DraftRecord(Message):
    format: Literal[1] = 1
    created_s: float
    options: dict[str, str] = {}
    """As typed, even if wrong."""
    uses: dict[str, ChosenUse] = {}
    jobs: list[str] = []
    checked: str | None = None
    """The `inputs` that its preview was made from."""


@contextmanager
def disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OculoError(f"The console's disk refused that: {error.strerror}.", Code.FULL) from None


class Draft:
    """Its methods block, and may be called from any thread."""

    def __init__(self, folder: Path) -> None:
        self.id, self._folder = folder.name, folder
        self._lock = threading.RLock()
        self.uploads = Uploads(folder / "study")  # Files that came in no folder are named after this one.
        self._edits, self._preview = folder / "design.csv", folder / "preview.zip"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Nobody else changes it meanwhile."""
        with self._lock, disk_faults():
            if not self._folder.exists():
                raise no_such_study(self.id)
            yield

    @property
    def record(self) -> DraftRecord:
        try:
            return DraftRecord.model_validate_json((self._folder / "draft.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            raise OculoError(f"Study {self.id} is damaged, or is from a newer Oculo.", Code.VERSION) from None

    @property
    def edits(self) -> bytes:
        """The design table as edited in the page, as CSV. Empty until it is."""
        with self.held():
            return self._edits.read_bytes() if self._edits.exists() else b""

    def name(self) -> str:
        with self.held():
            tops = sorted({path.partition("/")[0] for path in self.uploads.stats})
            files = ", ".join(tops[:2]) + f" and {len(tops) - 2:,} more" * (len(tops) > 2)
            return self.record.options.get("title") or files or "Empty study"

    def inputs(self) -> str:
        """Changes with anything that a check depends on."""
        with self.held():
            record, stats = self.record, self.uploads.stats
            files = sorted((path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items())
            options = sorted(each for each in record.options.items() if each[0] not in TRAINING)
            return hashlib.sha256(repr([files, options, record.uses]).encode() + self.edits).hexdigest()[:16]

    def for_job(self) -> JobFiles:
        with self.held():
            files = self.uploads.for_job(self.record.uses)
            return files._replace(design=self._edits) if self._edits.exists() else files

    def add_file(self, path: str, arrived: Path) -> None:
        with self.held():
            self.uploads.add(path, arrived)

    def remove_files(self, path: str) -> None:
        with self.held():
            gone = set(self.uploads.remove(path))
            self._change(uses={name: use for name, use in self.record.uses.items() if name not in gone})

    def choose_use(self, path: str, use: ChosenUse) -> None:
        with self.held():
            if path not in self.uploads.stats:
                raise OculoError(f"The study has no file {path}.", Code.NOT_FOUND)
            self._change(uses=self.record.uses | {path: use})

    def set_options(self, typed: Mapping[str, str]) -> None:
        with self.held():
            self._change(
                options={name: text for name, text in (self.record.options | dict(typed)).items() if text}
            )

    def save_edits(self, table: bytes, version: str) -> None:
        with self.held():
            if table != self.edits and version != version_of(self.edits):
                raise OculoError("The design table has been changed elsewhere meanwhile.", Code.EXPIRED)
            write_whole(self._edits, table)

    def discard_edits(self) -> None:
        with self.held():
            self._edits.unlink(missing_ok=True)

    def add_job(self, job: str) -> None:
        with self.held():
            self._change(jobs=[job, *self.record.jobs][:MAX_JOBS_REMEMBERED])

    def keep_preview(self, files: Mapping[str, bytes], inputs: str) -> None:
        with ZipFile(zipped := BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        with self.held():
            write_whole(self._preview, zipped.getvalue())
            self._change(checked=inputs)

    def previewed(self, name: str) -> bytes:
        """One of the last check's files."""
        try:
            with self._lock, ZipFile(self._preview) as archive:
                return archive.read(name)
        except (FileNotFoundError, KeyError, BadZipFile):
            raise OculoError("No check of the study has found that.", Code.NOT_FOUND) from None

    def _change(self, **fields: Any) -> None:
        write_whole(
            self._folder / "draft.json", self.record.model_copy(update=fields).model_dump_json().encode()
        )


class Drafts:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._incoming = folder / ".incoming"
        shutil.rmtree(self._incoming, ignore_errors=True)
        with disk_faults():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._incoming.mkdir()
            self._drafts = {each.name: Draft(each) for each in folder.glob("[0-9a-f]" * 12)}

    def scratch(self) -> Path:
        """A new path on the same disk, for what is not yet whole. A restart clears it away."""
        return self._incoming / secrets.token_hex(8)

    def all(self) -> list[Draft]:
        return list(self._drafts.values())

    def get(self, study: str) -> Draft:
        if not (draft := self._drafts.get(study)):
            raise no_such_study(study)
        return draft

    def create(self) -> Draft:
        with self._lock, disk_faults():
            if len(self._drafts) >= MAX_DRAFTS:
                raise OculoError(f"The console keeps {MAX_DRAFTS} studies at most. Delete one.", Code.FULL)
            (made := self.scratch()).mkdir()
            write_whole(made / "draft.json", DraftRecord(created_s=time.time()).model_dump_json().encode())
            draft = Draft(made.rename(self._folder / secrets.token_hex(6)))
            self._drafts[draft.id] = draft
            return draft

    def delete(self, study: str) -> None:
        with self.get(study).held():
            doomed = (self._folder / study).rename(self.scratch())
            del self._drafts[study]
        shutil.rmtree(doomed, ignore_errors=True)


def no_such_study(study: str) -> OculoError:
    return OculoError(f"There is no study {study}. It may have been deleted.", Code.NOT_FOUND)
