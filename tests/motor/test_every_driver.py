"""What holds for every kind of head, through its real library, against a fake at the wire."""

import numpy as np
import pytest

from tests.harness.fakes.heads import HEADS, unseen_head
from tests.harness.waiting import until
from tests.motor.driving import go, meanwhile, motor_at, probes_away, refused


@pytest.mark.parametrize("kind", HEADS)
def test_connecting_stopping_and_restarting_move_nothing_and_a_move_goes_where_it_is_sent(kind, tmp_path):
    head = unseen_head()
    with HEADS[kind](head) as url:
        with motor_at(tmp_path, url) as motor:
            motor.stop()
            start = motor.resume()
            assert head.moves == 0

            goal = probes_away(start, 2, -1)
            arrived = go(motor, goal)
            until(lambda: not head.remaining_s)
            left_deg, moves = head.motor_deg, head.moves
        assert arrived.pose == pytest.approx(goal, abs=start.axes[0].probe * (3 if "pulses" in kind else 0.1))
        assert list(np.sign(left_deg)) == [1, -1]
        assert max(abs(left_deg)) < 30

        with motor_at(tmp_path, url) as motor:
            assert motor.state().pose == pytest.approx(arrived.pose, abs=start.axes[0].probe / 10)
            assert (motor.state().axes, motor.state().units) == (start.axes, start.units)
        assert head.moves == moves


@pytest.mark.parametrize("kind", HEADS)
def test_a_stop_interrupts_a_move(kind, tmp_path):
    head = unseen_head(speed_deg_s=60 if kind in ("pca9685", "uvc-echoing") else 5)
    slowly = "" if kind.startswith(("visca", "onvif")) else "speed=10"
    with HEADS[kind](head) as url, motor_at(tmp_path, url, slowly) as motor:
        goal = probes_away(motor.state(), 20 if "pulses" in kind else 7, 0)
        with meanwhile(go, motor, goal) as move:
            until(lambda: head.motor_deg[0] > 0.5)
            stopped = motor.stop()
            with refused("stopped"):
                move.result()
        assert stopped.stopped
        until(lambda: not head.remaining_s)
        assert head.motor_deg[0] < (80 if "pulses" in kind else 14)
        with refused("stopped"):
            go(motor, stopped.pose)


@pytest.mark.parametrize(
    "kind", ["visca-tcp", "onvif-absolute", "onvif-relative", "uvc", "dynamixel", "feetech"]
)
def test_a_move_that_is_acknowledged_while_nothing_turns_reports_the_true_pose(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.uvc.Uvc.start_s", 0.1)
    head = unseen_head()
    with HEADS[kind](head) as url, motor_at(tmp_path, url) as motor:
        before = go(motor, probes_away(motor.state(), 1, 1))
        head.stalled = True
        after = go(motor, probes_away(before, 3, 0))
    assert after.units == before.units
    assert after.pose == pytest.approx(before.pose, abs=before.axes[0].probe / 10)
