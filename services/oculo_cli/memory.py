"""The memory caps of Redis and the workers."""

import logging
from contextlib import suppress

import psutil

from oculo.settings import Settings

MB = 2**20

log = logging.getLogger(__name__)


def redis_cap_mb(settings: Settings) -> int:
    return settings.redis_memory_mb or psutil.virtual_memory().total // MB // 2


def worker_cap_mb(settings: Settings) -> int:
    return settings.worker_memory_mb or psutil.virtual_memory().total // MB * 3 // 4


def enforce_worker_cap(pid: int, cap_mb: int) -> None:
    """Past the cap, kills the largest process that the worker has started. The worker deals with its task."""
    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(pid)
        sizes_mb = {process: _own_mb(process) for process in worker.children(recursive=True)}
        if sizes_mb and (total_mb := _own_mb(worker) + sum(sizes_mb.values())) > cap_mb:
            largest = max(sizes_mb, key=sizes_mb.__getitem__)
            log.error(
                "The worker uses %d MB, and its cap is %d MB, so its largest process (%d MB) is killed. "
                "Raise `worker_memory_mb`, or lower `workers`",
                total_mb,
                cap_mb,
                sizes_mb[largest],
            )
            largest.kill()


def _own_mb(process: psutil.Process) -> float:
    """Less the libraries that the processes share, where the system tells those."""
    memory = process.memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / MB
