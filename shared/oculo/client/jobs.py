"""The analysis queue's client. It needs only the bus: no shared disk, no Redis and no `analysis` extra."""

import io
import math
import os
import re
import secrets
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from oculo.bus.connection import Bus
from oculo.client.transfer import Transfer
from oculo.errors import Code, OculoError
from oculo.messages import jobs as messages
from oculo.messages.base import Command, R
from oculo.messages.jobs import CHUNK_BYTES, MAX_JOB_BYTES, Job, JobList
from oculo.options.analysis import AnalysisOptions
from oculo.storage import archive
from oculo.storage.inputs import companions, gaze_files, recording_folder, stimulus_files
from oculo.storage.results import RESULT_FILES, replace_together

POLL_S, SLOW_POLL_S = 0.1, 1.0
FIRST_PATIENCE_S = 5.0
PATIENCE_S = 120.0
"""How long a queue that has answered before may be away, as in a restart, before a call gives up."""
_PASSING = (Code.UNREACHABLE, Code.UNAVAILABLE, Code.TIMEOUT, Code.EXPIRED, Code.BUSY, Code.NO_STORE)


class Jobs:
    """Every method raises OculoError on a refusal. All but the listings ride out a restart of any service."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._patience_s = FIRST_PATIENCE_S

    def submit(
        self,
        files: Iterable[str | Path],
        stimuli: str | Path | None = None,
        design: str | Path | None = None,
        options: AnalysisOptions | None = None,
        on_upload: Callable[[int, int], None] = lambda sent_bytes, total_bytes: None,
        aois: str | Path | None = None,
    ) -> Job:
        """Uploads gaze files, folders or wildcards with their stimuli, and returns the accepted job."""
        tables = {"design": design, "aois": aois}
        return self._submit(messages.CreateJob, gaze_files(files), stimuli, tables, options, on_upload)

    def preview(
        self,
        files: Iterable[str | Path],
        stimuli: str | Path | None = None,
        design: str | Path | None = None,
        options: AnalysisOptions | None = None,
        on_upload: Callable[[int, int], None] = lambda sent_bytes, total_bytes: None,
        aois: str | Path | None = None,
    ) -> dict[str, bytes]:
        """What a worker makes of the files that `submit` takes, with no training. It waits for no job.

        Returns the files of `oculo.storage.preview`, by name.
        """
        gaze, tables = gaze_files(files), {"design": design, "aois": aois}
        if not self._call(messages.ListJobs()).workers:
            raise OculoError(messages.NO_WORKER, Code.UNAVAILABLE)
        job = self._submit(messages.CreatePreview, gaze, stimuli, tables, options, on_upload)
        try:
            deadline_s = time.monotonic() + PATIENCE_S
            while not (job := self.get(job.id)).ended:
                if not job.holdup:
                    deadline_s = time.monotonic() + PATIENCE_S
                elif time.monotonic() > deadline_s:
                    raise OculoError(job.holdup, Code.UNAVAILABLE)
                time.sleep(POLL_S)
            if job.error:
                raise OculoError(job.error)
            results = ZipFile(self._download(job.id))
            return {name: results.read(name) for name in results.namelist()}
        finally:
            self._discard(job.id)

    def submit_head(self, head: str | None = None, options: AnalysisOptions | None = None) -> Job:
        """Queues the analysis of a robot's own gaze: by default, that of the bus's head."""
        return self._call(
            messages.AnalyzeHead(job=secrets.token_hex(6), options=options or AnalysisOptions()), head
        )

    def list(self) -> Sequence[Job]:
        """Every job, newest first."""
        return self.overview().jobs

    def overview(self) -> JobList:
        """Every job, and how many workers are alive."""
        return self._bus.call(messages.ListJobs())

    def get(self, job: str) -> Job:
        return self._call(messages.GetJob(job=_checked(job)))

    def wait(
        self, job: str, timeout_s: float | None = None, on_progress: Callable[[Job], None] = lambda job: None
    ) -> Job:
        """Blocks until the job is done. Raises OculoError, with the reason, if it ends in any other way."""
        deadline_s = math.inf if timeout_s is None else time.monotonic() + timeout_s
        while True:
            on_progress(found := self.get(job))
            if found.ended or time.monotonic() > deadline_s:
                return _done(found)
            time.sleep(POLL_S if (found.left_s or 0) < 10 else SLOW_POLL_S)

    def fetch(self, job: str, out: str | Path) -> Sequence[Path]:
        """Writes a finished job's report and tables into `out`, replacing an earlier result there."""
        results = ZipFile(self._download(job))
        replace_together(Path(out), {name: results.read(name) for name in RESULT_FILES})
        return [Path(out, name) for name in RESULT_FILES]

    def report(self, job: str) -> bytes:
        """A finished job's report.html."""
        return self.file(job, "report.html")

    def file(self, job: str, name: str) -> bytes:
        """One of the files that `fetch` writes."""
        if name not in RESULT_FILES:
            raise OculoError(f"A job has no file {name!r}. It has {', '.join(RESULT_FILES)}.", Code.NOT_FOUND)
        return ZipFile(self._download(job)).read(name)

    def cancel(self, job: str) -> Job:
        """Returns the job as it then is: one that had ended already is unchanged."""
        return self._call(messages.CancelJob(job=_checked(job)))

    def delete(self, job: str) -> None:
        """Removes a job with its results, and stops it if it is running."""
        self._call(messages.DeleteJob(job=_checked(job)))

    def _submit(
        self,
        kind: type[messages.CreateJob],
        gaze: Sequence[Path],
        stimuli: str | Path | None,
        tables: Mapping[str, str | Path | None],
        options: AnalysisOptions | None,
        on_upload: Callable[[int, int], None],
    ) -> Job:
        job = secrets.token_hex(6)
        name = gaze[0].name[:150] + (f" and {len(gaze) - 1:,} more" if gaze[1:] else "")
        with tempfile.TemporaryFile() as upload:
            size = archive.pack(_layout(gaze, stimuli, tables), upload)
            if size > MAX_JOB_BYTES:
                raise OculoError(
                    f"The files and stimuli come to {size / 2**30:.1f} GiB compressed, and a job takes "
                    f"{MAX_JOB_BYTES // 2**30} GiB. Leave out unused stimuli, or use `oculo analyze`."
                )

            def piece(index: int, offset: int, length: int) -> messages.Upload:
                upload.seek(index * CHUNK_BYTES + offset)
                return messages.Upload(job=job, index=index, offset=offset, data=upload.read(length))

            self._call(kind(job=job, name=name, options=options or AnalysisOptions(), upload_bytes=size))
            try:
                for _ in self._patiently(transfer := Transfer(self._bus, piece, size)):
                    on_upload(transfer.done_bytes, size)
                return self._call(messages.StartJob(job=job))
            except BaseException:
                self._discard(job)
                raise

    def _discard(self, job: str) -> None:
        with suppress(OculoError):
            self._bus.call(messages.DeleteJob(job=job), timeout_s=1)

    def _download(self, job: str) -> io.BytesIO:
        found = _done(self.get(job))

        def piece(index: int, offset: int, size: int) -> messages.Download:
            return messages.Download(job=found.id, index=index, offset=offset, size=size)

        chunks = self._patiently(Transfer(self._bus, piece, found.result_bytes))
        return io.BytesIO(b"".join(chunk.data for chunk in chunks))

    def _patiently(self, transfer: Transfer[R]) -> Iterator[R]:
        deadline_s = time.monotonic() + PATIENCE_S
        while True:
            try:
                for reply in transfer.replies():
                    yield reply
                    deadline_s = time.monotonic() + PATIENCE_S
                return
            except OculoError as error:
                _wait_to_retry(error, deadline_s)

    def _call(self, command: Command[R], head: str | None = None) -> R:
        deadline_s = time.monotonic() + self._patience_s
        while True:
            try:
                reply = self._bus.call(command, head=head)
            except OculoError as error:
                _wait_to_retry(error, deadline_s)
            else:
                self._patience_s = PATIENCE_S
                return reply


def _wait_to_retry(error: OculoError, deadline_s: float) -> None:
    if error.code not in _PASSING or time.monotonic() > deadline_s:
        raise error
    time.sleep(POLL_S)


def _layout(
    gaze: Sequence[Path], stimuli: str | Path | None, tables: Mapping[str, str | Path | None]
) -> dict[str, Path]:
    """Each file's name in the upload. A gaze file keeps the folders that may name its participant."""
    layout: dict[str, Path] = {}
    paths = {Path(os.path.abspath(path)) for path in gaze}  # noqa: PTH100 - a link keeps its own name
    paths |= {companion for path in paths for companion in companions(path)}
    for drive in {path.anchor for path in paths}:
        own = sorted(path for path in paths if path.anchor == drive)
        folders = [(recording_folder(path) or path).parent for path in own]
        above = Path(os.path.commonpath(folders)).parent
        layout |= {f"gaze/{path.relative_to(above).as_posix()}": path for path in own}
    if len(layout) < len(paths):
        raise OculoError("Files on different drives have the same names. Gather them in one folder.")
    if stimuli:
        layout |= {f"stimuli/{p.relative_to(stimuli).as_posix()}": p for p in stimulus_files(Path(stimuli))}
    for folder, table in tables.items():
        if table and not Path(table).is_file():
            raise OculoError(f"There is no table {table}. Check --{folder}.")
        layout |= {f"{folder}/{Path(table).name}": Path(table)} if table else {}
    return layout


def _checked(job: str) -> str:
    if not re.fullmatch(messages.JOB_ID, cleaned := job.strip().lower()):
        raise OculoError(f"There is no job {job!r}. `oculo jobs list` shows the ids.", Code.NOT_FOUND)
    return cleaned


def _done(job: Job) -> Job:
    if job.state == "failed":
        raise OculoError(f"Job {job.id} failed. {job.error}")
    if job.state == "cancelled":
        raise OculoError(f"Job {job.id} was cancelled.", Code.CANCELLED)
    if job.state != "done":
        raise OculoError(
            f"Job {job.id} is still {job.state}. Follow it with `oculo jobs wait {job.id}`.", Code.UNFINISHED
        )
    return job
