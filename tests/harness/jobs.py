"""A small simulated study, and a running queue."""

import itertools
import os
import secrets
import signal
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil

from oculo import settings
from oculo.bus.connection import Bus
from oculo.client.jobs import Jobs
from oculo.messages.jobs import CreateJob
from oculo.options.analysis import AnalysisOptions
from oculo.storage.key_file import KeyFile
from oculo_analysis.jobs.store import JobStore
from oculo_analysis.jobs.task_broker import STEPS, TaskBroker
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from tests.harness.broker import endpoint_of
from tests.harness.system import alive, oculo, system
from tests.harness.waiting import until

QUICK = AnalysisOptions.of(runs=2, epochs=3, hidden=16)
ENDLESS = AnalysisOptions.of(runs=50, epochs=10_000)
TABLES = "trials.csv", "participants.csv"


def write_study(folder, participants=2):
    """Returns a folder of gaze files, each named after its participant, and a folder of stimuli."""
    random = np.random.default_rng(0)
    gaze, stimuli = folder / "gaze", folder / "pictures"
    gaze.mkdir()
    (stimuli / "set ü").mkdir(parents=True)
    for name in "ab":
        cv2.imwrite(
            str(folder / "draft.png"), cv2.resize(random.integers(0, 256, (9, 12, 3), np.uint8), (160, 120))
        )
        (folder / "draft.png").rename(stimuli / "set ü" / f"{name}.png")
    for number in range(participants):
        rows = [
            f"{trial},{'ab'[trial % 2]}.png,{x:.1f},{y:.1f},{200 + x:.0f}"
            for trial in range(1, 5)
            for x, y in random.uniform(0, 119, (8, 2))
        ]
        (gaze / f"p{number}.csv").write_text("\n".join(["trial,stimulus,x,y,duration_ms", *rows]))
    return gaze, stimuli


def tables(folder):
    return [(folder / name).read_bytes() for name in TABLES]


def waiting_tasks(redis):
    """Takes every task that waits for a worker, retries included, and returns each one's step and job."""
    (broker := TaskBroker(redis, slots=100)).declare_queue(STEPS)
    consumers = [broker.consume(name, 100, 0) for name in (STEPS, *broker.get_declared_delay_queues())]
    return [(task.actor_name, task.args[0]) for each in consumers for task in itertools.takewhile(bool, each)]


def create(queue, upload_bytes=3):
    return queue.bus.call(CreateJob(job=secrets.token_hex(6), name="test", upload_bytes=upload_bytes)).id


def finished(queue, redis, result=b"tables"):
    """A job as a worker leaves it."""
    sizes = dict.fromkeys(["stored_bytes", "result_bytes"], len(result))
    JobStore(redis).change(job := create(queue), ["uploading"], {"result": result}, state="done", **sizes)
    return job


@dataclass
class Queue:
    home: Path
    bus: Bus
    jobs: Jobs

    def cli(self, *arguments, **options):
        return oculo(self.home, "jobs", *arguments, **options)

    def process(self, name):
        """A service's process, or with "store" the embedded Redis's."""
        if name != "store":
            return psutil.Process(until(lambda: alive(self.bus).get(name)))
        return next(child for child in psutil.Process().children() if child.cwd() == str(self.home / "store"))

    def redis_url(self):
        return self.process("analysis").environ()["OCULO_REDIS_URL"]

    def settings(self):
        return settings.load(home=self.home, redis_url=self.redis_url())

    def kill(self, name):
        os.kill(self.process(name).pid, signal.SIGKILL)

    def until_training(self, job):
        until(lambda: self.jobs.get(job.id).progress > 0, 120, "training to begin")


@contextmanager
def running_queue(home, services=("broker", "analysis", "worker"), **flags):
    """Restarts whatever dies, as `oculo up` does."""
    done = threading.Event()
    with system(home, services, **flags) as (bus, supervisor):

        def tend():
            while not done.wait(0.1):
                supervisor.tend()

        tending = threading.Thread(target=tend)
        tending.start()
        try:
            yield Queue(home, bus, Jobs(bus))
        finally:
            done.set()
            tending.join()


@contextmanager
def across(line, home):
    """Yields `oculo.connect`'s arguments for a laptop at the line's far end. The broker needs keys."""
    keys = Keyring(home).enrol(Grant(name=f"laptop-{secrets.token_hex(4)}", role="operator"))
    with line.to(endpoint_of(home).broker) as port:
        (key := home / f"{port}.json").write_text(KeyFile(broker=f"127.0.0.1:{port}", keys=keys).text)
        yield {"home": home, "key": key}
