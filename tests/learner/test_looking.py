import dataclasses

import numpy as np
import pytest

from oculo.errors import OculoError
from oculo.messages.learner import Look
from oculo.messages.motor import Axis
from oculo_learner.control.look import look
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.paper import PaperMap, StoredPaperMap
from oculo_learner.maps.scene.map import SceneMap
from oculo_learner.vision import matching
from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead


def test_the_reported_miss_is_the_true_one(head, controller):
    head.sim.rig = dataclasses.replace(head.sim.rig, fov_deg=57.5)
    target = head.sim.direction_of((560, 100))
    looked = look(controller, Look(x=560, y=100))
    assert (looked.saccades, looked.fixated) == (1, True)
    assert 8 < looked.error_px == pytest.approx(head.sim.miss_px(target), abs=1)


@pytest.mark.parametrize(("x", "follows_it"), [(468, True), (385, False)])
def test_a_point_on_a_passer_by_goes_with_it_and_one_beside_it_does_not(head, controller, x, follows_it):
    head.sim.world.things = [world.passer_by(lambda _: (15 + 3 * head.sim.motor_deg.any(), 0))]
    scene_point = head.sim.direction_of((x, 240))
    assert look(controller, Look(x=x, y=240)).fixated
    assert head.sim.miss_px(scene_point) == pytest.approx(29 * follows_it, abs=3)


def test_a_point_in_the_fovea_costs_no_move(head, controller):
    looked = look(controller, Look(x=330, y=240))
    assert (looked.saccades, looked.fixated, looked.error_px, head.sim.moves) == (0, True, 10.5, 0)


@pytest.mark.parametrize(("x", "y"), [(-1, 5), (640, 5), (5, 480), (1e300, 0)])
def test_a_point_outside_the_picture_is_refused_even_by_a_blank_map(head, x, y):
    with pytest.raises(OculoError, match="x runs from 0 to 639"):
        look(SaccadeController(head, SceneMap()), Look(x=x, y=y))
    assert head.sim.moves == 0


def test_a_point_beyond_the_limits_moves_nothing(head, controller):
    head.axes = (Axis(low=-100, high=100, probe=48, max_step=200, resolution=1),) * 2
    looked = look(controller, Look(x=600, y=240))
    assert (looked.outcome, looked.fixated, head.sim.moves) == ("out_of_reach", False, 0)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [("end stop", "out_of_reach"), ("stalled motor", "stalled"), ("frozen stream", "stalled")],
)
def test_a_move_that_gets_nowhere_is_named_and_teaches_nothing_false(head, controller, name, outcome):
    with scenarios.accident(head, name):
        looked = look(controller, Look(x=600, y=240))
    assert (looked.outcome, looked.fixated) == (outcome, False)
    assert looked.saccades <= 2
    assert looked.error_px > 200


def test_a_covered_lens_confirms_nothing(head, controller):
    head.sim.light = 0
    looked = look(controller, Look(x=600, y=240))
    assert (looked.outcome, looked.fixated, looked.saccades, looked.error_px) == (
        "unconfirmed",
        False,
        1,
        None,
    )


def test_a_blank_map_explores_and_then_finds_the_point_that_was_meant(head):
    target = head.sim.direction_of((100, 400))
    looked = look(SaccadeController(head, SceneMap()), Look(x=100, y=400))
    assert (looked.explored, looked.saccades) == (6, 1)
    assert head.sim.miss_px(target) < 2


def test_the_point_that_was_meant_is_found_though_the_head_drifted_as_it_explored(head):
    target, controller = head.sim.direction_of((100, 400)), SaccadeController(head, SceneMap())

    def slip(_):
        if head.sim.moves == 2:
            head.sim.rig = dataclasses.replace(head.sim.rig, base_pitch_deg=-4)

    controller.on_saccade = slip
    assert look(controller, Look(x=100, y=400)).fixated
    assert head.sim.miss_px(target) < 20


def test_the_papers_learner_refuses_a_frame_from_another_pose(head):
    controller = SaccadeController(head, PaperMap(StoredPaperMap(reach=(300, 300), links=[(100, 50, 0)])))
    frame = controller.view().frame.number
    head.move((200, 0))
    with pytest.raises(OculoError, match="moved since that frame"):
        look(controller, Look(x=500, y=240, frame=frame))


def test_a_few_matches_that_jitter_do_not_outvote_a_still_picture(random):
    before = np.r_[random.uniform(-110, 110, (60, 2)), [(-300, -220), (300, -220), (300, 220), (-300, 220)]]
    after = before + np.r_[np.zeros((60, 2)), np.full((4, 2), 2.5)]
    agreed = matching.scene(matching.Matches(before, after), expected=before)
    assert np.array_equal(agreed.before, agreed.after)


def test_the_papers_learner_finds_a_point_from_a_blank_map(head):
    target = head.sim.direction_of((420, 300))
    looked = look(SaccadeController(head, PaperMap(seed=7)), Look(x=420, y=300))
    assert looked.fixated
    assert looked.saccades > 1
    assert 20 > head.sim.miss_px(target) == pytest.approx(looked.error_px, abs=3)


def test_a_lone_target_confirms_a_look_in_a_blank_world():
    head = VirtualHead(presets.preset("level"), world.load("blank"))
    controller = scenarios.learned(head, 40)
    [ball] = head.frame("green", None).targets
    looked = look(controller, Look(x=ball.x, y=ball.y))
    assert (looked.saccades, looked.fixated) == (1, True)


def test_a_point_from_an_earlier_frame_is_aimed_from_that_frames_pose(head, controller):
    frame, target = controller.view().frame.number, head.sim.direction_of((200, 300))
    look(controller, Look(x=560, y=100))
    assert look(controller, Look(x=200, y=300, frame=frame)).saccades == 1
    assert head.sim.miss_px(target) < 2


def test_a_frame_from_during_a_move_is_refused(head, controller):
    frame = controller.view().frame.number
    look(controller, Look(x=560, y=100))
    with pytest.raises(OculoError, match="during a move"):
        look(controller, Look(x=200, y=300, frame=frame + 3))
    assert head.sim.moves == 1


def test_the_map_reads_in_reverse(head, controller):
    view = controller.view()
    target = head.sim.direction_of((100, 100))
    end = view.stance.moved_to(head.move((-150, 90)).pose)
    [after] = controller.map.predict(view.retina.point([(100, 100)]), view.stance, end)
    assert np.allclose(view.retina.pixel(after), head.sim.pixel_of(target), atol=1)
