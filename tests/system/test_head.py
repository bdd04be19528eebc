"""The commands that a camera's owner types, against real processes and the simulator's ground truth."""

import json
import re
import subprocess
import sys
from urllib.request import urlopen

import psutil
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from oculo import store
from oculo.storage.stops import Latch
from oculo_sim import device, world
from oculo_sim.rig import direction
from tests.harness.system import oculo, system
from tests.harness.waiting import until


def urls(simulator):
    return "--camera", simulator.camera_url, "--motor", simulator.motor_url


def look(home, head, x, y):
    target = head.direction_of((x, y))
    looked = json.loads(oculo(home, "look", x, y, "--json").stdout)
    assert (looked["saccades"], looked["fixated"], looked["explored"]) == (1, True, 0)
    assert looked["error_px"] == pytest.approx(head.miss_px(target), abs=2)
    assert head.miss_px(target) < 4


def metrics(client):
    with urlopen(client.status().metrics_url) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return {
        s.name: s.value for family in families for s in family.samples if s.labels.get("head") == "default"
    }


@pytest.mark.parametrize("scene", ["generated", pytest.param("niagara_falls.jpg", marks=pytest.mark.ci)])
def test_learn_and_look_and_after_a_restart_look_again(up, tmp_path, request, scene):
    if scene != "generated":
        scene = str(request.getfixturevalue("test_data") / "panoramas" / scene)
    head = device.named_head("mirrored", scene)
    with device.serving(head) as simulator:
        with up(*urls(simulator)) as (client, process):
            assert head.moves == 0
            assert "The map is good" in oculo(tmp_path, "learn").stdout
            look(tmp_path, head, 90, 400)
            until(lambda: metrics(client).get("oculo_saccades_per_fixation_sum") == 1)
            assert metrics(client)["oculo_learning_rate"] > 0
            assert "already running" in oculo(tmp_path, "up", "--sim", check=False).stderr
            children, moves = psutil.Process(process.pid).children(recursive=True), head.moves
        assert process.returncode == 0
        assert not psutil.wait_procs(children, timeout=10)[1]
        assert "not running" in oculo(tmp_path, "status", check=False).stderr

        with up(*urls(simulator)):
            status = json.loads(oculo(tmp_path, "status", "--json").stdout)
            assert (status["ready"], status["stopped"], status["moves"]) == (True, False, moves)
            assert all(status["services"][name]["alive"] for name in ("broker", "camera", "learner", "motor"))
            look(tmp_path, head, 560, 60)
    assert "Traceback" not in (tmp_path / "up.log").read_text()


def test_following_outlasts_a_restart_but_not_a_stop(up, tmp_path, simulator):
    head = simulator.head

    def follows_to(*place):
        head.world.things = [world.tag(world.fixed(*place), 7)]
        until(lambda: head.miss_px(direction(*place)) < 20, 60, f"the tag at {place}")

    with up(*urls(simulator)) as (client, _):
        assert "no detector 'tga'" in oculo(tmp_path, "follow", "tga", check=False).stderr
        oculo(tmp_path, "follow", "tag:7")
        follows_to(12, 6)
        until(lambda: client.status().fields and head.moves > 6)
    with up(*urls(simulator)) as (client, _):
        assert "outside the picture" in oculo(tmp_path, "look", 9000, 1, check=False).stderr
        follows_to(-5, -4)
        assert "resumes following tag:7" in (tmp_path / "up.log").read_text()
        oculo(tmp_path, "stop")
        assert "oculo resume" in oculo(tmp_path, "look", 9, 9, check=False).stderr
        oculo(tmp_path, "resume")
        until(lambda: client.status().following is None)


@pytest.mark.ci
def test_an_order_to_follow_is_not_carried_out_on_another_camera(up, tmp_path, simulator):
    with up(*urls(simulator)) as (client, _):
        oculo(tmp_path, "follow", "green", "--always")
        until(lambda: simulator.head.moves > 6)
    with device.serving(device.named_head("level", "generated")) as other, up(*urls(other)) as (client, _):
        until(lambda: "meant for another device" in (tmp_path / "up.log").read_text())
        assert (client.status().following, other.head.moves) == (None, 0)


def test_the_simulator_leaves_a_real_heads_map_and_stop_alone(up, tmp_path, simulator):
    key = store.head_key("default", "map:scene")
    with system(tmp_path / "elsewhere", ["broker"]) as (_, supervisor):
        url = supervisor.environment["OCULO_REDIS_URL"]
        (tmp_path / "oculo.toml").write_text(f'redis_url = "{url}"')
        with up(*urls(simulator)) as (client, _):
            client.learn(2)
            client.stop()
        real_map = redis.Redis.from_url(url).get(key)
        with up("--sim") as (client, _):
            assert (client.status().fields, client.status().stopped) == (0, False)
            client.learn(2)
            client.stop()
            client.resume()
        assert redis.Redis.from_url(url).get(key) == real_map is not None
    assert Latch(tmp_path, "default").engaged


def test_the_protocols_example_makes_the_head_look(up, tmp_path, simulator, manual):
    example = manual("protocol")
    assert set(re.findall(r"^import (\w+)", example, re.MULTILINE)) == {"sys", "msgpack", "zmq"}
    target = simulator.head.direction_of((500, 120))
    with up(*urls(simulator)):
        broker = json.loads((tmp_path / "connection.json").read_text())["broker"]
        done = subprocess.run(
            [sys.executable, "-c", example, broker, "500", "120"], capture_output=True, text=True, check=True
        )
    assert "'fixated': True" in done.stdout
    assert simulator.head.miss_px(target) < 4


def test_a_killed_up_takes_its_services_with_it_and_no_password_shows(up, tmp_path, simulator):
    camera = simulator.camera_url.replace("//", "//admin:hunter2@").replace("stream", "missing")
    with up("--camera", camera, "--motor", simulator.motor_url, ready=False) as (client, process):
        until(lambda: "404" in " ".join(client.status().faults))
        shown = oculo(tmp_path, "status").stdout + oculo(tmp_path, "look", 1, 1, check=False).stderr
        children = psutil.Process(process.pid).children()
        shown += str([child.cmdline() for child in children])
        knowing = [child.cmdline()[-1] for child in children if "hunter2" in str(child.environ())]
        assert knowing == ["camera"]
        process.kill()
        until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    assert "hunter2" not in shown + (tmp_path / "up.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["up"], "try --sim"),
        (["up", "--sim", "--rig", "tripod"], "Choose from: level"),
        (["up", "--camera", "0", "--motor", "pelco://here"], "visca+tcp://"),
        (["serve", "brain"], "Choose from: broker"),
        (["stop"], "NOT CONFIRMED"),
        (["look", "nan", "3"], "finite number"),
        (["status", "--head", "a b"], "head"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, arguments, words):
    done = oculo(tmp_path, *arguments, check=False)
    assert done.returncode != 0
    assert words in done.stderr
