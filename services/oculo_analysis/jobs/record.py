"""What is kept about a job, and the limits on keeping it."""

from collections.abc import Sequence

import msgpack

from oculo.bus import wire
from oculo.errors import OculoError
from oculo.messages.jobs import Job

FORMAT = 1

MAX_JOBS = 1000
MAX_STORED_BYTES = 4 * 2**30
MAX_NETWORKS = 100_000
MAX_ERROR_CHARACTERS = 1000
KEEP_ENDED_S = 30 * 86_400
KEEP_UPLOADING_S = 3600
"""After this long without a chunk, an upload counts as abandoned."""


class Record(Job):
    format: int = FORMAT
    changed_s: float
    upload_bytes: int = 0
    stored_bytes: int = 0
    """What it holds in Redis, or will by the end of its present step."""
    concluder: int | None = None
    """The part whose task also writes the results."""

    def expired(self, now_s: float) -> bool:
        keep_s = KEEP_UPLOADING_S if self.state == "uploading" else KEEP_ENDED_S if self.ended else None
        return keep_s is not None and now_s - self.changed_s > keep_s

    @classmethod
    def from_bytes(cls, job: str, packed: bytes) -> "Record":
        if (found := msgpack.unpackb(packed)["format"]) > FORMAT:
            raise OculoError(
                f"Job {job} was saved in format {found}, and this Oculo reads up to {FORMAT}. Upgrade Oculo, "
                "or remove the job with `oculo jobs delete`.",
                "version",
            )
        return wire.unpack(cls, packed)


def check_room(others: Sequence[Record], size_bytes: int) -> None:
    """Refuses a job that does not fit. Nobody's results are dropped early to make room."""
    stored_bytes = sum(record.stored_bytes for record in others)
    if len(others) >= MAX_JOBS or stored_bytes + size_bytes > MAX_STORED_BYTES:
        raise OculoError(
            f"The queue is full: it holds {len(others):,} jobs of {MAX_JOBS:,} and {stored_bytes >> 20:,} "
            f"MiB of {MAX_STORED_BYTES >> 20:,}, and this job needs {size_bytes >> 20:,} MiB. Wait for jobs "
            "to finish, or remove some with `oculo jobs delete`.",
            "full",
        )
