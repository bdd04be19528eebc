"""A Dramatiq actor for each step. Each sees its task through in a process, and then queues the next step."""

import logging
from collections.abc import Sequence
from functools import partial
from queue import LifoQueue

import dramatiq
from prometheus_client import Counter, Gauge
from redis import Redis

from oculo.errors import OculoError
from oculo_analysis.jobs.step_process import MEMORY, CrashError, StepProcess, StepReport, StepRequest
from oculo_analysis.jobs.store import JobStore
from oculo_analysis.jobs.task_broker import PREVIEWS, STEPS, TaskBroker

MAX_ATTEMPTS = 3

BUSY = Gauge("oculo_worker_busy_slots", "Tasks that this worker is running.")
UPDATES = Counter("oculo_worker_updates", "Weight updates made.")
NETWORKS = Counter("oculo_worker_networks", "Networks trained.")
CRASHES = Counter("oculo_worker_crashes", "Times that a task's process died.")

log = logging.getLogger(__name__)


class Actors(dramatiq.Middleware):
    def __init__(self, client: Redis, processes: Sequence[StepProcess], slots: int, batch: int) -> None:
        self._jobs, self.broker, self._batch = JobStore(client), TaskBroker(client, slots), batch
        self._processes, self._stopping = processes, False
        self.free: LifoQueue[StepProcess] = LifoQueue()  # The last one used has its libraries loaded.
        for process in processes:
            self.free.put(process)
        declare = partial(dramatiq.actor, broker=self.broker, queue_name=STEPS, throws=OculoError)
        declare(self._prepare, actor_name="preparing")
        declare(self._train, actor_name="training")
        declare(self._conclude, actor_name="concluding")
        self.broker.declare_queue(PREVIEWS)
        self.broker.add_middleware(self)

    def before_worker_shutdown(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        """Has every task handed back. Dramatiq's own notification misses one that begins while it stops."""
        self._stopping = True
        for process in self._processes:
            process.kill()

    def _prepare(self, job: str) -> None:
        self._jobs.change(job, ["queued"], state="preparing")
        if self._run(StepRequest(job=job, step="preparing")) and (record := self._jobs.find(job)):
            self.broker.send(record)

    def _train(self, job: str, first: int = 0) -> None:
        """Takes the next networks, and sends the rest to the back of the queue. So jobs take turns."""
        if not (record := self._jobs.find(job)) or record.state != "training":
            return
        if networks := self._jobs.untrained(job, range(first, record.networks), self._batch):
            if networks[-1] + 1 < record.networks and self._jobs.begin_turn(job, networks[0]):
                self.broker.send(record, networks[-1] + 1)
            self._run(StepRequest(job=job, step="training", networks=networks))
        trained = self._jobs.trained(job) == record.networks
        if trained and (record := self._jobs.change(job, ["training"], state="concluding")):
            self.broker.send(record)

    def _conclude(self, job: str) -> None:
        self._run(StepRequest(job=job, step="concluding"))

    def _run(self, request: StepRequest) -> bool:
        """Returns whether the step ran to its end. Dramatiq counts no attempt whose worker died, so we do."""
        job, step = request.job, request.step
        count = partial(self._jobs.count_attempt, job, step, str(request.networks[:1]))
        give_up = partial(self._jobs.fail, job, [step])
        if (attempt := count(1)) > MAX_ATTEMPTS:
            give_up(f"Its worker died {MAX_ATTEMPTS} times while {step} it, most often for {MEMORY}")
        if not 0 < attempt <= MAX_ATTEMPTS:
            return False

        def carry_on(report: StepReport) -> bool:
            if self._stopping:
                raise CrashError
            UPDATES.inc(report.updates)
            NETWORKS.inc(len(request.networks) if report.finished and report.share == 1 else 0)
            return report.finished or self._jobs.note_progress(job, request.networks, report.share)

        process = self.free.get()
        try:
            with BUSY.track_inprogress():
                return carry_on(StepReport()) and process.run(request, carry_on)
        except CrashError as error:
            if self._stopping:
                count(-1)
            else:
                CRASHES.inc()
                log.warning("The process died while %s job %s. It %s", step, job, error)
                if attempt == MAX_ATTEMPTS:
                    give_up(f"Its process died {MAX_ATTEMPTS} times while {step} it. It {error}")
            raise dramatiq.Retry from None
        finally:
            self.free.put(process)
