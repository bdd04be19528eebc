"""From a blank map to single-saccade aim, on rendered pictures, judged by the simulator's ground truth."""

import dataclasses

import numpy as np
import pytest

from oculo.messages.motor import Axis
from oculo_learner.control.explore import explore
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.scene.map import SceneMap
from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead

PHOTOGRAPHS = ["autoshop_01", "brown_photostudio_02", "fishermans_bastion", "niagara_falls"]


def check(case, panorama, seed):
    misses_px, expected_px = scenarios.aiming_trial(case, panorama, seed, targets=30)
    assert misses_px.max() <= 20
    assert np.median(misses_px) <= min(2, 3 * expected_px)


@pytest.mark.parametrize(
    ("seed", "case"), [(n, case) for n, case in enumerate(scenarios.AIMING_CASES) if "1080" not in case]
)
def test_a_few_moves_give_one_saccade_aim(seed, case):
    check(case, "generated", seed)


@pytest.mark.ci
@pytest.mark.parametrize(("seed", "case"), list(enumerate(scenarios.AIMING_CASES))[:-1])
def test_so_they_do_on_photographs(test_data, seed, case):
    check(case, str(test_data / "panoramas" / f"{PHOTOGRAPHS[seed % 4]}.jpg"), seed)


def test_learning_stops_by_itself_near_where_it_began(head):
    learned = explore(SaccadeController(head, SceneMap()), None, "green")
    assert (learned.moves, head.sim.moves, learned.good) == (6, 6, True)
    assert np.abs(head.sim.motor_deg).max() < 6


def test_a_map_of_two_moves_knows_that_it_is_poor(head):
    learned = explore(controller := SaccadeController(head, SceneMap()), 2, "green")
    misses_px = scenarios.misses_px(head.sim.rig, scenarios.map_aimer(controller.map), 0, 30)
    assert (head.sim.moves, learned.good) == (2, False)
    assert learned.expected_miss_px > max(np.median(misses_px) / 2, 2)


@pytest.mark.parametrize(
    ("fault", "words"), [("light", "too little"), ("frozen", "does not move"), ("stalled", "does not move")]
)
def test_learning_gives_up_with_the_reason_and_goes_back(head, fault, words):
    head.sim.rig = dataclasses.replace(head.sim.rig, fps=4)
    head.fps = 4
    setattr(head.sim, fault, fault != "light")
    learned = explore(controller := SaccadeController(head, SceneMap()), None, "green")
    assert words in learned.note
    assert controller.map.blank
    assert head.sim.motor_deg.tolist() == [0, 0]


def test_it_learns_from_a_corner_of_its_travel(head):
    head.move((1e5, 1e5))
    head.wait(5)
    assert explore(SaccadeController(head, SceneMap()), 16, "green").good


def test_it_keeps_within_the_motors_limits_and_largest_step(head):
    head.axes = (Axis(low=-120, high=400, probe=48, max_step=100, resolution=1),) * 2
    controller, poses = SaccadeController(head, SceneMap()), [(0, 0)]
    controller.on_saccade = lambda step: poses.append(step.end.motor.pose)
    explore(controller, 10, "green")
    assert -120 <= np.min(poses) < np.max(poses) <= 400
    assert np.abs(np.diff(poses, axis=0)).max() <= 100


def test_sloppy_motors_are_expected_to_miss_and_are_corrected(panorama, random):
    class Sloppy(VirtualHead):
        """Each move is off by a tenth, and the head only reckons where it is."""

        reckoned = (0.0, 0.0)

        def state(self, fresh=False):
            return super().state().model_copy(update={"pose": self.reckoned})

        def move(self, goal, planned_from=None):
            step, self.reckoned = np.subtract(goal, self.reckoned) * random.normal(1, 0.1, 2), goal
            return super().move(tuple(super().state().pose + step))

    head = Sloppy(presets.preset("level"), world.World(panorama))
    controller = scenarios.learned(head, 14)
    looks = [scenarios.random_look(head, controller, random) for _ in range(7)]
    assert 5 < controller.map.expected_miss_px < 60
    assert all(looked.fixated and miss_px <= 22 for looked, miss_px in looks)
    assert np.median([looked.saccades for looked, _ in looks]) <= 2
