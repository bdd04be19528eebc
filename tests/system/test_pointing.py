"""Zoom, degrees and presets through real processes, as a user types them."""

import json
import os
import signal

import pytest

from oculo import connect
from oculo.errors import OculoError
from oculo_sim import device
from tests.harness.system import alive, oculo, redis_of, system
from tests.harness.waiting import until

pytestmark = pytest.mark.ci


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home, services = tmp_path_factory.mktemp("home"), ["broker", "camera", "motor", "learner"]
    with (
        device.serving(device.named_head("zoom", "room")) as simulator,
        system(home, services, camera=simulator.camera_url, motor=simulator.motor_url) as (_, supervisor),
        connect(home=home) as client,
    ):
        until(lambda: client.status().ready)
        assert "no home yet" in oculo(home, "home", check=False).stderr
        assert json.loads(oculo(home, "learn", "--moves", 18, "--json").stdout)["good"]
        yield home, client, simulator.head, supervisor


def test_one_saccade_lands_just_after_somebody_else_has_zoomed(running):
    _, client, head, _ = running
    for zoom, pixel in [(0.7, (560, 100)), (0.2, (90, 380))]:
        head.zoom_to(zoom)
        until(lambda: not head.remaining_s)
        target = head.direction_of(pixel)
        assert client.look(*pixel).saccades == 1
        assert head.miss_px(target) < 20


def test_the_commands_and_the_status_speak_in_degrees(running):
    home, _, head, _ = running
    assert "at home, zoom 1.0x" in oculo(home, "home").stdout
    assert "20° left and 5° up from home" in oculo(home, "move", -20, 5, "--to").stdout
    assert head.motor_deg == pytest.approx((-20, 5), abs=0.4)
    assert json.loads(oculo(home, "zoom", 4, "--json").stdout)["reached"]
    assert head.rig.magnification(head.zoom) == pytest.approx(4, rel=0.03)
    assert "zoom 4.0x, field of view 16." in oculo(home, "status").stdout
    oculo(home, "look", 300, 200, "--box", 320, 100)
    assert head.rig.magnification(head.zoom) == pytest.approx(8, rel=0.03)
    assert "greater than or equal to 1" in oculo(home, "zoom", -2, check=False).stderr


def test_presets_outlast_a_restart_and_a_wipe_and_obey_a_stop(running):
    home, client, head, supervisor = running
    client.zoom(3)
    target = head.direction_of(head.rig.centre)
    oculo(home, "preset", "save", name := "Tür <1> ")
    (redis := redis_of(supervisor)).flushall()
    until(lambda: redis.keys("*presets"))
    os.kill(killed := alive(client.bus)["learner"], signal.SIGKILL)
    until(lambda: supervisor.tend() or alive(client.bus).get("learner", killed) != killed)
    assert client.home().magnification == 1
    assert oculo(home, "preset", "list").stdout.startswith("Tür <1>  ")

    client.stop()
    with pytest.raises(OculoError, match="stopped"):
        client.go_to_preset(name)
    client.resume()
    oculo(home, "preset", "go", "TÜR <1>")
    assert (head.miss_px(target) < 2, client.status().magnification) == (True, 3)
    oculo(home, "preset", "delete", name)
    assert "no preset" in oculo(home, "preset", "go", name, check=False).stderr
    assert "on one line" in oculo(home, "preset", "save", "a\nb", check=False).stderr
