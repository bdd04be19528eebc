"""The whole queue, through the commands and the client."""

import json
import re
import shutil
import urllib.request

import numpy as np
import pytest

from oculo import store
from oculo.bus import wire
from oculo.errors import OculoError
from oculo.messages.broker import ListServices
from oculo.options.analysis import AnalysisOptions
from oculo.storage.gaze_record import PATCH_PX, Fixation
from oculo_analysis.jobs.store import JobStore
from tests.harness.jobs import ENDLESS, QUICK, running_queue, tables
from tests.harness.system import oculo
from tests.harness.waiting import until
from tests.readers import writers
from tests.readers.exports import pupil_core_study


@pytest.fixture(scope="module")
def queue(tmp_path_factory):
    with running_queue(tmp_path_factory.mktemp("home"), workers=1) as queue:
        yield queue


def metrics(queue):
    with urllib.request.urlopen(queue.bus.call(ListServices()).metrics_url) as response:
        return response.read().decode()


def test_a_queued_analysis_gives_the_local_ones_tables(queue, study, tmp_path):
    gaze, stimuli = study
    design = tmp_path / "design.csv"
    design.write_text("participant,group\np0,young\np1,old\n")
    arguments = gaze, "--stimuli", stimuli, "--design", design, "--runs", 2, "--epochs", 3, "--seed", 5
    job = queue.cli("submit", *arguments).stdout.removesuffix("\n")
    oculo(queue.home, "analyze", *arguments, "--out", tmp_path / "local")
    queue.cli("wait", job)
    queue.cli("fetch", job, "--out", tmp_path / "queued")

    assert tables(tmp_path / "queued") == tables(tmp_path / "local")
    local, queued = (json.loads((tmp_path / out / "summary.json").read_text()) for out in ("local", "queued"))
    assert queued["inputs"] == local["inputs"]
    assert queue.jobs.report(job) == (tmp_path / "queued/report.html").read_bytes()
    assert job in queue.cli("list").stdout
    [listed] = [found for found in json.loads(queue.cli("list", "--json").stdout) if found["id"] == job]
    assert (listed["state"], listed["networks_done"]) == (
        "done",
        2 * (2 + 3),
    )  # Two runs and three folds each.

    queue.cli("delete", job)
    assert "There is no job" in queue.cli("fetch", job, "--out", tmp_path, check=False).stderr
    until(lambda: not store.connect(queue.settings()).keys(f"*{job}*"))


@pytest.mark.parametrize("kind", ["BIDS", "Pupil Core"])
def test_sidecars_and_areas_go_with_a_job(queue, tmp_path, kind):
    gaze, design, areas = tmp_path / "gaze", tmp_path / "design.csv", tmp_path / "areas.csv"
    if kind == "BIDS":
        gaze.mkdir()
        writers.bids(writers.simulated_study(np.random.default_rng(0), 1000), gaze, lambda *ways: ways[-1])
    else:
        gaze = pupil_core_study(gaze) / "2024_05_01/000/exports/000/fixations.csv"
    design.write_text("stimulus,position\noccluded-rod," + "centre" * (kind == "BIDS"))
    areas.write_text("area,left,top,width,height\nleft,0,0,320,480\n")
    arguments = gaze, "--design", design, "--aois", areas, "--runs", 0
    job = queue.cli("submit", *arguments).stdout.strip()
    oculo(queue.home, "analyze", *arguments, "--out", tmp_path / "local")
    queue.cli("wait", job)
    queue.cli("fetch", job, "--out", tmp_path / "queued")
    assert tables(tmp_path / "queued") == tables(tmp_path / "local")
    assert ":left" in (tmp_path / "queued/trials.csv").read_text()


def test_a_robots_own_gaze_is_analysed_and_shows_in_the_metrics(queue, tmp_path):
    random = np.random.default_rng(0)
    record = [
        Fixation(trial=1 + n // 20, pan=n % 7, tilt=n % 5, duration_ms=300, patch=random.bytes(PATCH_PX**2))
        for n in range(40)
    ]
    store.connect(queue.settings()).rpush(store.head_key("rover", "gaze"), *map(wire.pack, record))
    job = queue.jobs.wait(queue.cli("submit", "--head", "rover", "--runs", 1, "--epochs", 2).stdout, 120)
    queue.jobs.fetch(job.id, tmp_path)
    assert (tmp_path / "trials.csv").read_text().count("\nrover,") == 2
    assert job.mean_patch_error == pytest.approx(12**-0.5, abs=0.01), "the deviation of uniform noise"
    until(lambda: any("residual" in line and "rover" in line for line in metrics(queue).splitlines()))
    assert "oculo_worker_updates_total" in metrics(queue)


def test_a_failure_names_the_users_own_file(queue, study, tmp_path):
    gaze = shutil.copytree(study[0], tmp_path / "session one")
    (gaze / "p1.csv").write_text("trial,stimulus,x,y,duration_ms\n1,a.png,left,5,200\n")
    job = queue.jobs.submit([gaze], study[1], options=QUICK)
    failed = queue.cli("wait", job.id, check=False)
    assert failed.returncode == 1
    assert "p1.csv" in failed.stderr
    assert str(queue.home) not in failed.stderr


def test_a_job_too_large_to_keep_is_refused_before_training(queue, study):
    options = ENDLESS.model_copy(update={"runs": 1000, "controls": True})
    with pytest.raises(OculoError, match="Use fewer runs"):
        queue.jobs.wait(queue.jobs.submit([study[0]], study[1], options=options).id, 120)


def test_a_running_job_shows_time_left_and_once_cancelled_blocks_no_other(queue, study, tmp_path):
    endless = queue.jobs.submit([study[0]], study[1], options=ENDLESS)
    queue.until_training(endless)
    assert queue.jobs.get(endless.id).left_s > 60
    assert queue.process("worker").children()[0].nice() > 0
    assert "still training" in queue.cli("fetch", endless.id, "--out", tmp_path, check=False).stderr

    waiting = queue.jobs.submit([study[0]], study[1], options=QUICK)
    queue.cli("cancel", endless.id)
    with pytest.raises(OculoError, match="was cancelled"):
        queue.jobs.wait(endless.id)
    assert queue.jobs.wait(waiting.id, 120).state == "done"
    assert queue.jobs.cancel(waiting.id).state == "done"


def test_a_preview_waits_for_no_job_and_leaves_nothing_behind(queue, study, tmp_path):
    endless = queue.jobs.submit([study[0]], study[1], options=ENDLESS)
    queue.until_training(endless)
    gaze, listed = shutil.copytree(study[0], tmp_path / "gaze"), []

    def preview():
        files = queue.jobs.preview(
            [gaze], study[1], on_upload=lambda *_: listed.append(queue.jobs.list()[0].id)
        )
        return json.loads(files["preview.json"])

    assert [each["trials"] for each in preview()["participants"]] == [4, 4]
    (gaze / "p1.csv").write_text("trial,stimulus,x,y,duration_ms\n1,a.png,left,5,200\n")
    assert "p1.csv" in (problem := preview()["problem"])
    assert str(queue.home) not in problem
    assert set(listed) == {endless.id}
    assert queue.jobs.cancel(endless.id).networks_done == 0
    assert not [record for record in JobStore(store.connect(queue.settings())).scan()[0] if record.preview]


@pytest.mark.ci
def test_a_record_that_is_damaged_while_its_job_trains_holds_up_no_other(queue, study):
    damaged = queue.jobs.submit([study[0]], study[1], options=ENDLESS)
    queue.until_training(damaged)
    store.connect(queue.settings()).set(f"oculo:job:{damaged.id}:record", bytes(40))
    assert queue.jobs.wait(queue.jobs.submit([study[0]], study[1], options=QUICK).id, 120).state == "done"
    queue.jobs.delete(damaged.id)


def test_a_small_job_does_not_wait_for_a_large_one(queue, study):
    large = queue.jobs.submit([study[0]], study[1], options=AnalysisOptions.of(runs=100, epochs=100))
    queue.until_training(large)
    queue.jobs.wait(queue.jobs.submit([study[0]], study[1], options=QUICK).id, 120)
    assert queue.jobs.cancel(large.id).state == "cancelled"


def test_the_front_and_the_worker_load_no_analysis_library(queue):
    for service in "analysis", "worker":
        assert not [mapped.path for mapped in queue.process(service).memory_maps() if "numpy" in mapped.path]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give gaze files"),
        (["a.csv", "--head", "rover"], "one or the other"),
        (["a.csv", "--stimuli", "."], "no file or folder a.csv"),
    ],
)
def test_a_mistaken_submission_says_what_is_wrong(queue, arguments, message):
    refused = queue.cli("submit", *arguments, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert message in refused.stderr


def test_a_job_with_no_networks_gives_the_verdict(queue, study):
    gaze, stimuli = study
    job = queue.jobs.wait(queue.jobs.submit([gaze], stimuli, options=AnalysisOptions.of(runs=0)).id, 120)
    assert (job.networks, job.residual_error, set(job.findings)) == (0, None, {"step", "route"})
    assert "route too little data" in queue.cli("wait", job.id).stdout
    until(lambda: re.search(r'(?m)^oculo_jobs_residual_error\{.*"files".* NaN$', metrics(queue)))
