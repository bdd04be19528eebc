from datetime import timedelta

import pytest

from tests.harness.fakes import onvif
from tests.harness.fakes.heads import unseen_head
from tests.harness.fakes.onvif import ABSOLUTE, CONTINUOUS, RELATIVE
from tests.motor.driving import fault_of, go, motor_at, probes_away, refused


@pytest.fixture(autouse=True)
def _quick_to_see_a_stall(monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.onvif.Onvif.start_s", 0.2)
    monkeypatch.setattr("oculo_motor.drivers.onvif.TRUST_MOVING_S", 1.0)


def test_a_camera_that_says_moving_for_ever_is_not_waited_for(tmp_path):
    camera = onvif.Camera(unseen_head(), always_moving=True)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (0.1, -0.2)).pose == (0.1, -0.2)
        camera.head.stalled = True
        assert go(motor, (0.3, 0)).pose == (0.1, -0.2)


def test_a_camera_that_tells_its_position_only_on_arrival_is_waited_for(tmp_path):
    camera = onvif.Camera(unseen_head(speed_deg_s=20), tells_only_on_arrival=True)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (0.1, 0)).pose == (0.1, 0)


@pytest.mark.parametrize("fault", ["ignores", "refuses"])
def test_advertised_moves_that_do_nothing_give_way_to_pulses_for_good(fault, tmp_path):
    camera = onvif.Camera(unseen_head(), **{fault: (ABSOLUTE, RELATIVE)})
    with onvif.http(camera) as url:
        with motor_at(tmp_path, url) as motor:
            units = [go(motor, probes_away(motor.state(), 1, 0)).units for _ in range(3)]
        assert units == ["ONVIF translation", *2 * ["seconds at ONVIF speed 0.5"]]
        assert camera.head.motor_deg[0] > 2
        with motor_at(tmp_path, url) as motor:
            assert motor.state().units == units[-1]


def test_limits_are_never_carried_into_other_units(tmp_path):
    camera = onvif.Camera(unseen_head(), ignores=(ABSOLUTE,))
    with onvif.http(camera) as url, motor_at(tmp_path, url, "pan=-0.1,0.1") as motor:
        assert go(motor, (0.1, 0)).units == "ONVIF position"


def test_a_mode_that_has_worked_outlasts_a_stall_after_a_restart(tmp_path):
    camera = onvif.Camera(unseen_head())
    with onvif.http(camera) as url:
        for camera.head.stalled in (False, True):
            with motor_at(tmp_path, url) as motor:
                assert go(motor, probes_away(motor.state(), 2, 0)).units == "ONVIF position"


def test_login_goes_by_the_cameras_clock_even_when_that_is_reset(tmp_path):
    camera = onvif.Camera(unseen_head(), clock_error=timedelta(hours=7))
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (0.1, 0)).pose == (0.1, 0)
        camera.clock_error = timedelta(days=-9000)
        motor.poll()
        motor.poll()
        assert go(motor, (0.2, 0)).pose == (0.2, 0)


def test_a_wrong_password_is_named_never_shown_and_not_tried_until_the_account_locks(tmp_path, caplog):
    camera = onvif.Camera(unseen_head())
    with onvif.http(camera) as url, motor_at(tmp_path, url.replace(onvif.PASSWORD, "hunter2")) as motor:
        for _ in range(10):
            motor.poll()
        with refused("no_motor", "refuses the login"):
            motor.state()
    assert camera.wrong_logins <= 2
    assert "hunter2" not in caplog.text


def test_the_password_can_come_from_a_file(tmp_path):
    (tmp_path / "password").write_bytes(onvif.PASSWORD.encode() + b"\r\n")
    with onvif.http(onvif.Camera(unseen_head())) as url:
        url = url.replace(f":{onvif.PASSWORD}", "")
        with motor_at(tmp_path, url, password_file=tmp_path / "password") as motor:
            assert motor.state().pose == (0, 0)


def test_a_relative_move_whose_reply_is_lost_is_not_made_twice(tmp_path):
    camera = onvif.Camera(unseen_head(), (RELATIVE,), hangs_up_after=(RELATIVE,))
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor, refused("no_motor"):
        go(motor, (0.1, 0))
    assert camera.heard.count(RELATIVE) == 1


def test_relative_moves_need_no_position(tmp_path):
    camera = onvif.Camera(unseen_head(), (RELATIVE,), tells_position=False)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (0.1, 0)).pose == (0.1, 0)
        assert camera.head.motor_deg[0] == pytest.approx(20.4)


def test_pulses_end_on_a_camera_that_has_neither_status_nor_stop(tmp_path):
    camera = onvif.Camera(unseen_head(), (CONTINUOUS,), refuses=("GetStatus", "Stop"))
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        go(motor, (0, -0.1))
        assert camera.head.motor_deg[1] < 0
        assert not camera.head.remaining_s


def test_a_move_shorter_than_the_cameras_answer_is_made_as_two_pulses(tmp_path):
    camera = onvif.Camera(unseen_head(), (CONTINUOUS,), tells_position=False)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        camera.answer_s = 0.15
        start = go(motor, (0.1, 0))
        directions, really_go = [], camera.head.go
        camera.head.go = lambda goal_deg, speed: (
            directions.append(goal_deg[0] > 0),
            really_go(goal_deg, speed),
        )
        go(motor, (start.pose[0] + 0.075, 0))
    assert directions == [False, True]


def test_an_unknown_profile_is_answered_with_those_that_move(tmp_path):
    with onvif.http(onvif.Camera(unseen_head())) as url:
        assert "one of: main" in fault_of(tmp_path, url, "profile=still")
