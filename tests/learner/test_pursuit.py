"""Smooth following on a simulated conference camera, judged by its ground truth."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo_learner.control.pursuit.survey import MOST_COMMANDS, fit_axis, learn_dynamics
from oculo_learner.control.saccade import SaccadeController
from oculo_sim import people, world
from oculo_sim.motor import Mechanics, Motor
from oculo_sim.rig import direction
from tests.harness import pursuit
from tests.harness.pursuit import TruthHead

RIG = pursuit.conference_rig("srg", stream_s=0.3, command_s=0.2, zoom_slows=0.4)
BLANK = world.World(np.zeros((2, 2, 3), np.uint8), grain=0)


@pytest.fixture(scope="module")
def surveyed():
    head = TruthHead(RIG, BLANK)
    return head, pursuit.ready(head)


@pytest.fixture
def head():
    return TruthHead(RIG, BLANK, 1)


@pytest.fixture
def controller(head, surveyed):
    controller = SaccadeController(head, surveyed[1].map.snapshot())
    controller.dynamics = surveyed[1].dynamics
    return controller


def follow(head, pursuer, route, seconds):
    head.route = route
    return pursuit.trace(head, pursuer.tick, route, seconds)


def test_a_survey_finds_the_speeds_and_delays_and_goes_back(surveyed):
    head, dynamics = surveyed[0], surveyed[1].dynamics
    true_deg_s = [RIG.speed_at(level + 1) for level in range(len(dynamics.speeds[0]))]
    assert np.divide(dynamics.speeds[0], 14.4) == pytest.approx(true_deg_s, rel=0.15)
    assert (dynamics.stream_delay_s, dynamics.command_delay_s) == pytest.approx((0.3, 0.2), abs=0.03)
    assert dynamics.accelerations[0] / 14.4 == pytest.approx(200, rel=0.3)
    assert dynamics.slowing == pytest.approx([1, 0.4**0.5, 0.4], rel=0.1)
    assert (*head.sim.motor_deg, head.sim.zoom) == (0, 0, 0)
    assert head.sim.moves <= MOST_COMMANDS


@settings(max_examples=5)
@given(st.floats(0.05, 0.8), st.sampled_from([-1, 1]))
def test_the_fit_is_not_fooled_by_a_delay_or_a_sign(delay_s, sign):
    motor, levels = Motor(), np.array([1, -2, 4, -6, 0])
    sent_s = np.arange(5) * (delay_s + 0.5)
    for time_s, level in zip(sent_s, levels, strict=True):
        motor.go(Mechanics(-1e5, 1e5, 30.0 * abs(level), 3e3), sign * level * 1e4 or None, time_s + delay_s)
    times_s = np.arange(0, sent_s[-1] + delay_s + 0.3, 0.08)
    places = np.round([motor.reading(time_s) for time_s in times_s])
    found_s, _, speeds = fit_axis(times_s, places, sent_s, levels, delay_s + 0.06)
    assert (found_s, speeds[-1] / 180) == pytest.approx((delay_s, sign), abs=0.05)


def test_a_head_that_does_not_move_is_given_no_dynamics(head, controller):
    head.sim.stalled = True
    head.camera.delay.record(0.1, False)
    assert "by saccades" in learn_dynamics(controller, head)[1]
    assert controller.dynamics is None


def test_a_walker_is_kept_in_the_middle_third_smoothly(head, controller):
    run = follow(
        head, pursuit.pursuer(head, controller), people.strolling(15, 3, 45, start_s=head.time_s), 30
    )
    assert (run.in_middle_third >= 0.95, run.stays_in_picture, run.roughness < 2.2) == (True, True, True)


def test_delays_and_speeds_that_have_changed_are_learned_while_following(head, controller):
    head.sim.rig = dataclasses.replace(RIG, delay_s=0.15, speed_deg_s=RIG.speed_deg_s * 0.8)
    before = controller.dynamics
    follow(head, pursuit.pursuer(head, controller), people.strolling(15, 3, 45, start_s=head.time_s), 40)
    assert controller.dynamics.stream_delay_s == pytest.approx(0.15, abs=0.03)
    assert min(np.divide(controller.dynamics.speeds[0], before.speeds[0])) == pytest.approx(0.82, abs=0.06)


def test_someone_who_sways_is_framed_once_and_then_nothing_moves(head, controller):
    head.kind, head.size_deg = "person", (4, 14)
    pursuer, route = pursuit.pursuer(head, controller, shot="full"), people.swaying(1, 2, azimuth_deg=12)
    follow(head, pursuer, route, 12)
    run = follow(head, pursuer, route, 30)
    assert (run.starts <= 1, np.ptp(run.zooms), run.in_middle_third) == (True, 0, 1)
    top, bottom = head.sim.pixel_of([direction(12, -3 + way * 7) for way in (1, -1)])[:, 1]
    assert (bottom - top) / 480 == pytest.approx(0.7, abs=0.1)


def test_a_medium_shot_leaves_headroom_and_widens_for_a_walk_and_a_loss(head, controller):
    head.kind, head.size_deg = "person", (4, 12)
    pursuer = pursuit.pursuer(head, controller, shot="medium")
    close = follow(head, pursuer, world.fixed(0, 0), 16).zooms[-1]
    assert head.sim.pixel_of(direction(0, 6))[1] / 480 == pytest.approx(0.12, abs=0.1)
    walk = follow(head, pursuer, people.strolling(5, 1, elevation_deg=0, start_s=head.time_s), 6)
    assert walk.zooms.min() < close - 0.1
    assert np.abs(walk.errors[:, 0]).max() < 0.5
    assert follow(head, pursuer, world.fixed(170, 0), 8).zooms[-1] < 0.05


def test_the_head_keeps_to_the_stage(head, controller):
    pursuer = pursuit.pursuer(head, controller, within=np.array([(-144.0, -600), (144, 600)]))
    run = follow(head, pursuer, world.to_and_fro(25, 10, start_s=head.time_s), 10)
    assert (run.head_deg[:, 0].min(), run.head_deg[:, 0].max()) == pytest.approx((-10, 10), abs=3)
    assert np.abs(run.head_deg[:, 0]).max() < 11


@pytest.mark.parametrize(
    "route", [world.fixed(0, 0), lambda time_s: (3 * (time_s - 100), 0)], ids=["still", "moving"]
)
def test_the_operator_wins_until_ten_quiet_seconds_have_passed(head, controller, route):
    pursuer = pursuit.pursuer(head, controller)
    follow(head, pursuer, route, 3)
    pursuit.trace(
        head, lambda: pursuer.tick() or head.sim.drive((25, 0)), route, 0.9
    )  # A joystick repeats itself.
    head.sim.halt()
    assert np.ptp(follow(head, pursuer, route, 9).head_deg[10:], axis=0).tolist() == [0, 0]
    assert abs(follow(head, pursuer, route, 8).errors[-1, 0]) < 0.1


def test_a_frozen_stream_does_not_lead_the_head_away(head, controller):
    pursuer, route = pursuit.pursuer(head, controller), world.fixed(20, 0)
    head.route = route
    frozen = head.detect("tag", None, 0)
    head.detect = lambda *_: frozen.model_copy(update={"number": head._frames, "time_s": head.time_s})
    run = follow(head, pursuer, route, 10)
    assert np.abs(run.head_deg).max() < 25
    assert not pursuer.moving


def test_a_subject_about_to_escape_gets_a_saccade(head, controller):
    controller.dynamics = controller.dynamics.model_copy(
        update={"speeds": tuple(speeds[:8] for speeds in controller.dynamics.speeds)}
    )
    began_s = head.time_s
    run = follow(
        head, pursuit.pursuer(head, controller), lambda time_s: (min(15 * (time_s - began_s), 70), 0), 8
    )
    assert abs(run.errors[-1, 0]) < 0.45


def test_a_lost_subject_sends_the_head_home(head, controller):
    pursuer = pursuit.pursuer(head, controller, home=(-72.0, 0.0))
    follow(head, pursuer, world.fixed(20, 0), 4)
    assert follow(head, pursuer, world.fixed(170, 0), 6).head_deg[-1].tolist() == pytest.approx([-5, 0])
