"""Scenes and cameras that mislead: a look or a learn says no more than is true, and never swings the head."""

import dataclasses

import numpy as np
import pytest

from oculo.errors import OculoError
from oculo.messages.learner import Look
from oculo_learner.control.explore import explore
from oculo_learner.control.look import look
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.scene.map import SceneMap
from oculo_sim import world
from oculo_sim.rig import direction
from tests.harness import scenarios
from tests.harness.scenarios import LEVEL, spot_look
from tests.harness.virtual_head import VirtualHead


@pytest.fixture(scope="module")
def rooms():
    return {name: world.load(name) for name in ("tiles", "blinds")}


@pytest.fixture
def head(panorama):
    """Few frames a second make the long waits cheap."""
    return VirtualHead(dataclasses.replace(LEVEL, fps=4), world.World(panorama))


def change(head, **rig):
    head.sim.rig = dataclasses.replace(head.sim.rig, **rig)


def strays(head):
    """Gives a list that grows with how far the motors are from zero at each frame."""
    distances_deg = []
    head.on_frame = lambda: distances_deg.append(np.abs(head.sim.motor_deg).max())
    return distances_deg


@pytest.mark.parametrize("room", ["tiles", "blinds"])
def test_a_pattern_is_named_and_nothing_is_learned_from_it_or_acted_on(head, rooms, room):
    head.sim.world, controller, distances_deg = rooms[room], SaccadeController(head, SceneMap()), strays(head)
    with pytest.raises(OculoError, match="repeats itself") as caught:
        look(controller, Look(x=600, y=100))
    assert (caught.value.code, controller.map.blank) == ("blank_map", True)
    assert (head.sim.motor_deg.tolist(), max(distances_deg) < 10) == ([0, 0], True)


@pytest.mark.parametrize("room", ["tiles", "blinds"])
def test_on_a_pattern_a_good_map_aims_true_and_claims_no_proof(head, controller, rooms, room):
    head.sim.world = rooms[room]
    for pixel in [(560, 100), (100, 300), (500, 239.5)]:
        looked, miss_px, _ = spot_look(head, controller, pixel)
        assert (looked.outcome, looked.saccades, miss_px < 3) == ("unconfirmed", 1, True)


def test_on_a_pattern_a_map_that_has_gone_wrong_is_caught_and_the_head_goes_back(head, controller, rooms):
    head.sim.world = rooms["tiles"]
    change(head, fov_deg=40)
    assert look(controller, Look(x=560, y=100)).outcome == "missed"
    assert (head.sim.motor_deg.tolist(), controller.map.good) == ([0, 0], False)


def test_blinds_that_fit_at_the_point_by_chance_do_not_vouch_for_a_zoomed_camera(head, controller, rooms):
    head.sim.world = rooms["blinds"]
    change(head, fov_deg=45)
    looked, miss_px, _ = spot_look(head, controller, (470, 239.5))
    assert (looked.outcome, miss_px > 30) == ("missed", True)


@pytest.mark.parametrize("wall_deg", [90, 10], ids=["all wall", "a wall with an outline"])
def test_a_near_thing_as_bright_as_the_wall_is_known_by_its_faint_outline(head, controller, wall_deg):
    change(head, lens_offset_m=0.1)
    sprite = np.full((160, 160, 4), (124, 124, 124, 255), np.uint8)
    board, room = world.Thing(sprite, 12, world.fixed(18, 0), distance_m=0.4), head.sim.world.panorama.copy()
    room[np.abs(np.linspace(-90, 90, len(room))) <= wall_deg] = 128
    head.sim.world = world.World(room, [board])
    looked, miss_px, _ = spot_look(head, controller, (540, 239.5))
    assert (looked.outcome, miss_px > 30) == ("missed", True)


def test_on_a_pattern_a_frozen_stream_is_still_named(head, controller, rooms):
    head.sim.world = rooms["tiles"]
    head.sim.jpeg()
    head.sim.frozen = True
    assert look(controller, Look(x=560, y=100)).outcome == "stalled"


def test_a_map_that_has_just_been_surprised_vouches_for_nothing(head, controller):
    change(head, fov_deg=57)
    look(controller, Look(x=560, y=100))
    head.sim.light = 0
    assert look(controller, Look(x=100, y=300)).outcome == "missed"


def test_a_failed_learn_keeps_the_good_map_and_goes_back(head, controller, random):
    """Each motor stops anywhere, and says that it has arrived."""
    stored, move, told = controller.map.stored(), head.move, {"pose": (0.0, 0.0)}

    def erratic(goal, _):
        going_back = not np.any(goal)
        slip = 0 if going_back else random.normal(0, 120, 2)
        move(tuple(np.round(np.add(goal, slip))))
        told["pose"] = goal
        return head.state()

    state = head.state
    head.move, head.state = erratic, lambda fresh=False: state().model_copy(update=told)
    learned = explore(controller, 16, "green")
    assert (learned.good, "differently each time" in learned.note) == (False, True)
    assert (controller.map.stored(), head.sim.motor_deg.tolist()) == (stored, [0, 0])
    assert learned.moves == head.sim.moves <= 16


def test_a_learn_whose_camera_dies_goes_back_too(head):
    def dies(*_):
        raise OculoError("No frames.", "no_frames")

    controller = SaccadeController(head, SceneMap())
    controller.on_saccade = lambda _: setattr(head, "settle", dies)
    with pytest.raises(OculoError, match="No frames"):
        explore(controller, None, "green")
    assert head.sim.motor_deg.tolist() == [0, 0]


def test_a_map_that_expects_to_miss_the_fovea_is_not_good(controller):
    belief = controller.map.belief
    for slip_px, usable, good in [(1, True, True), (6, True, False), (12, False, False)]:
        sloppy = dataclasses.replace(belief.uncertainty, fit=dataclasses.replace(belief.fit, slip_px=slip_px))
        controller.map.belief = dataclasses.replace(belief, uncertainty=sloppy)
        assert (controller.map.usable, controller.map.good) == (usable, good), controller.map.expected_miss_px


def test_a_young_map_is_checked_before_a_look_acts_on_it(head):
    explore(controller := SaccadeController(head, SceneMap()), 2, "green")
    looked, miss_px, _ = spot_look(head, controller, (600, 60))
    assert (looked.explored > 0, looked.saccades, miss_px < 3) == (True, 1, True)


def test_no_saccade_goes_far_beyond_the_moves_that_the_map_knows(head, controller):
    view = controller.view()
    for distance_px, whole in [(400, True), (2000, False)]:
        plan = controller.map.plan(point := np.array([distance_px, 0.0]), view.stance)
        assert np.array_equal(controller.map.shortened(plan, point, view.stance).goal, plan.goal) == whole


@pytest.mark.parametrize("kind", scenarios.NEAR_THINGS)
def test_a_near_thing_is_centred_or_else_the_look_says_that_it_missed(head, controller, kind):
    change(head, lens_offset_m=0.1)
    thing = scenarios.near_thing(head, np.random.default_rng(3), kind)
    thing.route, thing.distance_m = world.fixed(15, 8), 0.4
    head.sim.world.things = [thing]
    pixel = head.sim.pixel_of(head.sim.direction_to(0.4 * direction(15, 8)))
    looked, miss_px, _ = spot_look(head, controller, pixel)
    assert looked.fixated == (miss_px <= 20)
    assert looked.outcome in (["fixated"] if kind == "textured" else ["fixated", "missed"])


def test_a_point_of_an_earlier_frame_is_checked_against_that_frame(head, controller):
    change(head, lens_offset_m=0.1)
    head.sim.world.things = [dataclasses.replace(world.passer_by(world.fixed(12, 0)), distance_m=0.4)]
    frame, spot = controller.view().frame.number, head.sim.spot_of((480, 240))
    look(controller, Look(x=200, y=240))
    assert look(controller, Look(x=480, y=240, frame=frame)).fixated
    assert head.sim.miss_px(head.sim.direction_to(spot)) <= 20


@pytest.mark.parametrize("fault", [{"delay_s": 12}, {"start_s": 3, "delay_s": 5}], ids=str)
def test_a_late_camera_learns_in_six_small_moves_and_then_aims_in_one(head, fault):
    change(head, **fault)
    controller, distances_deg = SaccadeController(head, SceneMap()), strays(head)
    learned = explore(controller, None, "green")
    assert (learned.moves, learned.good, max(distances_deg) < 30) == (6, True, True)
    looked, miss_px, _ = spot_look(head, controller, (560, 100))
    assert (looked.saccades, looked.fixated, miss_px < 3) == (1, True, True)


def test_a_stream_that_has_become_much_later_is_waited_for(head, controller):
    change(head, delay_s=8)
    looked, miss_px, _ = spot_look(head, controller, (560, 100))
    assert (looked.saccades, looked.fixated, miss_px < 3) == (1, True, True)


def test_probes_that_never_show_stay_small(head):
    change(head, steps_per_degree=(10, 10))
    head.sim.jpeg()
    head.sim.frozen, distances_deg = True, strays(head)
    assert "does not move" in explore(SaccadeController(head, SceneMap()), None, "green").note
    assert max(distances_deg) < 45


def test_a_tilt_that_turns_back_is_found_while_learning_and_kept_out_of(head):
    change(head, fold_deg=9)
    learned = explore(controller := SaccadeController(head, SceneMap()), None, "green")
    assert (learned.good, learned.moves <= 12, "tilt runs backwards" in learned.warning) == (True, True, True)
    assert controller.travel.limits[0].value / 14.4 == pytest.approx(7.5, abs=1.5)
    looked, miss_px, _ = spot_look(head, controller, (200, 400))
    assert (looked.saccades, miss_px < 3) == (1, True)


def test_a_tilt_that_turns_back_is_found_in_a_look_which_says_so_and_spoils_nothing(head, controller):
    change(head, fold_deg=12)
    looked, _, off_deg = spot_look(head, controller, (350, 20))
    assert (looked.outcome, "runs backwards" in looked.note, off_deg < 20) == ("out_of_reach", True, True)
    looked, miss_px, _ = spot_look(head, controller, (200, 400))
    assert (looked.saccades, miss_px < 3) == (1, True)


@pytest.mark.parametrize("trouble", ["a slow learner", "a delay that grows"])
def test_a_late_stream_is_waited_for_though_its_first_move_was_timed_badly(head, trouble):
    change(head, delay_s=3)
    controller, distances_deg, settle = SaccadeController(head, SceneMap()), strays(head), head.settle
    if trouble == "a slow learner":  # The move shows while it is still comparing the last pictures.
        head.settle = lambda detector, idle_s=0: head.wait(1.5 * bool(idle_s)) or settle(detector, idle_s)
    else:
        controller.on_saccade = lambda _: head.wait(2) or change(head, delay_s=5.5)
    learned = explore(controller, None, "green")
    assert (learned.moves, learned.good, max(distances_deg) < 30) == (6, True, True)
