"""The jobs in Redis. Only finished results are kept elsewhere.

Any task may run twice, and any process may die between two commands. So each write is one transaction, which
happens only while the job is in the state that the writer expects: a late or repeated write changes nothing.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, cast

from redis import Redis
from redis.backoff import ConstantBackoff
from redis.client import Pipeline
from redis.retry import Retry

from oculo import store
from oculo.bus import wire
from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.jobs import CHUNK_BYTES, ENDED, Job, State
from oculo.settings import Settings

FORMAT = 2
"""Format 1 had no owner."""

MAX_NETWORKS = 100_000
MAX_ERROR_CHARACTERS = 1000


class JobRecord(Job):
    format: int = FORMAT
    changed_s: float
    owner: str | None = None
    """The public key of a submitter who sees only their own jobs. Operators see every job."""
    upload_bytes: int = 0
    stored_bytes: int = 0
    """What it holds in Redis, or will by the end of its present step."""
    concluder: int | None = None
    """The network whose task also writes the results."""

    @classmethod
    def from_bytes(cls, job: str, packed: bytes) -> "JobRecord":
        try:
            if (found := wire.unpack(_Format, packed).format) <= FORMAT:
                return wire.unpack(cls, packed)
        except OculoError:
            raise OculoError(f"Job {job}'s record is damaged. Remove it with `oculo jobs delete`.") from None
        raise OculoError(
            f"Job {job} was saved in format {found}, and this Oculo reads up to {FORMAT}. Upgrade Oculo, "
            "or remove the job with `oculo jobs delete`.",
            Code.VERSION,
        )


class _Format(Message):
    format: int


_ALL, _ACTIVE, _PROGRESSED = "oculo:jobs:all", "oculo:jobs:active", "oculo:jobs:progressed_s"
_WORKING_KEYS = "blobs", "outcomes", "running", "attempts", "started_s"


def _key(job: str, name: str = "record") -> str:
    """Besides the record: blobs by name and chunk, and outcomes, running shares and attempts by network."""
    return f"oculo:job:{job}:{name}"


class JobStore:
    """Redis's own errors pass through every method."""

    def __init__(self, client: Redis) -> None:
        self._redis: Any = client  # redis-py types each reply as perhaps awaitable

    def now_s(self) -> float:
        """Redis's clock, so that no two machines' clocks are compared."""
        seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)

    def add(self, record: JobRecord, blobs: Mapping[str, bytes]) -> None:
        with self._redis.pipeline() as pipe:
            _save(pipe.sadd(_ALL, record.id), record, blobs)
            pipe.execute()

    def find(self, job: str) -> JobRecord | None:
        packed = self._redis.get(_key(job))
        return None if packed is None else JobRecord.from_bytes(job, packed)

    def records(self) -> list[JobRecord]:
        """Those that can be read, newest first."""
        return self.scan()[0]

    def scan(self) -> tuple[list[JobRecord], dict[str, str]]:
        """The records, and why each of the other jobs can't be read."""
        jobs, records, unreadable = [job.decode() for job in self._redis.smembers(_ALL)], [], {}
        for job, packed in zip(jobs, self._redis.mget([_key(job) for job in jobs]), strict=True):
            try:
                if packed is not None:
                    records.append(JobRecord.from_bytes(job, packed))
            except OculoError as error:
                unreadable[job] = str(error)
        return sorted(records, key=lambda record: -record.submitted_s), unreadable

    def active(self) -> Iterator[str]:
        """The readable jobs that need work, starting with the one that has gone longest without a turn."""
        for job in self._redis.zrange(_ACTIVE, 0, -1):
            try:
                record = self.find(job.decode())
            except OculoError:
                continue
            if record:
                yield record.id

    def change(
        self, job: str, when: Collection[State], blobs: Mapping[str, bytes] | None = None, **fields: Any
    ) -> bool:
        """Sets the record's fields and stores the blobs, if the job's state is among `when`.

        A job sheds its upload once it is prepared, and all but its result once it has ended.
        """
        now_s = self.now_s()

        def write(pipe: Pipeline, record: JobRecord) -> None:
            if fields.get("state") in ("training", *ENDED):
                pipe.unlink(*(_key(job, name) for name in _WORKING_KEYS))
            _save(pipe, record.model_copy(update=fields | {"changed_s": now_s}), blobs or {})

        return self._transact(job, when, write)

    def fail(self, job: str, when: Collection[State], error: str) -> None:
        self.change(job, when, state="failed", error=error[:MAX_ERROR_CHARACTERS], stored_bytes=0)

    def delete(self, job: str) -> bool:
        """Returns whether there was such a job."""
        with self._redis.pipeline() as pipe:
            pipe.unlink(_key(job), *(_key(job, name) for name in _WORKING_KEYS))
            return any(pipe.srem(_ALL, job).zrem(_ACTIVE, job).execute())

    def add_chunk(self, job: str, index: int, data: bytes) -> bool:
        return self.change(job, ["uploading"], {f"upload/{index}": data})

    def has_upload(self, job: str, chunks: int) -> bool:
        with self._redis.pipeline(transaction=False) as pipe:
            for index in range(chunks):
                pipe.hexists(_key(job, "blobs"), f"upload/{index}:0")
            return all(pipe.execute())

    def chunk(self, job: str, name: str, index: int) -> bytes | None:
        return cast("bytes | None", self._redis.hget(_key(job, "blobs"), f"{name}:{index}"))

    def blob(self, job: str, name: str) -> bytes:
        """Raises OculoError if it is gone, as when the job has been cancelled."""
        chunks = (self.chunk(job, name, index) for index in itertools.count())
        if not (whole := b"".join(filter(None, itertools.takewhile(bool, chunks)))):
            raise OculoError(f"Part of the job ({name}) is missing from Redis. Submit it again.")
        return whole

    def count_attempt(self, job: str, when: Collection[State], tasks: Sequence[str], add: int = 1) -> int:
        """Returns the most attempts that any of these tasks has had, or 0 if the job has moved on."""
        now_s = self.now_s()

        def write(pipe: Pipeline, record: JobRecord) -> None:
            pipe.zadd(_ACTIVE, {job: now_s})
            for task in tasks:
                pipe.hincrby(_key(job, "attempts"), task, add)

        if not self._transact(job, when, write):
            return 0
        return max(int(count or 0) for count in self._redis.hmget(_key(job, "attempts"), tasks))

    def note_progress(self, job: str, networks: Sequence[int], share: float) -> None:
        """Records that work is going on, and the share that is done of each of these networks."""
        now_s = self.now_s()

        def write(pipe: Pipeline, record: JobRecord) -> None:
            pipe.set(_PROGRESSED, now_s)
            if networks:
                pipe.set(_key(job, "started_s"), now_s, nx=True)
                pipe.hset(_key(job, "running"), mapping={str(network): share for network in networks})

        self._transact(job, ["preparing", "training", "concluding"], write)

    def progressed_s(self) -> float:
        return float(self._redis.get(_PROGRESSED) or 0)

    def add_outcome(self, job: str, network: int, outcome: bytes) -> None:
        def write(pipe: Pipeline, record: JobRecord) -> None:
            pipe.hset(_key(job, "outcomes"), str(network), outcome)
            pipe.hdel(_key(job, "running"), str(network))

        self._transact(job, ["training"], write)

    def untrained(self, job: str, networks: Sequence[int]) -> list[int]:
        with self._redis.pipeline(transaction=False) as pipe:
            for network in networks:
                pipe.hexists(_key(job, "outcomes"), network)
            return [network for network, trained in zip(networks, pipe.execute(), strict=True) if not trained]

    def trained(self, job: str) -> int:
        return int(self._redis.hlen(_key(job, "outcomes")))

    def outcomes(self, job: str) -> Iterator[tuple[int, bytes]]:
        return ((int(network), outcome) for network, outcome in self._redis.hscan_iter(_key(job, "outcomes")))

    def status(self, record: JobRecord) -> Job:
        """The job as clients see it, with its progress."""
        fields = record.model_dump()
        if record.state in ("concluding", "done"):
            fields |= {"networks_done": record.networks, "progress": 1.0}
        elif record.state == "training":
            done = self.trained(record.id)
            shares = self._redis.hgetall(_key(record.id, "running"))
            running = self.untrained(record.id, list(map(int, shares)))
            progress = (done + sum(float(shares[b"%d" % network]) for network in running)) / record.networks
            fields |= {"networks_done": done, "progress": progress}
            if progress and (started_s := self._redis.get(_key(record.id, "started_s"))):
                fields["left_s"] = (self.now_s() - float(started_s)) * (1 - progress) / progress
        return Job.model_validate(fields)

    def _transact(
        self, job: str, when: Collection[State], write: Callable[[Pipeline, JobRecord], object]
    ) -> bool:
        def attempt(pipe: Any) -> bool:
            packed = pipe.get(_key(job))
            if not packed or (record := JobRecord.from_bytes(job, packed)).state not in when:
                return False
            pipe.multi()
            write(pipe, record)
            return True

        return bool(self._redis.transaction(attempt, _key(job), value_from_callable=True))


def patient_store(settings: Settings) -> JobStore:
    """One that waits for as long as Redis is away, so that an outage wastes no work."""
    client = store.connect(settings)
    client.set_retry(Retry(ConstantBackoff(0.25), -1))
    return JobStore(client)


def _save(pipe: Any, record: JobRecord, blobs: Mapping[str, bytes]) -> None:
    pipe.set(_key(record.id), wire.pack(record))
    if record.ended:
        pipe.zrem(_ACTIVE, record.id)
    elif record.state != "uploading":
        pipe.zadd(_ACTIVE, {record.id: 0}, nx=True)
    for name, blob in blobs.items():
        for index, start in enumerate(range(0, len(blob), CHUNK_BYTES)):
            chunk = memoryview(blob)[start : start + CHUNK_BYTES]
            pipe.hset(_key(record.id, "blobs"), f"{name}:{index}", chunk)
