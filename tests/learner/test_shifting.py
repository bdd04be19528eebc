"""Shifts and jogs, judged by the simulator's ground truth."""

import dataclasses

import numpy as np
import pytest

from oculo.errors import OculoError
from oculo.messages.learner import Jog, Look, Shift
from oculo.messages.motor import Axis
from oculo_learner.control.jog import Jogger
from oculo_learner.control.look import look
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.control.shift import shift
from oculo_learner.maps.scene.map import SceneMap
from oculo_sim import presets, world
from oculo_sim.rig import Rig
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead

CENTRE = np.array([319.5, 239.5])


def shifted(controller, head, offset_px):
    direction, moves = head.sim.direction_of(CENTRE + offset_px), head.sim.moves
    arrived = shift(controller, Shift(x=offset_px[0] / 320, y=-offset_px[1] / 240), None)
    return arrived, head.sim.moves - moves, head.sim.pixel_of(direction) - CENTRE


@pytest.mark.parametrize("offset_px", [(3, 0), (0, -10), (-320, 240)])
def test_a_shift_is_one_saccade_with_no_dead_zone(controller, head, offset_px):
    arrived, moves, miss_px = shifted(controller, head, offset_px)
    assert (arrived.reached, moves) == (True, 1)
    assert np.hypot(*miss_px) < 1.5


def test_no_shift_moves_nothing_even_with_a_blank_map(head):
    assert shift(SaccadeController(head, SceneMap()), Shift(x=0, y=0), None).reached
    assert head.sim.moves == 0


def test_a_shift_beyond_one_limit_still_turns_the_other_axis(controller, head):
    head.axes = head.axes[0], Axis(low=-100, high=100, probe=48, max_step=65535, resolution=1)
    head.move((0, 0))
    arrived, moves, miss_px = shifted(controller, head, (200, -200))
    assert (arrived.reached, moves, "beyond the head's travel" in arrived.note) == (False, 1, True)
    assert abs(miss_px[0]) < 3


def test_a_zoom_that_the_head_lacks_is_refused_before_it_turns(controller, head):
    with pytest.raises(OculoError, match="no zoom"):
        shift(controller, Shift(x=0.5, y=0, zoom=0.1), None)
    assert head.sim.moves == 0


def jogged(controller, head, jog, seconds):
    jogger, until_s = Jogger(controller, head), head.time_s + seconds
    while (began_s := head.time_s) < until_s:
        head.wait(began_s + jogger.tick(jog) - head.time_s)
    jogger.halt()
    head.wait(0.5)


@pytest.mark.parametrize("drives", [False, True], ids=["by steps", "driven"])
def test_a_jog_runs_rightwards_and_upwards_in_the_picture(panorama, drives):
    rig = Rig(fps=12, drives=drives, speed_deg_s=96, mirror=True, roll_deg=90, steps_per_degree=(-20, 33))
    controller = scenarios.learned(head := VirtualHead(rig, world.World(panorama)))
    for jog, way in [(Jog(pan=0.2, tilt=0), (-1, 0)), (Jog(pan=0, tilt=0.2), (0, 1))]:
        ahead = head.sim.direction_of(CENTRE)
        jogged(controller, head, jog, 0.6)
        went_px = head.sim.pixel_of(ahead) - CENTRE
        assert 50 < went_px @ way < 160
        assert np.hypot(*went_px) < 1.05 * went_px @ way


def test_a_head_that_has_learned_nothing_can_be_jogged_and_zoomed(panorama):
    head = VirtualHead(dataclasses.replace(presets.preset("zoom"), drives=False), world.World(panorama))
    jogged(SaccadeController(head, SceneMap()), head, Jog(pan=0.5, tilt=0, zoom=1), 0.6)
    assert (head.sim.motor_deg[0] > 2, head.sim.motor_deg[1], head.sim.zoom > 0.1) == (True, 0, True)


def test_a_frame_from_just_after_a_jog_can_be_clicked(controller, head):
    jogged(controller, head, Jog(pan=0.2, tilt=0), 0.3)
    shown, target = head.newest().number, head.sim.direction_of((500, 300))
    assert look(controller, Look(x=500, y=300, frame=shown)).fixated
    assert head.sim.miss_px(target) < 3
