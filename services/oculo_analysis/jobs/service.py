"""The `analysis` service: takes jobs and hands out results over the bus."""

import copy
import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import Any, Literal, Self, get_args

import msgpack
from prometheus_client import Gauge

from oculo import store
from oculo.bus.service import Invocation, Service, Work
from oculo.errors import Code, OculoError
from oculo.messages import jobs as messages
from oculo.messages.base import Message
from oculo.messages.broker import ListServices
from oculo.messages.jobs import CHUNK_BYTES, ENDED, Chunk, Job, JobList, State
from oculo.settings import Settings
from oculo_analysis.jobs import retention
from oculo_analysis.jobs.result_folder import ResultFolder
from oculo_analysis.jobs.store import JobRecord, JobStore
from oculo_analysis.jobs.task_broker import SILENCE_S, TaskBroker

JOBS = Gauge("oculo_jobs", "Jobs on record.", ["state"])
PENDING = Gauge("oculo_jobs_pending_networks", "Networks that are still to be trained.")
STALLED = Gauge(
    "oculo_jobs_stalled_seconds", "Time for which a job has waited while no worker made progress."
)
STORED = Gauge("oculo_jobs_stored_bytes", "Room in Redis that jobs hold or have reserved.")
RESIDUAL = Gauge(
    "oculo_jobs_residual_error", "Mean residual error of the newest finished job.", ["head", "source"]
)
MEAN_PATCH = Gauge(
    "oculo_jobs_mean_patch_error", "Mean-patch error of the newest finished job.", ["head", "source"]
)

STATES: tuple[State, ...] = get_args(State)


class JobService:
    """Has a method for each command, which takes the command and the head in its header."""

    def __init__(self, settings: Settings, count_workers: Callable[[], int]) -> None:
        self._client = client = store.connect(settings)
        self._jobs, self._tasks, self._count_workers = JobStore(client), TaskBroker(client), count_workers
        self._results = ResultFolder(settings.state / "results", self._jobs)
        self._keep_results_s = (settings.keep_results_days or math.inf) * 86_400
        self._admitting = threading.Lock()
        self._owner: str | None = None

    def seen_by(self, owner: str | None) -> Self:
        """The same queue, for a caller to whom only their own jobs exist; with None, all do."""
        view = copy.copy(self)
        view._owner = owner
        return view

    def create(self, command: messages.CreateJob, head: str) -> Job:
        self._admit(command, command.name, head, "files", command.upload_bytes)
        return self._status(command.job)

    def upload(self, command: messages.Upload, head: str) -> None:
        record, index = self._record(command.job), command.index
        if command.offset + len(command.data) > min(CHUNK_BYTES, record.upload_bytes - index * CHUNK_BYTES):
            raise OculoError(
                f"Chunk {index}, of {command.offset + len(command.data):,} bytes, does not fit an upload of "
                f"{record.upload_bytes:,} bytes in chunks of {CHUNK_BYTES:,}.",
                Code.INVALID,
            )
        if not self._jobs.extend_upload(record.id, index, command.offset, command.data):
            raise OculoError(f"Job {record.id} is {record.state}, and takes no more data.", Code.INVALID)

    def start(self, command: messages.StartJob | messages.AnalyzeHead, head: str) -> Job:
        record = self._record(command.job)
        if record.state == "uploading" and self._jobs.uploaded_bytes(record.id) < record.upload_bytes:
            raise OculoError(f"Part of job {record.id}'s upload is missing. Send every chunk.", Code.INVALID)
        if queued := self._jobs.change(record.id, ["uploading"], state="queued"):
            self._tasks.send(queued)
        return self._status(record.id)

    def analyze_head(self, command: messages.AnalyzeHead, head: str) -> Job:
        gaze = store.read_gaze(self._client, head)
        if not gaze.fixations:
            raise OculoError(
                f"Head {head!r} has no gaze on record. Check the name with `oculo status`, and let it look "
                "around first, with `oculo look` or `oculo follow`."
            )
        self._admit(command, f"Gaze of {head}", head, "robot", 0, gaze=msgpack.packb(gaze.model_dump()))
        return self.start(command, head)

    def list(self, command: messages.ListJobs, head: str) -> JobList:
        (records, unreadable), workers = self._jobs.scan(), self._count_workers()
        jobs = [self._shown(r, workers) for r in records if self._sees(r) and not r.preview]
        jobs += [
            Job(
                id=job, name="Unreadable", head=head, source="files", state="failed", submitted_s=0, error=why
            )
            for job, why in unreadable.items()
            if self._owner is None
        ]
        return JobList(jobs=jobs, workers=workers)

    def get(self, command: messages.GetJob, head: str) -> Job:
        return self._status(command.job)

    def download(self, command: messages.Download, head: str) -> Chunk:
        record = self._record(command.job)
        if record.state != "done" or command.index * CHUNK_BYTES >= record.result_bytes:
            raise OculoError(
                f"Job {record.id} is {record.state}, with no chunk {command.index}.", Code.INVALID
            )
        return Chunk(data=self._results.read(record.id, command.index, command.offset, command.size))

    def cancel(self, command: messages.CancelJob, head: str) -> Job:
        self._jobs.change(
            self._record(command.job).id, set(STATES) - set(ENDED), state="cancelled", stored_bytes=0
        )
        return self._status(command.job)

    def delete(self, command: messages.DeleteJob, head: str) -> None:
        if self._owner:  # An operator can also delete a record that can't be read.
            self._record(command.job)
        if not self._delete(command.job):
            raise _unknown(command.job)

    def tend(self) -> None:
        """Drops what has expired, brings the metrics up to date, and moves results to the disk."""
        now_s, records = self._jobs.now_s(), self._jobs.scan()[0]
        expired = retention.expired(records, now_s, self._keep_results_s)
        for job in expired:
            self._delete(job)
        self._report([r for r in records if r.id not in expired and not r.preview], now_s)
        for record in records:
            if record.state == "done" and record.stored_bytes and record.id not in expired:
                self._results.take(record.id)

    def _delete(self, job: str) -> bool:
        existed = self._jobs.delete(job)
        self._results.discard(job)
        return existed

    def _report(self, records: Sequence[JobRecord], now_s: float) -> None:
        counts = Counter(record.state for record in records)
        for state in STATES:
            JOBS.labels(state).set(counts[state])
        STORED.set(sum(record.stored_bytes for record in records))
        PENDING.set(sum(r.networks - self._jobs.trained(r.id) for r in records if r.state == "training"))
        waiting_s = [r.changed_s for r in records if r.step]
        STALLED.set(max(now_s - max(min(waiting_s, default=now_s), self._jobs.progressed_s()), 0))
        for (head, source), record in {
            (r.head, r.source): r for r in reversed(records) if r.state == "done"
        }.items():
            for gauge, error in (RESIDUAL, record.residual_error), (MEAN_PATCH, record.mean_patch_error):
                gauge.labels(head, source).set(math.nan if error is None else error)

    def _admit(
        self,
        command: messages.CreateJob | messages.AnalyzeHead,
        name: str,
        head: str,
        source: Literal["files", "robot"],
        upload_bytes: int,
        **blobs: bytes,
    ) -> None:
        blobs["options"] = command.options.model_dump_json(exclude_unset=True).encode()
        size = upload_bytes + sum(map(len, blobs.values()))
        with self._admitting:
            if self._jobs.find(command.job):
                return
            retention.make_room(self._jobs, command.job, size, room := self._jobs.room_bytes())
            now_s, preview = self._jobs.now_s(), isinstance(command, messages.CreatePreview)
            about = {"id": command.job, "name": name, "head": head, "source": source, "state": "uploading"}
            kind = {"preview": preview, "options": _flat(command.options.model_dump(exclude_defaults=True))}
            sizes = {"upload_bytes": upload_bytes, "stored_bytes": size, "room_bytes": room}
            stamps = {"owner": self._owner, "submitted_s": now_s, "changed_s": now_s}
            self._jobs.add(JobRecord.model_validate(about | kind | sizes | stamps), blobs)

    def _sees(self, record: JobRecord) -> bool:
        return self._owner in (None, record.owner)

    def _record(self, job: str) -> JobRecord:
        if not ((record := self._jobs.find(job)) and self._sees(record)):
            raise _unknown(job)
        return record

    def _status(self, job: str) -> Job:
        return self._shown(self._record(job), self._count_workers())

    def _shown(self, record: JobRecord, workers: int) -> Job:
        job = self._jobs.status(record)
        if record.step and (holdup := self._holdup(record) if workers else messages.NO_WORKER):
            return job.model_copy(update={"holdup": holdup, "left_s": None})
        return job

    def _holdup(self, record: JobRecord) -> str | None:
        now_s = self._jobs.now_s()
        if (idle_s := now_s - (self._jobs.progressed_s(record.id) or record.changed_s)) < SILENCE_S:
            return None
        busy = now_s - self._jobs.progressed_s() < SILENCE_S
        cause = "They are busy with other jobs." if busy else "One may have frozen or gone. See their logs."
        return f"No worker has worked on it for {timedelta(seconds=round(idle_s))}. {cause}"


def _flat(options: dict[str, Any]) -> dict[str, str]:
    groups = [value if isinstance(value, dict) else {name: value} for name, value in options.items()]
    return {name: str(value)[:60] for group in groups for name, value in group.items()}


def _unknown(job: str) -> OculoError:
    return OculoError(f"There is no job {job}. `oculo jobs list` shows the ids.", Code.NOT_FOUND)


def serve(settings: Settings) -> None:
    service = Service("analysis", settings, every_head=True)

    def count_workers() -> int:
        return sum(each.service == "worker" and each.alive for each in service.call(ListServices()).services)

    queue, in_order = JobService(settings, count_workers), ThreadPoolExecutor(1, "uploads")
    handlers: dict[Any, Callable[[JobService, Any, str], Message | None]] = {
        messages.CreateJob: JobService.create,
        messages.CreatePreview: JobService.create,
        messages.Upload: JobService.upload,
        messages.StartJob: JobService.start,
        messages.AnalyzeHead: JobService.analyze_head,
        messages.ListJobs: JobService.list,
        messages.GetJob: JobService.get,
        messages.Download: JobService.download,
        messages.CancelJob: JobService.cancel,
        messages.DeleteJob: JobService.delete,
    }

    def begin(command: Any, call: Invocation) -> Work:
        handler = store.reachable()(handlers[type(command)])
        work = partial(handler, queue.seen_by(call.header.owner), command, call.header.head)
        return in_order.submit(work).result if isinstance(command, messages.Upload) else work

    for kind in handlers:
        service.accept(kind, begin)
    service.run(store.reachable()(queue.tend))
