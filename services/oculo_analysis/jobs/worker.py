"""The `worker` service: a slot for each core, or one for a GPU, and one more for previews."""

import itertools
import logging
import re
import shutil
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import dramatiq
import filelock
from prometheus_client import Gauge

from oculo import store
from oculo.bus.service import Service
from oculo.errors import OculoError
from oculo.settings import Settings
from oculo_analysis.cores import usable_cores
from oculo_analysis.jobs.actors import Actors
from oculo_analysis.jobs.step_process import StepProcess
from oculo_analysis.jobs.store import JobStore, patient_client
from oculo_analysis.jobs.task_broker import SILENCE_S, TaskBroker

GPU_BATCH = 128
"""How many networks a slot takes at once when it trains on a GPU."""
LINGER_S = 30.0
"""How long an idle worker keeps its processes, which take a second or two to start."""

SLOTS = Gauge("oculo_worker_slots", "Tasks that this worker can run at once.")

log = logging.getLogger(__name__)


class Worker(ExitStack):
    """Runs Dramatiq's worker only while there are jobs, since each of its polls writes to Redis's disk."""

    def __init__(self, settings: Settings, scratch: Path, slots: int) -> None:
        super().__init__()
        self._settings, self._slots, self._client = settings, slots, store.connect(settings)
        self._processes = [StepProcess(settings, scratch / str(index)) for index in range(slots + 1)]
        self._actors: Actors | None = None
        self._needed_s = self._full_s = time.monotonic()
        self._complaint = ""

    def tend(self) -> None:
        try:
            with store.reachable():
                self._tend(JobStore(self._client), time.monotonic())
            self._complaint = ""
        except OculoError as error:
            if str(error) != self._complaint:
                log.warning("Cannot work: %s", error)
            self._complaint, self._full_s = str(error), time.monotonic()

    def _tend(self, jobs: JobStore, now_s: float) -> None:
        if self._actors and self._actors.free.qsize() <= 1:  # Every slot is taken.
            self._needed_s = self._full_s = now_s
        elif next(jobs.active(), None):
            self._needed_s = now_s
            if not self._actors:
                self._actors, self._full_s = self._start(), now_s
            elif now_s - self._full_s > 1:
                # With a slot free the queue is empty. So a job that nobody works on has lost its task.
                for record in jobs.adopt_orphans(2 * SILENCE_S):
                    TaskBroker(self._client).send(record)
        elif self._actors and now_s - self._needed_s > LINGER_S:
            self.close()
            self._actors = None

    def _start(self) -> Actors:
        batch = 1 if self._settings.device == "cpu" else GPU_BATCH
        actors = Actors(patient_client(self._settings), self._processes, self._slots, batch)
        worker = dramatiq.Worker(actors.broker, worker_threads=len(self._processes))
        worker.start()
        for process in self._processes:
            self.callback(process.stop)
        self.callback(worker.stop, timeout=2000)  # A task may be waiting for a Redis that has gone.
        return actors


def serve(settings: Settings) -> None:
    cores = settings.workers or usable_cores()
    if settings.device != "cpu":
        from oculo_analysis.models.srn.training import choose_device

        settings = settings.model_copy(update={"device": choose_device(settings.device, GPU_BATCH, cores)})
    SLOTS.set(slots := cores if settings.device == "cpu" else 1)
    host = re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname()).strip("-")[:56] or "worker"
    (folder := settings.home / "workers").mkdir(mode=0o700, parents=True, exist_ok=True)
    # The lowest number that no running worker of this home has, so that a restarted one takes its old place.
    for number in itertools.count(1):
        with suppress(filelock.Timeout), filelock.FileLock(folder / f"{number}.lock", blocking=False):
            shutil.rmtree(scratch := folder / str(number), ignore_errors=True)
            with Worker(settings, scratch, slots) as worker:
                service = Service("worker", settings, every_head=True, instance=f"{host}-{number}")
                service.run(worker.tend, period_s=0.1)
            return
