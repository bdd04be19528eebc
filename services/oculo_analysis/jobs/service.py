"""The `analysis` service: takes jobs and hands out results over the bus."""

import copy
import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, Self, get_args

import msgpack
from prometheus_client import Gauge

from oculo import store
from oculo.bus.service import Invocation, Service, Work
from oculo.errors import Code, OculoError
from oculo.messages import jobs as messages
from oculo.messages.base import Message
from oculo.messages.jobs import CHUNK_BYTES, ENDED, Chunk, Job, JobList, State
from oculo.settings import Settings
from oculo_analysis.jobs import retention
from oculo_analysis.jobs.result_folder import ResultFolder
from oculo_analysis.jobs.store import JobRecord, JobStore
from oculo_analysis.jobs.task_queue import TaskQueue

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

    def __init__(self, settings: Settings) -> None:
        self._client = client = store.connect(settings)
        self._jobs, self._tasks = JobStore(client), TaskQueue(client)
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
        record = self._record(command.job)
        if len(command.data) != min(CHUNK_BYTES, record.upload_bytes - command.index * CHUNK_BYTES):
            raise OculoError(
                f"Chunk {command.index}, of {len(command.data):,} bytes, does not fit an upload of "
                f"{record.upload_bytes:,} bytes in chunks of {CHUNK_BYTES:,}.",
                Code.INVALID,
            )
        if not self._jobs.add_chunk(record.id, command.index, command.data):
            raise OculoError(f"Job {record.id} is {record.state}, and takes no more data.", Code.INVALID)

    def start(self, command: messages.StartJob | messages.AnalyzeHead, head: str) -> Job:
        record = self._record(command.job)
        if record.state == "uploading":
            if not self._jobs.has_upload(record.id, math.ceil(record.upload_bytes / CHUNK_BYTES)):
                raise OculoError(
                    f"Part of job {record.id}'s upload is missing. Send every chunk.", Code.INVALID
                )
            # In this order, a crash between the two leaves no queued job without a task.
            self._tasks.add(record.id, [None])
            self._jobs.change(record.id, ["uploading"], state="queued")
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
        records, unreadable = self._jobs.scan()
        jobs = [self._jobs.status(record) for record in records if self._sees(record)]
        jobs += [
            Job(
                id=job, name="Unreadable", head=head, source="files", state="failed", submitted_s=0, error=why
            )
            for job, why in unreadable.items()
            if self._owner is None
        ]
        return JobList(jobs=jobs)

    def get(self, command: messages.GetJob, head: str) -> Job:
        return self._status(command.job)

    def download(self, command: messages.Download, head: str) -> Chunk:
        record = self._record(command.job)
        if record.state != "done" or command.index * CHUNK_BYTES >= record.result_bytes:
            raise OculoError(
                f"Job {record.id} is {record.state}, with no chunk {command.index}.", Code.INVALID
            )
        return Chunk(data=self._results.chunk(record.id, command.index))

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
        now_s, (records, unreadable) = self._jobs.now_s(), self._jobs.scan()
        expired = retention.expired(records, now_s, self._keep_results_s)
        for job in expired:
            self._delete(job)
        self._tasks.sweep(lambda job: job in unreadable or bool((r := self._jobs.find(job)) and not r.ended))
        self._report(records := [record for record in records if record.id not in expired], now_s)
        for record in records:
            if record.state == "done" and record.stored_bytes:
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
        waiting_s = [r.changed_s for r in records if not r.ended and r.state != "uploading"]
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
            retention.make_room(self._jobs, command.job, size)
            now_s = self._jobs.now_s()
            about = {"id": command.job, "name": name, "head": head, "source": source, "state": "uploading"}
            sizes = {"upload_bytes": upload_bytes, "stored_bytes": size}
            stamps = {"owner": self._owner, "submitted_s": now_s, "changed_s": now_s}
            self._jobs.add(JobRecord.model_validate(about | sizes | stamps), blobs)

    def _sees(self, record: JobRecord) -> bool:
        return self._owner in (None, record.owner)

    def _record(self, job: str) -> JobRecord:
        if not ((record := self._jobs.find(job)) and self._sees(record)):
            raise _unknown(job)
        return record

    def _status(self, job: str) -> Job:
        return self._jobs.status(self._record(job))


def _unknown(job: str) -> OculoError:
    return OculoError(f"There is no job {job}. `oculo jobs list` shows the ids.", Code.NOT_FOUND)


def serve(settings: Settings) -> None:
    queue, service = JobService(settings), Service("analysis", settings, every_head=True)
    handlers: dict[Any, Callable[[JobService, Any, str], Message | None]] = {
        messages.CreateJob: JobService.create,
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
        return partial(handler, queue.seen_by(call.header.owner), command, call.header.head)

    for kind in handlers:
        service.accept(kind, begin)
    service.run(store.reachable()(queue.tend))
