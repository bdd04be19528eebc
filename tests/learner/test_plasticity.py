import dataclasses

import pytest

from benchmarks import scenarios
from oculo.messages.learner import Look
from oculo_learner.looking import look


@pytest.mark.parametrize("change", scenarios.CHANGES)
def test_a_changed_camera_is_relearned_within_three_looks(head, eye, random, change):
    head.sim.rig = dataclasses.replace(head.sim.rig, **scenarios.CHANGES[change])
    for looked, miss_px in [scenarios.random_look(head, eye, random) for _ in range(6)][3:]:
        assert looked.saccades == 1
        assert miss_px <= 20


def test_a_new_resolution_needs_no_relearning(head, eye, random):
    head.sim.rig = dataclasses.replace(head.sim.rig, width=960, height=720)
    looked, miss_px = scenarios.random_look(head, eye, random)
    assert (looked.saccades, eye.map.changes) == (1, 0)
    assert miss_px < 2


@pytest.mark.parametrize("name", scenarios.ACCIDENTS)
def test_an_accident_does_not_damage_the_map(head, eye, random, name):
    with scenarios.accident(head, name):
        for x, y in [(500, 150), (200, 330)]:
            look(eye, Look(x=x, y=y))
    looked, miss_px = scenarios.random_look(head, eye, random)
    assert (looked.saccades, eye.map.changes) == (1, 0)
    assert miss_px < 2


def test_a_motor_that_once_slips_unknown_to_itself_does_not_damage_the_map(head, eye, random):
    move = head.move
    head.move = lambda goal, _: move((goal[0] / 2, goal[1])).model_copy(update={"pose": goal})
    start = eye.view()
    step = eye.step(start, eye.map.plan(start.retina.point((600, 240)), start.stance))
    assert step.pair.distance_px < 160
    head.move = move
    head.wait(5)
    looked, miss_px = scenarios.random_look(head, eye, random)
    assert (looked.saccades, eye.map.changes) == (1, 0)
    assert miss_px < 2
