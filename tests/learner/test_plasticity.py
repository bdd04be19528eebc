import dataclasses

import numpy as np
import pytest

from oculo.messages.learner import Look
from oculo_learner.control.look import look
from oculo_learner.maps.observations import Observation
from oculo_learner.maps.scene import parameters
from oculo_learner.maps.scene.belief import refit
from oculo_sim import world
from tests.harness import scenarios


@pytest.mark.parametrize("change", scenarios.CHANGES)
def test_a_changed_camera_is_relearned_within_three_looks(head, controller, random, change):
    head.sim.rig = dataclasses.replace(head.sim.rig, **scenarios.CHANGES[change])
    for looked, miss_px in [scenarios.random_look(head, controller, random) for _ in range(6)][3:]:
        assert looked.saccades == 1
        assert miss_px <= 20
    assert not controller.travel.limits


def test_so_is_a_zoom_so_strong_that_the_old_moves_overshoot_the_picture(head, controller):
    head.sim.rig = dataclasses.replace(head.sim.rig, fov_deg=7)
    head.sim.world = world.World(np.tile(head.sim.world.panorama[::2, ::2], (6, 6, 1)))
    for pixel in [(600, 100), (50, 60), (560, 420), (100, 400)]:
        target = head.sim.direction_of(pixel)
        looked = look(controller, Look(x=pixel[0], y=pixel[1]))
    assert (looked.saccades, looked.explored, looked.fixated) == (1, 0, True)
    assert head.sim.miss_px(target) <= 20


def test_a_zoom_that_is_undone_costs_one_look(head, controller, random):
    rig = head.sim.rig
    head.sim.rig = dataclasses.replace(rig, **scenarios.CHANGES["1.5x zoom"])
    for x in (560, 100):
        look(controller, Look(x=x, y=100))
    head.sim.rig = rig
    look(controller, Look(x=560, y=400))
    assert scenarios.random_look(head, controller, random)[1] < 2
    assert len(controller.map.belief.pairs) > 6  # The old belief is back, and was not learned afresh.


def test_something_that_fills_the_view_for_many_moves_does_not_oust_the_map(head, controller, random):
    geometry, stance = controller.map.belief.geometry, controller.view().stance
    for move in [(208, -278), (-379, -58), (669, 252), (417, -180), (349, 10), (464, 71), (300, 90)]:
        start, stance = stance, stance.moved_to(stance.pose + move)
        before = random.uniform(-200, 200, (40, 2))
        controller.map.learn(
            Observation(start, stance, before, geometry.carry(before, start, stance) + np.array([255, 0]))
        )
    assert controller.map.previous is None
    looked, miss_px = scenarios.random_look(head, controller, random)
    assert (looked.saccades, miss_px < 20) == (1, True)


def test_a_new_resolution_needs_no_relearning(head, controller, random):
    head.sim.rig = dataclasses.replace(head.sim.rig, width=960, height=720)
    looked, miss_px = scenarios.random_look(head, controller, random)
    assert (looked.saccades, controller.map.previous) == (1, None)
    assert miss_px < 2


@pytest.mark.parametrize("name", scenarios.ACCIDENTS)
def test_an_accident_does_not_damage_the_map(head, controller, random, name):
    with scenarios.accident(head, name):
        for x, y in [(500, 150), (200, 330)]:
            look(controller, Look(x=x, y=y))
    looked, miss_px = scenarios.random_look(head, controller, random)
    assert (looked.saccades, controller.map.previous) == (1, None)
    assert miss_px < 2


def test_a_motor_that_once_slips_unknown_to_itself_does_not_damage_the_map(head, controller, random):
    move = head.move
    head.move = lambda goal, _: move((goal[0] / 2, goal[1])).model_copy(update={"pose": goal})
    start = controller.view()
    step = controller.step(start, controller.map.plan(start.retina.point((600, 240)), start.stance))
    assert step.pair.distance_px < 160
    head.move = move
    head.wait(5)
    looked, miss_px = scenarios.random_look(head, controller, random)
    assert (looked.saccades, controller.map.previous) == (1, None)
    assert miss_px < 2


@pytest.mark.parametrize("mirrored", [False, True])
def test_one_move_is_put_down_to_the_simplest_change(controller, random, mirrored):
    old, start = controller.map.belief, controller.view().stance
    numbers = old.geometry.numbers.copy()
    numbers[parameters.LOG_FOCAL] += np.log(1.5)
    true = old.geometry.mirrored() if mirrored else old.geometry.with_numbers(numbers)
    for move in random.choice([-1, 1], (8, 2)) * random.uniform(40, 100, (8, 2)):
        end, before = start.moved_to(start.pose + move), random.uniform(-200, 200, (40, 2))
        after = true.carry(before, start, end) + random.normal(0, 0.4, before.shape)
        assert refit(old, [Observation(start, end, before, after)]).geometry.hand == true.hand


def test_a_part_of_the_view_bears_out_a_change_that_the_whole_view_has_shown(controller, random):
    scene, stance = controller.map, controller.view().stance
    numbers = scene.belief.geometry.numbers.copy()
    numbers[parameters.LOG_FOCAL] += np.log(1.1)
    true = scene.belief.geometry.with_numbers(numbers)
    for move, spread_px, changes in [((-250, 0), 60, False), ((250, 50), 280, False), ((-250, 0), 60, True)]:
        start, stance = stance, stance.moved_to(stance.pose + move)
        before = random.uniform(-spread_px, spread_px, (40, 2))
        scene.learn(Observation(start, stance, before, true.carry(before, start, stance)))
        assert (scene.previous is not None) == changes
