"""Whatever a release stored opens whole. README.md says what the folders hold."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import oculo
from oculo import store
from oculo.messages.learner import ExportMap, ImportMap
from oculo_learner.maps import file as map_file
from oculo_learner.store import HeadStore
from oculo_sim import device
from tests.harness.jobs import running_queue
from tests.harness.system import redis_of, system
from tests.harness.waiting import until

RELEASE = Path(__file__).parent / "0.1.0"
FINISHED, HALF_TRAINED, QUEUED = "a26a7e5377a3", "636c2a2aae80", "6d25e28eb3f2"


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(RELEASE / "home", tmp_path / "home")


def test_the_stop_holds_and_the_map_still_aims(home):
    with (
        device.serving(device.named_head("level", "generated")) as simulator,
        system(
            home,
            ["broker", "camera", "motor", "learner"],
            camera=simulator.camera_url,
            motor=simulator.motor_url,
        ) as (bus, _),
        oculo.connect(home=home) as client,
    ):
        status = until(lambda: (now := client.status()).ready and not now.following and now)
        assert (status.stopped, status.fields, status.moves) == (True, 264, 10)
        assert simulator.head.moves == 0
        exported = (RELEASE / "map.json").read_text()
        migrated = map_file.parse(exported, "scene").model_dump_json()
        assert json.loads(bus.call(ExportMap()).text)["map"] == json.loads(migrated)["map"]

        client.resume()
        for pixel in [(500, 120), (150, 380)]:
            target = simulator.head.direction_of(pixel)
            assert client.look(*pixel).saccades == 1
            assert simulator.head.miss_px(target) < 3
            bus.call(ImportMap(text=exported))


def test_the_gaze_record_and_the_order_to_follow_open(home):
    with system(home, ["broker"]) as (_, supervisor):
        client = redis_of(supervisor)
        fixations = store.read_gaze(client, "default").fixations
        _, request = HeadStore(client, "default", "scene", confirm=lambda: True).load()
    assert [each.trial for each in fixations] == [1] * 4
    assert (fixations[-1].pan, fixations[-1].tilt, fixations[-1].duration_ms) == (69, 36, None)
    assert (request.detector, request.home, request.units) == ("tag:7", (69, 36), "VISCA steps")


def test_the_keys_keep_their_rights_and_the_console_its_token(home):
    with system(home, ["broker", "console"]), oculo.connect(home=home) as box:
        token = json.loads((RELEASE / "home/console.json").read_text())["token"]
        assert token in until(lambda: box.status().console_url)
        broker = json.loads((home / "connection.json").read_text())["broker"]
        for name, head, refusal in [("pi", "door", "unavailable"), ("laptop", "default", "forbidden")]:
            with oculo.connect(home=home, key=RELEASE / f"{name}-key.json", broker=broker) as client:
                assert client.status().head == head
                with pytest.raises(oculo.OculoError) as refused:
                    client.resume()
                assert refused.value.code == refusal


def test_finished_jobs_are_fetched_and_unfinished_ones_finish(home):
    with running_queue(home) as queue:
        until((home / "results" / f"{FINISHED}.zip").exists, what="the result to move out of Redis")

        def results(job):
            queue.jobs.fetch(queue.jobs.wait(job, 120).id, home / job)
            return home / job

        for name in ("trials.csv", "participants.csv", "summary.json"):
            assert (results(FINISHED) / name).read_bytes() == (RELEASE / "results" / name).read_bytes()
        # Of these three epochs 0.1.0 averaged all, and now only the last counts.
        expected = pd.read_csv(RELEASE / "results/trials.csv").drop(columns="residual_error")
        curve = json.loads((RELEASE / "results/summary.json").read_text())["results"]["learning_curves"][
            "observed"
        ]
        for job in (HALF_TRAINED, QUEUED):
            found = pd.read_csv(results(job) / "trials.csv")
            pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-5)
            assert found.residual_error.mean() == pytest.approx(curve[-1], abs=1e-5)
            assert found.held_out_skill.notna().all()
