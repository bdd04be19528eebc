"""Finished results: a worker leaves each in Redis, and the service moves it to a zip file on its own disk."""

import logging
from pathlib import Path

from oculo.errors import OculoError
from oculo.messages.jobs import CHUNK_BYTES
from oculo.storage.files import write_private
from oculo_analysis.jobs.store import JobStore

log = logging.getLogger(__name__)


class ResultFolder:
    def __init__(self, folder: Path, jobs: JobStore) -> None:
        self._folder, self._jobs = folder, jobs
        self._stuck: set[str] = set()

    def take(self, job: str) -> None:
        """The file is whole before Redis lets go, so a crash or a full disk loses nothing."""
        try:
            write_private(self._file(job), self._jobs.blob(job, "result"))
        except (OSError, OculoError) as error:
            if job not in self._stuck:
                log.warning("The results of job %s stay in Redis for now. %s", job, error)
            self._stuck.add(job)
            return
        if not self._jobs.change(job, ["done"], state="done", stored_bytes=0):  # It was deleted meanwhile.
            self.discard(job)

    def read(self, job: str, index: int, offset: int, size: int) -> bytes:
        if waiting := self._jobs.chunk(job, "result", index):
            return waiting[offset : offset + size]
        try:
            with self._file(job).open("rb") as file:
                file.seek(index * CHUNK_BYTES + offset)
                return file.read(min(size, CHUNK_BYTES - offset))
        except OSError as error:
            raise OculoError(
                f"The analysis service can't read {error.filename}: {error.strerror}. If its home has "
                "changed, copy the results folder from the earlier one."
            ) from None

    def discard(self, job: str) -> None:
        self._file(job).unlink(missing_ok=True)

    def _file(self, job: str) -> Path:
        return self._folder / f"{job}.zip"
