from contextlib import nullcontext
from datetime import timedelta

import numpy as np
import pytest

from tests.harness.fakes import onvif
from tests.harness.fakes.heads import unseen_head
from tests.harness.fakes.onvif import ABSOLUTE, CONTINUOUS, RELATIVE
from tests.motor.driving import fault_of, go, motor_at, plan, probes_away, refused


@pytest.fixture(autouse=True)
def _quick_to_see_a_stall(monkeypatch):
    monkeypatch.setattr("oculo_motor.driver.LONGEST_START_S", 0.3)
    monkeypatch.setattr("oculo_motor.drivers.onvif_moves.TRUST_MOVING_S", 1.0)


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
                # Against the first nudge, which could otherwise end on the goal and leave nothing to prove.
                assert go(motor, probes_away(motor.state(), -2, 0)).units == "ONVIF position"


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


def placed(pan_deg, **rig):
    head = unseen_head(**rig)
    head.go((pan_deg, 0), 1e9)
    return head


def watched(head):
    """Gives the pans at which each later command found the head."""
    pans_deg = []
    for name in ("go", "halt"):
        act = getattr(head, name)
        setattr(head, name, lambda *given, act=act: (pans_deg.append(head.motor_deg[0]), act(*given)))
    return pans_deg


def probe(motor):
    return go(motor, probes_away(motor.state(), 1, 0))


def test_a_false_position_is_never_moved_by_and_that_is_remembered(tmp_path):
    camera = onvif.Camera(placed(-80), false_position=(0.5, 0))
    with onvif.http(camera) as url:
        for _ in range(2):
            with motor_at(tmp_path, url) as motor:
                assert probe(motor).units.startswith("seconds")
    assert not {ABSOLUTE, RELATIVE} & set(camera.heard)
    assert camera.heard.count(CONTINUOUS) == 3


def test_a_position_that_only_seemed_false_is_trusted_once_it_follows(tmp_path):
    camera = onvif.Camera(unseen_head())
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        camera.head.stalled = True
        assert probe(motor).units.startswith("seconds")
        camera.head.stalled = False
        assert [probe(motor).units for _ in range(2)][-1] == "ONVIF position"


def test_pulses_that_never_show_prove_nothing_against_the_position(tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.driver.LONGEST_START_S", 1.0)
    camera = onvif.Camera(unseen_head(start_s=0.7), stop_cancels=True)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert probe(motor).units.startswith("seconds")
        for _ in range(2):
            move = plan(motor.state(), probes_away(motor.state(), 1, 0))
            units = motor.move(move.model_copy(update={"last_unseen": True})).units
        assert units == "ONVIF position"


@pytest.mark.parametrize(
    "faults", [{}, {"scale": 4000, "lists_space": False}], ids=["", "with no known scale"]
)
def test_a_relative_move_that_runs_on_is_halted_and_not_used_again(tmp_path, faults):
    camera = onvif.Camera(
        unseen_head(travel_deg=(9000 if faults else 170, 45)), (RELATIVE, CONTINUOUS), **faults
    )
    camera.relative_runs_on = True
    camera.head.go((10, 0), 1e9)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert probe(motor).units.startswith("seconds")
        assert not camera.head.remaining_s
        probe(motor)
    assert camera.heard.count(RELATIVE) == 1


@pytest.mark.parametrize("scale", [180, 4000])
def test_positions_in_degrees_or_steps_are_moved_by_in_their_own_space(tmp_path, scale):
    camera = onvif.Camera(placed(60), scale=scale)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert motor.state().axes[1].high == scale
        assert probe(motor).units == "ONVIF position"
    assert camera.head.motor_deg[0] == pytest.approx(60 + 2.4, abs=0.01)


@pytest.mark.parametrize("pan_deg", [0, 60])
def test_a_position_outside_the_range_that_the_camera_claims_is_not_moved_by(tmp_path, pan_deg):
    camera = onvif.Camera(placed(pan_deg), scale=4000, lists_space=False)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert [probe(motor).units for _ in range(2)] == 2 * ["ONVIF translation"]
    assert ABSOLUTE not in camera.heard


def test_a_pan_that_wraps_crosses_the_seam_both_ways_and_never_goes_the_long_way(tmp_path):
    camera = onvif.Camera(placed(171, travel_deg=(9000, 45)), wraps=True)
    pans_deg = watched(camera.head)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        for pan in (1.1, 0.9):
            assert go(motor, (pan, 0.2)).pose == pytest.approx((pan, 0.2))
            assert list(camera.head.motor_deg) == pytest.approx([180 * pan, 9])
    assert np.ptp(pans_deg) < 180


def test_a_pan_that_ends_at_its_edge_stays_there(tmp_path):
    camera = onvif.Camera(placed(114))
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (1.1, 0)).pose == pytest.approx((1, 0), abs=0.002)
        with refused("limits"):
            go(motor, (1.1, 0))


@pytest.mark.parametrize(
    "faults", [{"GetStatus": 1}, {ABSOLUTE: 1}, {ABSOLUTE: 4}, {CONTINUOUS: 1}, {"Stop": 1}], ids=str
)
def test_a_passing_fault_condemns_no_mode(tmp_path, faults):
    camera = onvif.Camera(unseen_head(), passing_faults=dict(faults))
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        state = [go(motor, (0.1, 0)) for _ in range(2)][-1]
    assert (state.units, state.pose) == ("ONVIF position", (0.1, 0))
    assert not any(camera.passing_faults.values())


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256"])
def test_http_digest_is_answered_with_no_move_made_twice(tmp_path, algorithm):
    camera = onvif.Camera(unseen_head(), (RELATIVE,), digest=algorithm)
    with onvif.http(camera) as url:
        with motor_at(tmp_path, url) as motor:
            probe(motor)
        assert (camera.head.moves, camera.wrong_logins) == (1, 0)
        assert "refuses the login" in fault_of(tmp_path, url.replace(onvif.PASSWORD, "wrong"))
        assert camera.wrong_logins <= 2


def test_a_camera_that_starts_late_keeps_its_mode(tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.driver.LONGEST_START_S", 4.0)
    monkeypatch.setattr("oculo_motor.drivers.onvif_moves.TRUST_MOVING_S", 0)
    with onvif.http(onvif.Camera(unseen_head(start_s=0.7))) as url, motor_at(tmp_path, url) as motor:
        assert (state := go(motor, (0.1, 0))).pose == (0.1, 0)
    assert state.units == "ONVIF position"


@pytest.mark.ci
@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_a_pulse_does_not_run_for_as_long_as_a_slow_camera_takes_to_answer(tmp_path, one_at_a_time):
    faults = {"tells_position": False, "answer_s": 1.0, "one_at_a_time": one_at_a_time}
    camera = onvif.Camera(unseen_head(), (CONTINUOUS,), **faults)
    outcome = refused("no_motor", "too slowly") if one_at_a_time else nullcontext()
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor, outcome:
        go(motor, (0.2, 0))
    assert camera.head.motor_deg[0] == 0 if one_at_a_time else 5 < camera.head.motor_deg[0] < 45
