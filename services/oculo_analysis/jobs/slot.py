"""One of a worker's slots: takes a task, and sees it through in a process of its own."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from prometheus_client import Counter, Gauge
from redis.backoff import NoBackoff
from redis.retry import Retry

from oculo.errors import OculoError
from oculo.settings import Settings
from oculo.storage import store
from oculo_analysis.jobs.ledger import Ledger, patient_ledger
from oculo_analysis.jobs.runner import CrashError, Order, Report, Runner
from oculo_analysis.jobs.tasks import FAILURES, Tasks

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
        self._runner, self._ledger = Runner(settings, scratch), patient_ledger(settings)
        self._batch = 1 if settings.device == "cpu" else GPU_BATCH
        self._client = store.connect(settings)
        self._client.set_retry(Retry(NoBackoff(), 0))  # `Tasks` must hear of every lost reply
        self._tasks = Tasks(self._client)

    def run(self) -> None:
        complaint, worked_s = None, time.monotonic()
        while not self._stopping.is_set():
            try:
                if self._take_turn():
                    worked_s = time.monotonic()
                else:
                    self._stopping.wait(self._poll_s)
                if time.monotonic() - worked_s > LINGER_S:
                    self._runner.stop()
                complaint = None
            except Exception as error:
                if str(error) != complaint:
                    expected = isinstance(error, (*FAILURES, OculoError))
                    log.warning("Cannot work: %s", error, exc_info=not expected)
                complaint, self._tasks = str(error), Tasks(self._client)
                self._runner.stop()
                self._stopping.wait(CHECK_S)
        self._runner.stop()

    def _take_turn(self) -> bool:
        """Does a task if there is one, or what is left of it: an earlier holder may have done some or all."""
        for job in Ledger(self._client).active():
            if tasks := self._tasks.take(job, self._batch):
                with BUSY.track_inprogress():
                    if None in tasks:
                        self._prepare(job)
                    if parts := sorted({task for task in tasks if task is not None}):
                        self._train(job, parts)
                if self._stopping.is_set():
                    self._tasks.give_back()
                else:
                    self._tasks.finish()
                return True
        return False

    def _prepare(self, job: str) -> None:
        self._ledger.change(job, ["queued"], state="preparing")
        self._see_through(Order(job=job, step="preparing"))
        if (record := self._ledger.find(job)) and record.state == "training":
            self._tasks.add(job, self._ledger.untrained(job, range(record.networks)))

    def _train(self, job: str, parts: Sequence[int]) -> None:
        if untrained := self._ledger.untrained(job, parts):
            self._see_through(Order(job=job, step="training", parts=untrained))
        # Whoever trains the last network concludes within the same task, which so covers a death meanwhile.
        if (record := self._ledger.find(job)) and self._ledger.trained(job) == record.networks:
            self._ledger.change(job, ["training"], state="concluding", concluder=parts[0])
            if (record := self._ledger.find(job)) and record.concluder in parts:
                self._see_through(Order(job=job, step="concluding"))

    def _see_through(self, order: Order) -> None:
        """Runs a step until it is finished or unwanted. Attempts are counted first: it may kill us all."""
        names = [str(part) for part in order.parts] or [order.step]
        while not self._stopping.is_set():
            attempt = self._ledger.count_attempt(order.job, [order.step], names)
            if attempt > MAX_ATTEMPTS:
                self._ledger.fail(
                    order.job,
                    [order.step],
                    f"Its worker died {MAX_ATTEMPTS} times while {order.step} it, most often for lack of "
                    "memory. Give the workers more memory or fewer slots (OCULO_WORKERS), or see their log.",
                )
            if not 0 < attempt <= MAX_ATTEMPTS:
                return
            try:
                if not self._watch(order):
                    self._runner.stop()
                self._ledger.count_attempt(order.job, [order.step], names, add=-1)
                return
            except CrashError:
                CRASHES.inc()
                log.warning("The process died while %s job %s", order.step, order.job)

    def _watch(self, order: Order) -> bool:
        """Returns True when the step finishes, or False if the worker stops or the job ends first."""
        self._runner.start(order)
        self._ledger.note_progress(order.job, order.parts, 0)
        latest, checked_s = Report(), 0.0
        while not self._stopping.is_set():
            if report := self._runner.report(CHECK_S):
                if report.finished:
                    NETWORKS.inc(len(order.parts) if latest.share == 1 else 0)
                    return True
                UPDATES.inc(report.updates - latest.updates)
                latest = report
            if time.monotonic() - checked_s >= CHECK_S:
                checked_s = time.monotonic()
                self._tasks.keep()
                if report:
                    self._ledger.note_progress(order.job, order.parts, report.share)
                if not (record := self._ledger.find(order.job)) or record.ended:
                    # The step may have ended the job itself, and be about to say so.
                    return bool((last := self._runner.report(CHECK_S)) and last.finished)
        return False
