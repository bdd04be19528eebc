"""Who does what next: Dramatiq's Redis queues, which hand a silent worker's tasks to another."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import dramatiq
import msgpack
from dramatiq.brokers.redis import MAINTENANCE_SCALE, RedisBroker
from redis import Redis, RedisError

SILENCE_S = 8
"""A worker that has not called `keep` for this long is taken for dead."""
_QUEUES = "prepare", "train"
"""In order of priority, so that a mistake in a new job is reported before older jobs have finished."""

FAILURES = RedisError, dramatiq.BrokerConnectionError


class _Msgpack(dramatiq.Encoder):
    def encode(self, data: dict[str, Any]) -> bytes:
        return bytes(msgpack.packb(data))

    def decode(self, data: bytes) -> dict[str, Any]:
        return dict(msgpack.unpackb(data))


dramatiq.set_encoder(_Msgpack())


class Task(NamedTuple):
    job: str
    part: int | None = None
    """The network to train; None to prepare the job."""


class Tasks:
    """One thread's place at the queues. It takes tasks only when it is free, so none waits behind another.

    Methods raise one of `FAILURES`. After that, drop this object for a new one: Redis may have given it a
    task whose reply was lost, and that task is given out again only when this object has fallen silent.
    """

    def __init__(self, client: Redis) -> None:
        self._broker: Any = RedisBroker(  # type: ignore[no-untyped-call]
            client=client,
            middleware=[],
            namespace="oculo:tasks",
            heartbeat_timeout=SILENCE_S * 1000,
            maintenance_chance=MAINTENANCE_SCALE,  # look for dead workers on every call
        )
        self._held: list[tuple[dramatiq.Consumer, dramatiq.MessageProxy]] = []

    def add(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            queue = "prepare" if task.part is None else "train"
            self._broker.enqueue(dramatiq.Message(queue, actor_name=queue, args=task, kwargs={}, options={}))

    def take(self, networks: int) -> list[Task]:
        """One job to prepare, or else up to this many networks to train, or else nothing. Never waits."""
        for queue, most in zip(_QUEUES, (1, networks), strict=True):
            consumer = self._broker.consume(queue, prefetch=most, timeout=0)
            while len(self._held) < most and (message := next(consumer)):
                self._held.append((consumer, message))
            if self._held:
                break
        return [Task(*message.args) for _, message in self._held]

    def keep(self) -> None:
        """Says that the tasks taken are still in hand. Never fails."""
        with suppress(*FAILURES):
            self._broker.do_qsize("train")  # Dramatiq counts any call as a heartbeat

    def finish(self) -> None:
        while self._held:
            consumer, message = self._held.pop()
            consumer.ack(message)

    def give_back(self) -> None:
        while self._held:
            consumer, message = self._held.pop()
            consumer.requeue([message])
