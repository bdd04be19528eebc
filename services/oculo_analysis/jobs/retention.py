"""How much the queue holds, and for how long."""

from collections.abc import Sequence

from oculo.errors import Code, OculoError
from oculo_analysis.jobs.store import JobRecord, JobStore

MAX_JOBS = 5000
"""Not counting those that failed or were cancelled."""
UNSUCCESSFUL = "failed", "cancelled"
UNSUCCESSFUL_KEPT, KEEP_UNSUCCESSFUL_S = 500, 30 * 86_400
KEEP_UPLOADING_S = 3600
"""After this long without a chunk, an upload counts as abandoned. So does a preview of this age."""
GIVES_WAY_S = 60
"""The same, when another job needs its room."""


def expired(records: Sequence[JobRecord], now_s: float, keep_results_s: float) -> set[str]:
    """`records` are newest first."""
    keep_s = {"uploading": KEEP_UPLOADING_S, "done": keep_results_s}
    keep_s |= dict.fromkeys(UNSUCCESSFUL, KEEP_UNSUCCESSFUL_S)
    old = {r.id for r in records if r.state in keep_s and now_s - r.changed_s > keep_s[r.state]}
    old |= {r.id for r in records if r.preview and now_s - r.changed_s > KEEP_UPLOADING_S}
    return old.union([r.id for r in records if r.state in UNSUCCESSFUL][UNSUCCESSFUL_KEPT:])


def make_room(jobs: JobStore, job: str, size_bytes: int, room_bytes: int) -> None:
    """Refuses a job that does not fit. Only an abandoned upload gives way to it."""
    others = [r for r in jobs.scan()[0] if r.id != job and r.state not in UNSUCCESSFUL]
    now_s = jobs.now_s()
    silent = [r for r in others if r.state == "uploading" and now_s - r.changed_s > GIVES_WAY_S]
    while len(others) >= MAX_JOBS or sum(r.stored_bytes for r in others) + size_bytes > room_bytes:
        if not silent:
            raise OculoError(
                f"The queue is full: it holds {len(others):,} jobs of {MAX_JOBS:,} and "
                f"{sum(r.stored_bytes for r in others) >> 20:,} MiB of {room_bytes >> 20:,}, and this "
                f"job needs {size_bytes >> 20:,} MiB. Wait for jobs to finish, or remove some with "
                "`oculo jobs delete`. Jobs get at most half of Redis's memory (OCULO_REDIS_MEMORY_MB).",
                Code.FULL,
            )
        others.remove(oldest := silent.pop())
        jobs.fail(oldest.id, ["uploading"], "Its upload stopped, and its room was needed. Submit it again.")
