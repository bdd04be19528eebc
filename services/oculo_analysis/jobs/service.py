"""The `analysis` service: takes jobs and hands out results over the bus."""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import Any, get_args

import msgpack
from prometheus_client import Gauge

from oculo import store
from oculo.bus.service import Invocation, Service, Work
from oculo.bus.wire import Header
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
STALLED = Gauge("oculo_jobs_stalled_seconds", "How long a job has waited while no worker made progress.")
STORED = Gauge("oculo_jobs_stored_bytes", "Room in Redis that jobs hold or have reserved.")
ERRORS = {
    name: Gauge(f"oculo_jobs_{name}", "The mean, in the newest finished job.", ["head", "source"])
    for name in ("residual_error", "mean_patch_error")
}


class JobService:
    """Has a method for each command, which takes the command and its header."""

    def __init__(self, settings: Settings, count_workers: Callable[[], int]) -> None:
        self._client = client = store.connect(settings)
        self._jobs, self._tasks, self._count_workers = JobStore(client), TaskBroker(client), count_workers
        self._results = ResultFolder(settings.state / "results", self._jobs)
        self._keep_results_s = (settings.keep_results_days or math.inf) * 86_400

    def create(self, command: messages.CreateJob, header: Header) -> Job:
        about = {"name": command.name, "source": "files", "upload_bytes": command.upload_bytes}
        self._admit(command, header, {}, preview=isinstance(command, messages.CreatePreview), **about)
        return self.get(command, header)

    def upload(self, command: messages.Upload, header: Header) -> None:
        record, index = self._record(command.job, header), command.index
        if command.offset + len(command.data) > min(CHUNK_BYTES, record.upload_bytes - index * CHUNK_BYTES):
            raise OculoError(
                f"Chunk {index}, of {command.offset + len(command.data):,} bytes, does not fit an upload of "
                f"{record.upload_bytes:,} bytes in chunks of {CHUNK_BYTES:,}.",
                Code.INVALID,
            )
        if not self._jobs.extend_upload(record.id, index, command.offset, command.data):
            raise OculoError(f"Job {record.id} is {record.state}, and takes no more data.", Code.INVALID)

    def start(self, command: messages.AboutJob, header: Header) -> Job:
        record = self._record(command.job, header)
        if record.state == "uploading" and self._jobs.uploaded_bytes(record.id) < record.upload_bytes:
            raise OculoError(f"Part of job {record.id}'s upload is missing. Send every chunk.", Code.INVALID)
        if queued := self._jobs.change(record.id, ["uploading"], state="queued"):
            self._tasks.send(queued)
        return self.get(command, header)

    def analyze_head(self, command: messages.AnalyzeHead, header: Header) -> Job:
        if not (gaze := store.read_gaze(self._client, header.head)).fixations:
            raise OculoError(
                f"Head {header.head!r} has no gaze on record. Check the name with `oculo status`, and let it "
                "look around first, with `oculo look` or `oculo follow`."
            )
        blobs = {"gaze": msgpack.packb(gaze.model_dump())}
        self._admit(command, header, blobs, name=f"Gaze of {header.head}", source="robot")
        return self.start(command, header)

    def list(self, command: messages.ListJobs, header: Header) -> JobList:
        (records, unreadable), workers = self._jobs.scan(), self._count_workers()
        jobs = [self._shown(r, workers) for r in records if header.owner in (None, r.owner) and not r.preview]
        unknown = partial(
            Job, name="Unreadable", head=header.head, source="files", state="failed", submitted_s=0
        )
        jobs += [unknown(id=job, error=why) for job, why in unreadable.items() if not header.owner]
        return JobList(jobs=jobs, workers=workers)

    def get(self, command: messages.AboutJob, header: Header) -> Job:
        return self._shown(self._record(command.job, header), self._count_workers())

    def download(self, command: messages.Download, header: Header) -> Chunk:
        record = self._record(command.job, header)
        if record.state != "done" or command.index * CHUNK_BYTES >= record.result_bytes:
            raise OculoError(f"Job {record.id} is {record.state}: no chunk {command.index}.", Code.INVALID)
        return Chunk(data=self._results.read(record.id, command.index, command.offset, command.size))

    def cancel(self, command: messages.CancelJob, header: Header) -> Job:
        unfinished = set(get_args(State)) - set(ENDED)
        self._jobs.change(self._record(command.job, header).id, unfinished, state="cancelled", stored_bytes=0)
        return self.get(command, header)

    def delete(self, command: messages.DeleteJob, header: Header) -> None:
        if header.owner:  # An operator can also delete a record that can't be read.
            self._record(command.job, header)
        if not self._delete(command.job):
            raise _unknown(command.job)

    def tend(self) -> None:
        """Drops what has expired, brings the metrics up to date, and moves results to the disk."""
        now_s, records = self._jobs.now_s(), self._jobs.scan()[0]
        expired = retention.expired(records, now_s, self._keep_results_s)
        for job in expired:
            self._delete(job)
        records = [record for record in records if record.id not in expired]
        self._report([record for record in records if not record.preview], now_s)
        for record in records:
            if record.state == "done" and record.stored_bytes:
                self._results.take(record.id)

    def _delete(self, job: str) -> bool:
        existed = self._jobs.delete(job)
        self._results.discard(job)
        return existed

    def _report(self, records: Sequence[JobRecord], now_s: float) -> None:
        for state in get_args(State):
            JOBS.labels(state).set(sum(record.state == state for record in records))
        STORED.set(sum(record.stored_bytes for record in records))
        PENDING.set(sum(r.networks - self._jobs.trained(r.id) for r in records if r.state == "training"))
        waiting_s = [r.changed_s for r in records if r.step]
        STALLED.set(max(now_s - max(min(waiting_s, default=now_s), self._jobs.progressed_s()), 0))
        newest = {(r.head, r.source): r for r in reversed(records) if r.state == "done"}
        for (labels, record), (name, gauge) in itertools.product(newest.items(), ERRORS.items()):
            gauge.labels(*labels).set(math.nan if (error := getattr(record, name)) is None else error)

    def _admit(self, command: messages.NewJob, header: Header, blobs: dict[str, bytes], **about: Any) -> None:
        if self._jobs.find(command.job):
            return
        blobs["options"] = command.options.model_dump_json(exclude_unset=True).encode()
        size, now_s = about.get("upload_bytes", 0) + sum(map(len, blobs.values())), self._jobs.now_s()
        retention.make_room(self._jobs, command.job, size, room := self._jobs.room_bytes())
        about |= {"id": command.job, "head": header.head, "owner": header.owner, "state": "uploading"}
        about |= {"options": _flat(command.options.model_dump(exclude_defaults=True)), "room_bytes": room}
        self._jobs.add(JobRecord(**about, stored_bytes=size, submitted_s=now_s, changed_s=now_s), blobs)

    def _record(self, job: str, header: Header) -> JobRecord:
        """A caller who has an `owner` sees only their own jobs."""
        if not ((record := self._jobs.find(job)) and header.owner in (None, record.owner)):
            raise _unknown(job)
        return record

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
    handlers: dict[Any, Callable[[Any, Header], Message | None]] = {
        messages.CreateJob: queue.create,
        messages.CreatePreview: queue.create,
        messages.Upload: queue.upload,
        messages.StartJob: queue.start,
        messages.AnalyzeHead: queue.analyze_head,
        messages.ListJobs: queue.list,
        messages.GetJob: queue.get,
        messages.Download: queue.download,
        messages.CancelJob: queue.cancel,
        messages.DeleteJob: queue.delete,
    }

    def begin(command: Any, call: Invocation) -> Work:
        work = partial(store.reachable()(handlers[type(command)]), command, call.header)
        # An upload's pieces follow each other, and two new jobs must not be promised the same room.
        return (
            in_order.submit(work).result if isinstance(command, messages.Upload | messages.NewJob) else work
        )

    for kind in handlers:
        service.accept(kind, begin)
    service.run(store.reachable()(queue.tend))
