"""Dramatiq's broker, as the service and the workers use it."""

from dramatiq import Consumer, Message
from dramatiq.brokers.redis import RedisBroker
from dramatiq.middleware import Retries
from redis import Redis

from oculo_analysis.jobs.store import JobRecord

STEPS, PREVIEWS = "steps", "previews"
SILENCE_S = 8
"""A worker that is silent for this long is taken for dead, and its tasks go to the others."""
_STEP_POLL_MS, _PREVIEW_POLL_MS = 20, 500


class TaskBroker(RedisBroker):
    def __init__(self, client: Redis, slots: int = 1) -> None:
        self._slots = slots
        super().__init__(  # type: ignore[no-untyped-call]
            client=client,
            middleware=[Retries(min_backoff=100)],
            namespace="oculo:tasks",
            heartbeat_timeout=SILENCE_S * 1000,
            maintenance_chance=1_000_000,  # In a million: every call looks for dead workers.
        )

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> Consumer:
        """A worker takes only what it can start. By default it would hold tasks while another stood idle."""
        limits = {STEPS: (self._slots, _STEP_POLL_MS), PREVIEWS: (1, _PREVIEW_POLL_MS)}
        return super().consume(queue_name, *limits.get(queue_name, (prefetch, timeout)))

    def send(self, record: JobRecord, *arguments: int) -> None:
        """Queues a task for the step that the job is at, if it is at one."""
        if record.step:
            queue = PREVIEWS if record.preview else STEPS
            self.enqueue(Message(queue, record.step, (record.id, *arguments), kwargs={}, options={}))
