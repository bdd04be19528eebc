import subprocess
import sys
from pathlib import Path

import pytest

from oculo_cli.doctor.devices import inventory
from oculo_motor import drivers
from tests.harness.fakes import uvc, v4l2
from tests.harness.fakes.heads import unseen_head
from tests.harness.fakes.http_camera import jpeg
from tests.harness.fakes.uvc import DEGREE, PAN, TILT
from tests.harness.waiting import until
from tests.motor.driving import fault_of, go, meanwhile, motor_at, refused


def test_both_axes_are_written_at_once_in_whole_degrees(tmp_path):
    camera = uvc.Camera(unseen_head())
    with uvc.usb(camera) as url, motor_at(tmp_path, url) as motor:
        state = go(motor, (7.4 * DEGREE, 0))
    assert (state.pose, [axis.resolution for axis in state.axes]) == ((7 * DEGREE, 0), [DEGREE, DEGREE])
    assert len(camera.written) > 1
    assert all(set(values) == {PAN, TILT} and values[PAN] % DEGREE == 0 for values in camera.written)


@pytest.mark.parametrize(
    "fault",
    ["asleep", *(pytest.param(name, marks=pytest.mark.ci) for name in ("write_only", "busy_while_moving"))],
)
def test_a_camera_with_a_fault_is_still_aimed_and_zoomed(tmp_path, fault):
    head = unseen_head(zoom=4, zoom_s=0.2, speed_deg_s=40)
    with uvc.usb(uvc.Camera(head, **{fault: True})) as url, motor_at(tmp_path, url) as motor:
        motor.stop()
        assert (motor.resume().pose, motor.state().zoom, head.moves) == ((0, 0), 0, 0)
        assert go(motor, (-5 * DEGREE, 2 * DEGREE)).pose == (-5 * DEGREE, 2 * DEGREE)
        assert go(motor, 0.1).zoom == pytest.approx(0.1)
        until(lambda: not head.remaining_s)
    assert (*head.motor_deg, head.zoom) == pytest.approx((-5, 2, 0.1))


@pytest.mark.ci
def test_a_stop_does_not_send_a_busy_camera_back(tmp_path):
    camera = uvc.Camera(unseen_head(speed_deg_s=20), busy_while_moving=True)
    with (
        uvc.usb(camera) as url,
        motor_at(tmp_path, url, "speed=400") as motor,
        meanwhile(go, motor, (90 * DEGREE, 0)),
    ):
        until(lambda: camera.head.motor_deg[0] > 1)
        motor.stop()
    first, halt = camera.written
    assert first[PAN] - DEGREE <= halt[PAN] < 90 * DEGREE


STREAM_AND_MOVE = """
import sys
from pathlib import Path
from oculo_camera.sources import open_source
from tests.motor.driving import go, motor_at

with open_source("/dev/full") as pictures, motor_at(Path(sys.argv[1]), "uvc:///dev/full") as motor:
    next(pictures)
    state = motor.state()
    print(state.pose, state.zoom, state.axes[1].low, go(motor, (-10800, 3600)).pose, go(motor, 0.5).zoom)
    print(next(pictures).width)
"""


@pytest.mark.ci
def test_it_agrees_with_the_kernels_header_and_shares_the_device_with_the_stream(tmp_path):
    root, fake = Path(__file__).parents[2], v4l2.environment(tmp_path, jpeg(100))
    command = [sys.executable, "-c", STREAM_AND_MOVE, tmp_path]
    done = subprocess.run(command, cwd=root, env=fake, capture_output=True, text=True)
    assert done.stdout == "(7200.0, -3600.0) 0.25 -324000.0 (-10800.0, 3600.0) 0.5\n64\n", done.stderr


def test_a_camera_that_is_unplugged_is_found_again_and_not_moved(tmp_path):
    camera = uvc.Camera(unseen_head())
    with uvc.usb(camera) as url, motor_at(tmp_path, url) as motor:
        camera.plugged = False
        motor.poll()
        with refused("no_motor", "Check its cable"):
            motor.state()
        camera.plugged = True
        motor.poll()
        assert (motor.state().pose, camera.written) == ((0, 0), [])


def test_what_cannot_be_aimed_is_refused_with_its_cause(tmp_path, monkeypatch):
    with uvc.usb(uvc.Camera(unseen_head(), lacks=(PAN, TILT))) as url:
        assert "no absolute pan and tilt" in fault_of(tmp_path, url)
    assert "does not exist" in fault_of(tmp_path, f"uvc://{tmp_path}/video9")
    (tmp_path / "video9").touch()
    assert "no absolute pan and tilt" in fault_of(tmp_path, f"uvc://{tmp_path}/video9")
    with refused("invalid", "Name the camera"):
        drivers.for_url("uvc://")
    monkeypatch.setattr(sys, "platform", "darwin")
    with refused("invalid", "only on Linux"):
        drivers.for_url("uvc://0")


def test_a_camera_has_one_identity_however_it_is_named():
    urls = "uvc://2", "uvc://2/?speed=30", "uvc:///dev/video2", "uvc://dev/video2"
    assert {drivers.for_url(url).identity for url in urls} == {"uvc:///dev/video2"}


def test_the_doctor_names_a_camera_that_can_pan_and_tilt(tmp_path):
    (node := tmp_path / "sys/class/video4linux/video0").mkdir(parents=True)
    (node / "name").write_text("Gimbal\n")
    (node / "index").write_text("0\n")
    (tmp_path / "dev").mkdir()
    camera = uvc.Camera(unseen_head())
    with uvc.usb(camera) as url:
        (tmp_path / "dev/video0").symlink_to(url.removeprefix("uvc://"))
        assert f"--motor uvc://{tmp_path}/dev/video0" in next(inventory(tmp_path)).text
    assert not camera.written
