"""Times the OSIE study locally and through the queue, and one one-core worker against two.

    OCULO_TEST_DATA=... python -m benchmarks.job_queue [RUNS]

Each time is that of the commands a user types: `analyze`, or `jobs submit`, `wait` and `fetch`. The workers
start idle, with nothing loaded. With the default 10 runs this takes about seven minutes on two cores.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

from oculo.messages.broker import ListServices
from tests.harness.jobs import tables
from tests.harness.system import OCULO, oculo, system
from tests.harness.waiting import until

HOUR_S = 3600


def local(home, study):
    start_s = time.perf_counter()
    oculo(home, "analyze", *study, "--workers", 2, "--out", home / "out", timeout_s=HOUR_S)
    return time.perf_counter() - start_s


def queued(home, study, workers):
    with system(home, ["broker", "analysis"], workers=1) as (bus, supervisor):
        for _ in range(workers):
            supervisor.add("worker", [*OCULO, "serve", "worker"])
        until(lambda: sum(each.service == "worker" for each in bus.call(ListServices()).services) == workers)
        idle = {
            each.service: psutil.Process(each.pid).memory_info().rss
            for each in bus.call(ListServices()).services
        }
        start_s = time.perf_counter()
        job = oculo(home, "jobs", "submit", *study).stdout.strip()
        oculo(home, "jobs", "wait", job, timeout_s=HOUR_S)
        oculo(home, "jobs", "fetch", job, "--out", home / "out")
        return time.perf_counter() - start_s, idle


def main(runs=10):
    osie = Path(os.environ["OCULO_TEST_DATA"], "gaze/osie")
    study = osie / "fixations.csv", "--stimuli", osie / "stimuli", "--runs", runs
    with tempfile.TemporaryDirectory() as scratch:
        warm, here, one, two = (Path(scratch, name) for name in ("warm", "local", "one", "two"))
        local(warm, [*study, "--epochs", 1])  # compiles the kernel, if that is still to do
        local_s = local(here, study)
        two_s, idle = queued(two, study, workers=2)
        one_s, _ = queued(one, study, workers=1)
        assert tables(here / "out") == tables(one / "out") == tables(two / "out")
    print(f"Local, two cores:     {local_s:6.1f} s")
    print(f"Two one-core workers: {two_s:6.1f} s; the queue adds {two_s / local_s - 1:.1%}")
    print(f"One one-core worker:  {one_s:6.1f} s; two are {one_s / two_s:.2f} times as fast")
    print(
        f"Idle: the front holds {idle['analysis'] / 1e6:.0f} MB, and a worker {idle['worker'] / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
