"""The `worker` service: a slot for each core, or one for a GPU."""

import re
import shutil
import socket
import threading
import time
from pathlib import Path

import filelock
from prometheus_client import Gauge

from oculo.bus.service import Service
from oculo.settings import Settings
from oculo_analysis.cores import usable_cores
from oculo_analysis.jobs.slot import GPU_BATCH, Slot

POLLS_PER_S = 20
"""Shared among a worker's idle slots, though each looks for work at least once a second."""
STOP_WITHIN_S = 3.0

SLOTS = Gauge("oculo_worker_slots", "Tasks that this worker can run at once.")


def serve(settings: Settings) -> None:
    cores = settings.workers or usable_cores()
    if settings.device != "cpu":
        from oculo_analysis.models.srn.training import choose_device

        settings = settings.model_copy(update={"device": choose_device(settings.device, GPU_BATCH, cores)})
    count = cores if settings.device == "cpu" else 1
    number, lock = _take_number(settings.home / "workers")
    scratch = settings.home / "workers" / str(number)
    shutil.rmtree(scratch, ignore_errors=True)

    stopping, poll_s = threading.Event(), min(count / POLLS_PER_S, 1)
    slots = [Slot(settings, scratch / str(index), poll_s, stopping) for index in range(count)]
    threads = [threading.Thread(target=slot.run, daemon=True) for slot in slots]
    SLOTS.set(count)
    for thread in threads:
        thread.start()
    host = re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname()).strip("-")[:56] or "worker"
    try:
        Service("worker", settings, every_head=True, instance=f"{host}-{number}").run()
    finally:
        stopping.set()
        deadline_s = time.monotonic() + STOP_WITHIN_S  # A slot may be waiting for a Redis that has gone.
        for thread in threads:
            thread.join(max(deadline_s - time.monotonic(), 0))
        lock.release()


def _take_number(folder: Path) -> tuple[int, filelock.BaseFileLock]:
    """The lowest that no running worker of this home has, so that a restarted one takes its old place."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    number = 1
    while True:
        lock = filelock.FileLock(folder / f"{number}.lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            number += 1
        else:
            return number, lock
