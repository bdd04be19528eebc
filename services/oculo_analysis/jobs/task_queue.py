"""Who does what next: a Dramatiq queue for each job, which hands a silent worker's tasks to another."""

import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import dramatiq
import msgpack
from dramatiq.brokers.redis import MAINTENANCE_SCALE, RedisBroker
from redis import Redis, RedisError

SILENCE_S = 8
"""A worker that has not called `keep` for this long is taken for dead."""
_NAMESPACE = "oculo:tasks"

FAILURES = RedisError, dramatiq.BrokerConnectionError


class _Msgpack(dramatiq.Encoder):
    def encode(self, data: dict[str, Any]) -> bytes:
        return bytes(msgpack.packb(data))

    def decode(self, data: bytes) -> dict[str, Any]:
        return dict(msgpack.unpackb(data))


dramatiq.set_encoder(_Msgpack())


TaskNumber = int | None
"""The number of a network to train, or None to prepare the job."""


class TaskQueue:
    """One thread's place at the queues. It takes tasks only when it is free, so none waits behind another.

    Methods raise one of `FAILURES`. After that, drop this object for a new one: Redis may have given it a
    task whose reply was lost, and that task is given out again only when this object has fallen silent.
    """

    def __init__(self, client: Redis) -> None:
        self._client = client
        self._broker: Any = RedisBroker(  # type: ignore[no-untyped-call]
            client=client,
            middleware=[],
            namespace=_NAMESPACE,
            heartbeat_timeout=SILENCE_S * 1000,
            maintenance_chance=MAINTENANCE_SCALE,  # look for dead workers on every call
        )
        self._consumer: Any = None
        self._held: list[dramatiq.MessageProxy] = []

    def add(self, job: str, tasks: Iterable[TaskNumber]) -> None:
        for task in tasks:
            self._broker.enqueue(dramatiq.Message(f"job-{job}", "advance", (task,), kwargs={}, options={}))

    def take(self, job: str, most: int) -> list[TaskNumber]:
        """Up to `most` of the job's waiting tasks. Never waits."""
        self._consumer = self._broker.consume(f"job-{job}", prefetch=most, timeout=0)
        self._held = list(itertools.islice(itertools.takewhile(bool, self._consumer), most))
        return [message.args[0] for message in self._held]

    def keep(self) -> None:
        """Says that the tasks taken are still in hand. Never fails."""
        with suppress(*FAILURES):
            self._broker.do_qsize(self._consumer.queue_name)  # Dramatiq counts any call as a heartbeat

    def finish(self) -> None:
        for message in self._held:
            self._consumer.ack(message)

    def give_back(self) -> None:
        self._consumer.requeue(self._held)

    def sweep(self, is_wanted: Callable[[str], bool]) -> None:
        """Drops the queues of jobs that are not wanted. Dramatiq's own `flush` misses what workers held."""
        for key in self._client.scan_iter(f"{_NAMESPACE}:*job-*", count=1000):
            if not is_wanted(key.decode().rpartition("job-")[2].partition(".")[0]):
                self._client.unlink(key)
