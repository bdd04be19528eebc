"""The jobs in Redis. Only finished results are kept elsewhere.

Any task may run twice, and any process may die between two commands. So each write is one transaction, which
happens only while the job is in the state that the writer expects: a late or repeated write changes nothing.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, cast

from redis import Redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from oculo import store
from oculo.bus import wire
from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.jobs import CHUNK_BYTES, ENDED, Job, State
from oculo.settings import Settings

FORMAT = 2
"""Format 1 had no owner."""

MAX_STORED_BYTES = 4 * 2**30
MAX_ERROR_CHARACTERS = 1000

Step = Literal["preparing", "training", "concluding"]
"""Each is named after the state that its job is in meanwhile."""


class JobRecord(Job):
    format: int = FORMAT
    changed_s: float
    owner: str | None = None
    """The public key of a submitter who sees only their own jobs. Operators see every job."""
    upload_bytes: int = 0
    stored_bytes: int = 0
    """What it holds in Redis, or will by the end of its present step."""
    room_bytes: int = MAX_STORED_BYTES
    """What all jobs together may hold. A worker's login can't ask Redis for its limit."""
    preview: bool = False

    @property
    def step(self) -> Step | None:
        """The one that it needs from a worker now."""
        if self.state in ("preparing", "training", "concluding"):
            return self.state
        return "preparing" if self.state == "queued" else None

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
"""The active jobs are those that need a worker, each with the time at which one last worked on it."""
_Write = Callable[[Any, JobRecord], object]


def _key(job: str, name: str = "record") -> str:
    return f"oculo:job:{job}:{name}"


def _working_keys(job: str) -> list[str]:
    names = "blobs", "uploaded", "outcomes", "running", "attempts", "turns", "adopted", "started_s"
    return [_key(job, name) for name in names]


class JobStore:
    """Redis's own errors pass through every method."""

    def __init__(self, client: Redis) -> None:
        self._redis: Any = client  # redis-py types each reply as perhaps awaitable

    def now_s(self) -> float:
        """Redis's clock, so that no two machines' clocks are compared."""
        seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)

    def room_bytes(self) -> int:
        """Leaves half of Redis's memory to the maps."""
        return int(min(MAX_STORED_BYTES, self._redis.info("memory").get("maxmemory", 0) / 2 or math.inf))

    def add(self, record: JobRecord, blobs: Mapping[str, bytes]) -> None:
        with self._redis.pipeline() as pipe:
            _save(pipe.sadd(_ALL, record.id), record, blobs)
            pipe.execute()

    def find(self, job: str) -> JobRecord | None:
        packed = self._redis.get(_key(job))
        return None if packed is None else JobRecord.from_bytes(job, packed)

    def scan(self) -> tuple[list[JobRecord], dict[str, str]]:
        """The records, newest first, and why each of the other jobs can't be read."""
        jobs, records, unreadable = [job.decode() for job in self._redis.smembers(_ALL)], [], {}
        for job, packed in zip(jobs, self._redis.mget([_key(job) for job in jobs]), strict=True):
            try:
                if packed is not None:
                    records.append(JobRecord.from_bytes(job, packed))
            except OculoError as error:
                unreadable[job] = str(error)
        return sorted(records, key=lambda record: -record.submitted_s), unreadable

    def active(self, before_s: float = math.inf) -> Iterator[JobRecord]:
        """The readable jobs that need a worker, and that none has worked on since `before_s`."""
        for job, worked_s in self._redis.zscan_iter(_ACTIVE):
            with suppress(OculoError):
                if worked_s < before_s and (record := self.find(job.decode())):
                    yield record

    def adopt_orphans(self, silence_s: int) -> Iterator[JobRecord]:
        """Jobs that nobody has worked on for so long, ready for a new first task. Each goes to one caller."""
        for record in self.active(self.now_s() - silence_s):
            if self._redis.set(_key(record.id, "adopted"), 1, nx=True, ex=silence_s):
                self._redis.unlink(_key(record.id, "turns"))
                yield record

    def change(
        self, job: str, when: Collection[State], blobs: Mapping[str, bytes] | None = None, **fields: Any
    ) -> JobRecord | None:
        """Sets the record's fields, stores the blobs and returns the record, if its state is among `when`.

        A job sheds its upload once it is prepared, and all but its result once it has ended.
        """
        now_s = self.now_s()

        def write(pipe: Any, record: JobRecord) -> None:
            if fields.get("state") in ("training", *ENDED):
                pipe.unlink(*_working_keys(job))
            stamp = {} if record.ended else {"changed_s": now_s}
            _save(pipe, record.model_copy(update=fields | stamp), blobs or {})

        return self.find(job) if self._transact(job, when, write) else None

    def fail(self, job: str, when: Collection[State], error: str) -> None:
        self.change(job, when, state="failed", error=error[:MAX_ERROR_CHARACTERS], stored_bytes=0)

    def shed(self, job: str) -> None:
        """Frees what a job holds. Like `delete`, it is no transaction: a full Redis refuses those."""
        self._redis.unlink(*_working_keys(job))

    def delete(self, job: str) -> bool:
        """Returns whether there was such a job."""
        pipe = self._redis.pipeline(transaction=False)
        return any(pipe.unlink(_key(job), *_working_keys(job)).zrem(_ACTIVE, job).srem(_ALL, job).execute())

    def extend_upload(self, job: str, index: int, offset: int, data: bytes) -> bool:
        """Keeps whatever of `data` is new to that chunk. Calls for one job must not overlap."""
        if offset > (kept := int(self._redis.hget(_key(job, "uploaded"), index) or 0)):
            raise OculoError(f"Chunk {index} is missing its bytes from {kept:,} on.", Code.INVALID)
        new, now_s = data[kept - offset :], self.now_s()

        def write(pipe: Any, record: JobRecord) -> None:
            _save(pipe, record.model_copy(update={"changed_s": now_s}), {})
            pipe.hincrby(_key(job, "uploaded"), index, len(new))
            if new:
                pipe.hset(_key(job, "blobs"), f"upload/{index}:{kept}", new)

        return bool(self._transact(job, ["uploading"], write))

    def uploaded_bytes(self, job: str) -> int:
        return sum(map(int, self._redis.hvals(_key(job, "uploaded"))))

    def upload(self, job: str) -> Iterator[bytes]:
        """The pieces of the upload, in order."""
        position = 0
        while piece := self.chunk(job, f"upload/{position // CHUNK_BYTES}", position % CHUNK_BYTES):
            position += len(piece)
            yield piece

    def chunk(self, job: str, name: str, index: int) -> bytes:
        return cast("bytes", self._redis.hget(_key(job, "blobs"), f"{name}:{index}") or b"")

    def blob(self, job: str, name: str) -> bytes:
        """Raises OculoError if it is gone, as when the job has been cancelled."""
        chunks = (self.chunk(job, name, index) for index in itertools.count())
        if not (whole := b"".join(itertools.takewhile(bool, chunks))):
            raise OculoError(f"Part of the job ({name}) is missing from Redis. Submit it again.")
        return whole

    def begin_turn(self, job: str, network: int) -> bool:
        """False if the turn that starts with this network has been begun before."""
        return any(self._transact(job, ["training"], lambda pipe, _: pipe.sadd(_key(job, "turns"), network)))

    def count_attempt(self, job: str, step: Step, task: str, add: int) -> int:
        """Returns the task's attempts so far, or 0 if the job has left this step."""
        key, name = _key(job, "attempts"), f"{step} {task}"
        return sum(self._transact(job, [step], lambda pipe, _: pipe.hincrby(key, name, add)))

    def note_progress(self, job: str, networks: Sequence[int], share: float) -> bool:
        """Notes that work goes on, and how far these networks are. False if the job has ended."""
        now_s = self.now_s()

        def write(pipe: Any, record: JobRecord) -> None:
            pipe.set(_PROGRESSED, now_s).zadd(_ACTIVE, {job: now_s})
            if networks:
                pipe.hset(_key(job, "running"), mapping=dict.fromkeys(networks, share))

        return bool(self._transact(job, ["preparing", "training", "concluding"], write))

    def progressed_s(self, job: str | None = None) -> float:
        """When a worker last worked on this job, or on any."""
        return float((self._redis.zscore(_ACTIVE, job) if job else self._redis.get(_PROGRESSED)) or 0)

    def add_outcome(self, job: str, network: int, outcome: bytes) -> None:
        def write(pipe: Any, record: JobRecord) -> None:
            pipe.hset(_key(job, "outcomes"), network, outcome).hdel(_key(job, "running"), network)

        self._transact(job, ["training"], write)

    def untrained(self, job: str, networks: Iterable[int], most: int | None = None) -> list[int]:
        found = (network for network in networks if not self._redis.hexists(_key(job, "outcomes"), network))
        return list(itertools.islice(found, most))

    def trained(self, job: str) -> int:
        return int(self._redis.hlen(_key(job, "outcomes")))

    def outcomes(self, job: str) -> Iterator[tuple[int, bytes]]:
        return ((int(network), outcome) for network, outcome in self._redis.hscan_iter(_key(job, "outcomes")))

    def status(self, record: JobRecord) -> Job:
        """The job as clients see it, with its progress."""
        fields = record.model_dump() | {"ended_s": record.changed_s if record.ended else None}
        if record.state in ("concluding", "done"):
            fields |= {"networks_done": record.networks, "progress": 1.0}
        elif record.state == "training":
            done = self.trained(record.id)
            shares = self._redis.hgetall(_key(record.id, "running"))
            running = self.untrained(record.id, map(int, shares))
            progress = (done + sum(float(shares[b"%d" % network]) for network in running)) / record.networks
            left_s = (self.now_s() - record.changed_s) * (1 - progress) / progress if progress else None
            fields |= {"networks_done": done, "progress": progress, "left_s": left_s}
        return Job.model_validate(fields)

    def _transact(self, job: str, when: Collection[State], write: _Write) -> list[Any]:
        """The replies to what `write` did; none if the job's state is not among `when`."""

        def attempt(pipe: Any) -> None:
            packed = pipe.get(_key(job))
            if packed and (record := JobRecord.from_bytes(job, packed)).state in when:
                pipe.multi()
                write(pipe, record)

        return list(self._redis.transaction(attempt, _key(job)))


def patient_client(settings: Settings) -> Redis:
    """One that waits for as long as Redis is away, so that an outage wastes no work."""
    client = store.connect(settings)
    client.set_retry(Retry(ConstantBackoff(0.25), -1))
    return client


def _save(pipe: Any, record: JobRecord, blobs: Mapping[str, bytes]) -> None:
    pipe.set(_key(record.id), wire.pack(record))
    if record.ended:
        pipe.zrem(_ACTIVE, record.id)
    elif record.step:
        pipe.zadd(_ACTIVE, {record.id: record.changed_s})
    for name, blob in blobs.items():
        for index, start in enumerate(range(0, len(blob), CHUNK_BYTES)):
            chunk = memoryview(blob)[start : start + CHUNK_BYTES]
            pipe.hset(_key(record.id, "blobs"), f"{name}:{index}", chunk)
