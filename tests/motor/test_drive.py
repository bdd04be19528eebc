"""Drives, on every kind of head, against a fake at the wire."""

import time

import numpy as np
import pytest

from oculo.messages.motor import SpeedLevels
from oculo_motor import service
from oculo_motor.watchdog import Watchdog
from tests.harness.fakes import onvif, servos, uvc, visca
from tests.harness.fakes.heads import HEADS, unseen_head
from tests.harness.waiting import until
from tests.motor.driving import drive_from, drive_until, go, motor_at, probes_away, refused, rest

DRIVE, ZOOM_DRIVE = b"\x81\x01\x06\x01", b"\x81\x01\x04\x07"
DRIVEN = {kind: fake for kind, fake in HEADS.items() if "onvif" not in kind} | {
    "onvif": lambda head: onvif.http(onvif.Camera(head, heeds_speed=True)),
    "uvc-speeds": lambda head: uvc.usb(uvc.Camera(head, speeds=(-120, 120))),
}
ci = pytest.mark.ci


@pytest.fixture(autouse=True)
def no_watchdog(monkeypatch):
    """tests/resilience/test_drives.py runs it."""
    monkeypatch.setattr(service, "Watchdog", type("Idle", (Watchdog,), {"arm": lambda _: None}))


def commands(camera):
    return [packet for packet in camera.heard if packet[1] == 1]


def for_s(seconds):
    due_s = time.monotonic() + seconds
    return lambda state: state.clock_s > due_s


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind in ("visca-tcp", "feetech") else ci) for kind in DRIVEN]
)
def test_a_drive_raises_the_pose_and_a_stop_halts_it(kind, tmp_path):
    head = unseen_head(speed_deg_s=60, zoom=10)
    with DRIVEN[kind](head) as url, motor_at(tmp_path, url, "mode=absolute" * (kind == "onvif")) as motor:
        start = motor.state()
        far, zoom = probes_away(start, 1, -1), 0.5 * bool(start.speeds.zoom)
        assert bool(zoom) == kind.startswith(("visca", "onvif", "uvc"))

        def is_far(state):
            return state.pose[0] > far[0] and state.pose[1] < far[1] and (state.zoom or not zoom)

        state = drive_until(motor, is_far, 0.75, -0.75, zoom)
        assert (state.moves, state.idle_s) == (1, 0)
        motor.stop()
        with refused("stopped"):
            motor.drive(drive_from(state, 0.75))
        until(lambda: not head.remaining_s)
        assert list(np.sign(head.motor_deg)) == [1, -1]
        assert max(abs(head.motor_deg)) < 25
        assert head.zoom < 0.9


def test_only_changes_reach_the_camera_and_readings_are_fresh_until_it_rests(tmp_path):
    head = unseen_head(speed_deg_s=60, start_s=0.1, acceleration_deg_s2=200, zoom=10)
    camera, errors = visca.Camera(head), []

    def watch(state):
        errors.append(state.pose[0] - 14.4 * head._motors[0].reading(state.read_s))
        return state.pose[0] > 60

    with visca.tcp(camera) as url, motor_at(tmp_path, url, "speed=12") as motor:
        assert motor.drive(drive_from(motor.state())).speeds == SpeedLevels(pan=12, tilt=12, zoom=8)
        drive_until(motor, watch, 1, 0, 1 / 8)
        (file,) = tmp_path.glob("**/motors/default.json")
        written = file.stat().st_mtime_ns
        drive_until(motor, for_s(0.1), 0.5, -0.25, 1 / 8)
        state = rest(motor)
        assert not head.remaining_s
        assert state.pose == pytest.approx(14.4 * head.motor_deg, abs=1)
        assert state.moves == 1
        assert drive_until(motor, lambda later: later.read_s > state.read_s).moves == 1
        assert file.stat().st_mtime_ns == written
    assert np.median(np.abs(errors)) < 3
    assert [packet[3:].hex() for packet in commands(camera)] == [
        *("010c010203", "0720", "0106030202", "010c0c0303", "0700")
    ]


def test_a_move_ends_a_drive_and_so_does_closing(tmp_path):
    head = unseen_head(speed_deg_s=100, zoom=10)
    with visca.tcp(visca.Camera(head, needs_cancel=True)) as url:
        with motor_at(tmp_path, url) as motor:
            driven = drive_until(motor, lambda state: state.pose[0] > 10, 0.5, 0, 0.25)
            arrived = go(motor, (-20, 5))
            assert (arrived.pose, arrived.moves, head.remaining_s) == ((-20, 5), 2, 0)
            with refused("expired"):
                motor.drive(drive_from(driven, 0.5))
            drive_until(motor, lambda state: state.pose[0] > 0, 0.5)
        assert not head.remaining_s


def test_a_camera_that_refuses_is_not_asked_again(tmp_path):
    camera = visca.Camera(unseen_head(zoom=10), refuses=(ZOOM_DRIVE, DRIVE))
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        motor.drive(drive_from(motor.state(), zoom=1))
        until(lambda: not motor.state().speeds.zoom)
        drive_until(motor, lambda state: state.moves == 2, 1)
        until(lambda: not motor.state().speeds)
        with refused("invalid"):
            motor.drive(drive_from(motor.state(), 1))
        assert go(motor, (10, 10)).pose == (10, 10)


def test_the_url_can_turn_drives_off(tmp_path):
    with HEADS["visca-tcp"](head := unseen_head()) as url, motor_at(tmp_path, url, "drive=off") as motor:
        assert motor.state().speeds is None
        with refused("invalid", "can't be driven"):
            motor.drive(drive_from(motor.state(), 1))
    assert head.moves == 0


@ci
def test_a_camera_that_is_mute_while_it_turns_is_halted_and_not_driven_again(tmp_path):
    head = unseen_head(speed_deg_s=10)
    with visca.tcp(visca.Camera(head, mute_while_moving=True)) as url, motor_at(tmp_path, url) as motor:
        until(lambda: not ((state := motor.state()).speeds and motor.drive(drive_from(state, 0.5))), 5)
        until(lambda: not head.remaining_s, 2)


@ci
@pytest.mark.parametrize("unanswered", [b"\x81\x09", DRIVE + b"\x18\x01"])
def test_a_lease_ends_while_an_answer_is_awaited(unanswered, tmp_path):
    camera = visca.Camera(unseen_head(speed_deg_s=10))
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        state = drive_until(motor, lambda state: state.pose[0], 0.5)
        camera.ignores = (unanswered,)
        motor.drive(drive_from(state, 1))
        until(lambda: not camera.head.remaining_s, 2)
        camera.ignores = ()


@ci
def test_a_slow_camera_gets_only_the_newest_level(tmp_path):
    camera = visca.Camera(unseen_head(speed_deg_s=10, zoom=1))
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        camera.answer_s = 0.1
        for level in range(1, 25):
            state = motor.drive(drive_from(motor.state(), level / 24))
        drive_until(motor, lambda _: DRIVE + b"\x18\x01\x02\x03" in camera.heard, 1)
        assert state.moves == 1
        assert len(commands(camera)) <= 3


@ci
@pytest.mark.parametrize("kind", ["onvif-absolute", "onvif-relative", "onvif-pulses"])
def test_an_onvif_camera_is_driven_only_once_its_position_is_proven(kind, tmp_path):
    with HEADS[kind](unseen_head()) as url, motor_at(tmp_path, url) as motor:
        assert motor.state().speeds is None
        assert bool(go(motor, probes_away(motor.state(), 1, 0)).speeds) == (kind == "onvif-absolute")


@ci
def test_an_onvif_camera_that_runs_backwards_at_one_speed_and_takes_no_time_out_is_braked(tmp_path):
    camera = onvif.Camera(head := unseen_head(), backwards=True, timeouts="refuses")
    with onvif.http(camera) as url, motor_at(tmp_path, url, "mode=absolute&pan=-0.4,0.9") as motor:
        drive_until(motor, lambda state: state.pose[0] < -0.05 and not head.remaining_s, 1)
        assert head.motor_deg[0] > -0.4 * 120


@ci
def test_an_onvif_drive_keeps_to_its_cap_and_crosses_the_seam(tmp_path):
    head = unseen_head(travel_deg=(1000, 45), speed_deg_s=1e5)
    head.go((160, 0))
    until(lambda: not head.remaining_s)
    with (
        onvif.http(camera := onvif.Camera(head, heeds_speed=True, wraps=True)) as url,
        motor_at(tmp_path, url, "mode=absolute&speed=0.4") as motor,
    ):
        before = drive_until(motor, lambda state: state.pose[0] > 0.9, 1)
        after = drive_until(motor, lambda state: state.pose[0] > 1.02, 1)
    assert 180 * (after.pose[0] - before.pose[0]) / (after.read_s - before.read_s) == pytest.approx(
        20, rel=0.2
    )
    assert 2 <= camera.heard.count("ContinuousMove") <= 4


@ci
@pytest.mark.parametrize("faults", [{"speeds": (-1, 120)}, {"speeds": (-120, 120), "echoes": True}])
def test_a_usb_camera_whose_speed_controls_are_no_use_is_driven_by_steps(faults, tmp_path):
    camera = uvc.Camera(unseen_head(), **faults)
    with uvc.usb(camera) as url, motor_at(tmp_path, url) as motor:
        drive_until(motor, lambda state: state.pose[0] <= -2 * uvc.DEGREE, -0.7)
    throttled = [values[uvc.PAN_SPEED] for values in camera.written if uvc.PAN_SPEED in values]
    assert list(np.sign(throttled)) == [-1, 0] * camera.echoes


@ci
def test_a_servo_is_driven_up_to_its_limit_and_never_strains_far_against_a_hand(tmp_path):
    bus = servos.Dynamixels(head := unseen_head())
    with servos.serial(bus) as url, motor_at(tmp_path, url, "pan=1000,2148.6") as motor:
        drive_until(motor, lambda state: state.pose[0] == 2148 and state.pose[1] > 1700, 1, 0.9)
        assert bus.get(1, "goal") == 2148
        head.stalled = True
        drive_until(motor, for_s(0.7), -1)
        assert 1750 < bus.get(1, "goal") < 2148
