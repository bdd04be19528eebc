import dataclasses

import numpy as np
import pytest

from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead


@pytest.fixture(scope="module")
def panorama():
    return world.load("generated").panorama


def move_and_settle(head, goal):
    """How old the settled frame's picture is, counted from the end of the move. Negative is too early."""
    head.frame(None, None)
    head.move(goal)
    ended_s = head.time_s
    return head.settle(None).time_s - head.sim.rig.delay_s - ended_s


@pytest.mark.parametrize("delay_s", [0, 0.6, 2.0])
@pytest.mark.parametrize("busy", [False, True])
def test_no_frame_from_before_or_during_a_move_is_given_and_the_delay_is_learned(panorama, delay_s, busy):
    rig = dataclasses.replace(presets.preset("cheap"), delay_s=delay_s, clock=True, fps=12)
    head = VirtualHead(rig, world.World(panorama))
    if busy:
        head.sim.world.things = scenarios.crowd(head, np.random.default_rng(0))
    ages_s = [move_and_settle(head, goal) for goal in [(40, 0), (400, 100), (380, 100)]]
    assert min(ages_s) >= 0
    assert ages_s[-1] < 0.35
    assert head.camera.delay.seconds == pytest.approx(delay_s, abs=0.15)


def test_a_delay_that_grows_is_waited_for(panorama):
    head = VirtualHead(presets.preset("level"), world.World(panorama))
    move_and_settle(head, (100, 0))
    head.sim.rig = dataclasses.replace(head.sim.rig, delay_s=0.8)
    head.wait(1)
    assert move_and_settle(head, (0, 0)) >= 0


def test_a_motor_that_says_too_soon_that_it_has_arrived_is_waited_for(panorama):
    head = VirtualHead(dataclasses.replace(presets.preset("level"), speed_deg_s=20), world.World(panorama))
    move_and_settle(head, (50, 0))
    head.sim.go((25, 0))
    head.settle(None)
    assert head.sim.remaining_s == 0


def test_the_wait_is_bounded_when_nothing_shows_and_when_nothing_rests():
    head = VirtualHead(dataclasses.replace(presets.preset("level"), fps=8), world.load("blank"))
    head.sim.world.things = []
    assert move_and_settle(head, (100, 0)) < 3
    head.sim.world.things = [world.ball(world.to_and_fro(15, 20))]
    assert move_and_settle(head, (0, 0)) < 4.5


def test_a_picture_that_was_already_changing_is_waited_on_only_for_the_known_delay(panorama):
    head = VirtualHead(dataclasses.replace(presets.preset("level"), delay_s=0.3), world.World(panorama))
    move_and_settle(head, (100, 0))
    head.sim.world.things = [world.passer_by(world.to_and_fro(30, 8, start_s=head.time_s), 50)]
    head.frame(None, None)
    head.wait(0.2)
    assert all(0 <= move_and_settle(head, (pan, 0)) < 0.35 for pan in (40, 90, 140))
