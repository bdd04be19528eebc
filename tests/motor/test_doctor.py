import json
import re
import socket

import pytest

from oculo import settings
from oculo_cli.doctor import devices
from oculo_cli.doctor.devices import inventory
from oculo_cli.doctor.examination import examine
from oculo_sim import device, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig
from tests.harness.system import oculo, system
from tests.motor.driving import motor_at


@pytest.fixture
def simulator(monkeypatch):
    monkeypatch.setattr(devices, "WATCH_S", 0.2)
    head = SimulatedHead(Rig(320, 240, fps=20, delay_s=0.2, zoom=4), world.load("generated"))
    with device.serving(head) as served:
        yield served


def findings(home, move=False, **flags):
    given = {"camera_given": "camera" in flags, "motor_given": "motor" in flags}
    return {found.part: found for found in examine(settings.load(home=home, **flags), **given, move=move)}


def test_it_describes_what_answers_and_moves_nothing(simulator, tmp_path):
    report = oculo(
        tmp_path, "doctor", "--camera", simulator.camera_url, "--motor", simulator.motor_url
    ).stdout
    assert re.search(r"ok +camera +320 x 240 at \d+ frames a second", report)
    assert re.search(r"ok +motor +It answers, in VISCA steps: pan 0 .* zoom is at 0.0%", report)
    assert simulator.head.moves == 0


def test_it_names_each_part_that_is_wrong_and_no_password(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"me:hunter2@127.0.0.1:{deaf.getsockname()[1]}"
        (tmp_path / "oculo.toml").write_text(f'redis_url = "redis://{place}"')
        arguments = "--camera", f"rtsp://{place}/live", "--motor", f"onvif://{place}", "--json"
        done = oculo(tmp_path, "doctor", *arguments, check=False)
    assert done.returncode == 1
    assert (
        done.stderr == "oculo: Something is wrong with the store and the camera and the motor; see above.\n"
    )
    assert all("Check" in found["text"] for found in json.loads(done.stdout)[-2:])
    assert "hunter2" not in done.stdout


def test_asked_to_move_it_times_the_stream_and_puts_the_head_back(simulator, tmp_path):
    moves = findings(tmp_path, move=True, camera=simulator.camera_url, motor=simulator.motor_url)["moves"]
    assert moves.ok
    assert float(re.search(r"still ([\d.]+) s", moves.text)[1]) > 0.1
    assert list(simulator.head.motor_deg) == [0, 0]


def test_a_head_that_takes_moves_and_stays_still_is_named(simulator, tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_camera.settling.LONGEST_DELAY_S", 0.1)
    monkeypatch.setattr("oculo_motor.driver.Driver.start_s", 0.1)
    monkeypatch.setattr("oculo_motor.driver.LONGEST_START_S", 0.1)
    monkeypatch.setattr("oculo_camera.settling.GRACE_S", 0.1)
    simulator.head.stalled = True
    moves = findings(tmp_path, move=True, camera=simulator.camera_url, motor=simulator.motor_url)["moves"]
    assert moves.ok is False
    assert "the picture did not change" in moves.text


def test_it_moves_neither_a_stopped_head_nor_one_that_a_service_holds(simulator, tmp_path):
    urls = {"camera": simulator.camera_url, "motor": simulator.motor_url}
    with motor_at(tmp_path, simulator.motor_url) as motor:
        assert "already drives" in findings(tmp_path, move=True, **urls)["motor"].text
        motor.stop()
    assert "oculo resume" in findings(tmp_path, move=True, **urls)["motor"].text
    assert simulator.head.moves == 0


@pytest.mark.parametrize(("fault", "remark"), [({"light": 0}, "blank"), ({"frozen": True}, "frozen")])
def test_a_useless_picture_is_remarked_on(simulator, tmp_path, fault, remark):
    vars(simulator.head).update(fault)
    assert remark in findings(tmp_path, camera=simulator.camera_url)["camera"].text


def test_with_no_urls_it_asks_the_running_system(simulator, tmp_path):
    services = ["broker", "camera", "motor", "learner"]
    with system(tmp_path, services, camera=simulator.camera_url, motor=simulator.motor_url):
        found = findings(tmp_path)
        assert [found[part].ok for part in ("link", "store", "camera", "motor")] == 4 * [True], found
        assert "there is no camera, motor" in findings(tmp_path, head="other")["link"].text


def test_each_camera_is_listed_once(tmp_path):
    for index in (0, 1):
        (node := tmp_path / f"sys/class/video4linux/video{index}").mkdir(parents=True)
        (node / "name").write_text("HD Webcam\n")
        (node / "index").write_text(f"{index}\n")
    assert next(inventory(tmp_path)).text == f"{tmp_path}/dev/video0 (HD Webcam)"
