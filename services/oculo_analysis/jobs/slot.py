"""One of a worker's slots: takes a task, and sees it through in a process of its own."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from prometheus_client import Counter, Gauge
from redis.backoff import NoBackoff
from redis.retry import Retry

from oculo import store
from oculo.errors import OculoError
from oculo.settings import Settings
from oculo_analysis.jobs.step_process import CrashError, StepProcess, StepReport, StepRequest
from oculo_analysis.jobs.store import JobStore, patient_store
from oculo_analysis.jobs.task_queue import FAILURES, TaskQueue

MAX_ATTEMPTS = 3
GPU_BATCH = 128
"""How many networks a slot takes at once when it trains on a GPU."""
CHECK_S = 0.5
"""How often a running step's progress is saved, and its job is checked for having been cancelled."""
LINGER_S = 30.0
"""How long an idle slot keeps its process, which takes a second or two to start."""

BUSY = Gauge("oculo_worker_busy_slots", "Tasks that this worker is running.")
UPDATES = Counter("oculo_worker_updates", "Weight updates made.")
NETWORKS = Counter("oculo_worker_networks", "Networks trained.")
CRASHES = Counter("oculo_worker_crashes", "Times that a task's process died.")

log = logging.getLogger(__name__)


class Slot:
    def __init__(self, settings: Settings, scratch: Path, poll_s: float, stopping: threading.Event) -> None:
        self._poll_s, self._stopping = poll_s, stopping
        self._process, self._jobs = StepProcess(settings, scratch), patient_store(settings)
        self._batch = 1 if settings.device == "cpu" else GPU_BATCH
        self._client = store.connect(settings)
        self._client.set_retry(Retry(NoBackoff(), 0))  # `TaskQueue` must hear of every lost reply
        self._tasks = TaskQueue(self._client)

    def run(self) -> None:
        complaint, worked_s = None, time.monotonic()
        while not self._stopping.is_set():
            try:
                if self._take_turn():
                    worked_s = time.monotonic()
                else:
                    self._stopping.wait(self._poll_s)
                if time.monotonic() - worked_s > LINGER_S:
                    self._process.stop()
                complaint = None
            except Exception as error:
                if str(error) != complaint:
                    expected = isinstance(error, (*FAILURES, OculoError))
                    log.warning("Cannot work: %s", error, exc_info=not expected)
                complaint, self._tasks = str(error), TaskQueue(self._client)
                self._process.stop()
                self._stopping.wait(CHECK_S)
        self._process.stop()

    def _take_turn(self) -> bool:
        """Does a task if there is one, or what is left of it: an earlier holder may have done some or all."""
        for job in JobStore(self._client).active():
            if tasks := self._tasks.take(job, self._batch):
                with BUSY.track_inprogress():
                    if None in tasks:
                        self._prepare(job)
                    if networks := sorted({task for task in tasks if task is not None}):
                        self._train(job, networks)
                if self._stopping.is_set():
                    self._tasks.give_back()
                else:
                    self._tasks.finish()
                return True
        return False

    def _prepare(self, job: str) -> None:
        self._jobs.change(job, ["queued"], state="preparing")
        self._run_step(StepRequest(job=job, step="preparing"))
        if (record := self._jobs.find(job)) and record.state == "training":
            self._tasks.add(job, self._jobs.untrained(job, range(record.networks)))

    def _train(self, job: str, networks: Sequence[int]) -> None:
        if untrained := self._jobs.untrained(job, networks):
            self._run_step(StepRequest(job=job, step="training", networks=untrained))
        # Whoever trains the last network concludes within the same task, which so covers a death meanwhile.
        if (record := self._jobs.find(job)) and self._jobs.trained(job) == record.networks:
            self._jobs.change(job, ["training"], state="concluding", concluder=networks[0])
            if (record := self._jobs.find(job)) and record.concluder in networks:
                self._run_step(StepRequest(job=job, step="concluding"))

    def _run_step(self, request: StepRequest) -> None:
        """Runs a step until it is finished or unwanted. Attempts are counted first: it may kill us all."""
        names = [str(network) for network in request.networks] or [request.step]
        while not self._stopping.is_set():
            attempt = self._jobs.count_attempt(request.job, [request.step], names)
            if attempt > MAX_ATTEMPTS:
                self._jobs.fail(
                    request.job,
                    [request.step],
                    f"Its worker died {MAX_ATTEMPTS} times while {request.step} it, most often for lack of "
                    "memory. Give the workers more memory or fewer slots (OCULO_WORKERS), or see their log.",
                )
            if not 0 < attempt <= MAX_ATTEMPTS:
                return
            try:
                if not self._watch(request):
                    self._process.stop()
                self._jobs.count_attempt(request.job, [request.step], names, add=-1)
                return
            except CrashError:
                CRASHES.inc()
                log.warning("The process died while %s job %s", request.step, request.job)

    def _watch(self, request: StepRequest) -> bool:
        """Returns True when the step finishes, or False if the worker stops or the job ends first."""
        self._process.start(request)
        self._jobs.note_progress(request.job, request.networks, 0)
        latest, checked_s = StepReport(), 0.0
        while not self._stopping.is_set():
            if report := self._process.report(CHECK_S):
                if report.finished:
                    NETWORKS.inc(len(request.networks) if latest.share == 1 else 0)
                    return True
                UPDATES.inc(report.updates - latest.updates)
                latest = report
            if time.monotonic() - checked_s >= CHECK_S:
                checked_s = time.monotonic()
                self._tasks.keep()
                if report:
                    self._jobs.note_progress(request.job, request.networks, report.share)
                if not (record := self._jobs.find(request.job)) or record.ended:
                    # The step may have ended the job itself, and be about to say so.
                    return bool((last := self._process.report(CHECK_S)) and last.finished)
        return False
