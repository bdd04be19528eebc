"""Processes die in the middle of jobs."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest

from oculo import settings, store
from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.jobs.actors import MAX_ATTEMPTS
from oculo_analysis.jobs.store import JobStore
from oculo_broker.auth.redis_logins import WORKER_RULES
from oculo_cli.supervisor import Supervisor
from tests.harness.jobs import ENDLESS, QUICK, running_queue, tables, waiting_tasks
from tests.harness.system import OCULO, frozen, oculo
from tests.harness.waiting import until

pytestmark = pytest.mark.ci

RECOVERY_S = 90
"""Only against hanging: a loaded machine takes several times as long as a quiet one."""


def submit_one_task(queue, study, folder):
    """A long job with a single network: one run, and one trial, which can't be split into folds."""
    rows = [f"1,a.png,{7 * index % 160},{11 * index % 120},200" for index in range(200)]
    (gaze := folder / "one.csv").write_text("\n".join(["trial,stimulus,x,y,duration_ms", *rows]))
    return queue.jobs.submit([gaze], study[1], options=ENDLESS.model_copy(update={"runs": 1}))


def test_a_job_outlives_the_death_of_each_service(study, tmp_path):
    gaze, stimuli = study
    with running_queue(tmp_path / "home", workers=1) as queue, ThreadPoolExecutor() as pool:
        job = queue.jobs.submit([gaze], stimuli, options=AnalysisOptions.of(runs=10, epochs=600))
        waiting = pool.submit(queue.cli, "wait", job.id, timeout_s=220)
        queue.until_training(job)
        for victim in "worker", "analysis", "broker", "store":
            process = queue.process(victim)
            process.kill()
            killed_s = time.monotonic()
            until(lambda process=process: not process.is_running())
            done = queue.jobs.get(job.id).networks_done
            assert done < 19, "the job must still be training"
            until(
                lambda done=done: queue.jobs.get(job.id).networks_done > done,
                RECOVERY_S,
                f"{victim}'s return",
            )
            print(f"A network finished {time.monotonic() - killed_s:.1f} s after the {victim} was killed")
        oculo(queue.home, "analyze", gaze, "--stimuli", stimuli, "--epochs", 600, "--out", tmp_path / "local")
        waiting.result()
        queue.jobs.fetch(job.id, tmp_path / "queued")
    assert tables(tmp_path / "queued") == tables(tmp_path / "local")


@pytest.mark.parametrize("victim", ["task", "worker"])
def test_a_task_that_keeps_killing_fails_its_job_and_no_other(victim, study, tmp_path):
    with running_queue(tmp_path, workers=1) as queue:
        deadly = submit_one_task(queue, study, tmp_path)
        for _ in range(MAX_ATTEMPTS):
            seen = [queue.jobs.get(deadly.id).progress]
            until(lambda seen=seen: queue.jobs.get(deadly.id).progress not in (0, *seen), RECOVERY_S)
            worker = queue.process("worker")
            [task] = worker.children()
            (task if victim == "task" else worker).kill()
            until(lambda task=task: not task.is_running() or task.status() == "zombie", what="the task's end")
        other = queue.jobs.submit([study[0]], study[1], options=QUICK)
        with pytest.raises(OculoError, match=r"died 3 times while training.* lack of memory"):
            queue.jobs.wait(deadly.id, RECOVERY_S)
        assert queue.jobs.wait(other.id, RECOVERY_S).state == "done"


def test_a_job_says_when_its_worker_has_frozen_and_another_worker_takes_it_over(study, tmp_path):
    with (
        running_queue(tmp_path, workers=1) as queue,
        Supervisor(queue.settings()) as supervisor,
    ):
        job = submit_one_task(queue, study, tmp_path)
        queue.until_training(job)
        worker = queue.process("worker")
        with frozen(worker.children()[0].pid):
            held = until(lambda: (now := queue.jobs.get(job.id)).holdup and now)
            assert ("may have frozen" in held.holdup, held.left_s) == (True, None)
        until(lambda: queue.jobs.get(job.id).left_s)
        with frozen(worker.pid):
            until(lambda: queue.jobs.overview().workers == 0)
            assert "No worker is running" in queue.cli("list").stdout
            supervisor.add("worker", [*OCULO, "serve", "worker"])
            until(lambda: queue.jobs.get(job.id).left_s and queue.process("worker").children(), RECOVERY_S)
            assert queue.process("worker") != worker


@contextmanager
def queue_with_a_remote_workers_login(home):
    with running_queue(home, ["broker", "analysis"], workers=1) as queue:
        store.connect(queue.settings()).execute_command("ACL SETUSER far on >secret", *WORKER_RULES.split())
        url = queue.redis_url().replace("unix://", "unix://far:secret@")
        with Supervisor(settings.load(home=home, redis_url=url, workers=1)) as supervisor:
            supervisor.add("worker", [*OCULO, "serve", "worker"])
            assert queue.process("worker").environ()["OCULO_REDIS_URL"] == url != queue.redis_url()
            yield queue


def test_a_step_that_runs_out_of_memory_fails_its_job_in_words(study, tmp_path):
    with queue_with_a_remote_workers_login(tmp_path) as queue:
        queue.jobs.wait(queue.jobs.submit([study[0]], study[1], options=QUICK).id, RECOVERY_S)
        [step] = queue.process("worker").children()
        step.rlimit(psutil.RLIMIT_AS, 2 * (step.memory_info().vms + 400 * 2**20,))
        greedy = queue.jobs.submit(
            [study[0]], study[1], options=AnalysisOptions.of(patch_px=201, hidden=4096)
        )
        with pytest.raises(OculoError, match="failed while training it, for lack of memory"):
            queue.jobs.wait(greedy.id, RECOVERY_S)
        assert queue.jobs.wait(queue.jobs.submit([study[0]], study[1], options=QUICK).id, RECOVERY_S).ended


def test_a_worker_that_is_asked_to_stop_hands_its_task_back_uncounted(study, tmp_path):
    with running_queue(tmp_path, ["broker", "analysis"]) as queue:
        job = submit_one_task(queue, study, tmp_path)
        with Supervisor(queue.settings()) as supervisor:
            supervisor.add("worker", [*OCULO, "serve", "worker"])
            queue.until_training(job)
        redis = store.connect(queue.settings())
        assert waiting_tasks(redis) == [("training", job.id)]
        assert JobStore(redis).count_attempt(job.id, "training", "[0]", 1) == 1


def test_jobs_outlive_a_restart_of_everything_and_a_batching_worker_finishes_them(study, tmp_path):
    options = AnalysisOptions.of(runs=3, epochs=10, hidden=8, patch_px=5)
    with running_queue(tmp_path / "home", ["broker", "analysis"]) as queue:
        jobs = [queue.jobs.submit([study[0]], study[1], options=options) for _ in range(2)]
    with running_queue(tmp_path / "home", device="torch-cpu") as queue:
        for job in jobs:
            queue.jobs.fetch(queue.jobs.wait(job.id, 120).id, tmp_path / "queued")
    arguments = "--runs", 3, "--epochs", 10, "--hidden", 8, "--patch", 5
    oculo(tmp_path, "analyze", study[0], "--stimuli", study[1], *arguments, "--out", tmp_path / "local")
    pd.testing.assert_frame_equal(
        *(pd.read_csv(tmp_path / out / "trials.csv") for out in ("queued", "local")), atol=1e-4
    )
