import itertools

import numpy as np
import pytest

from oculo.errors import OculoError
from oculo_camera import detectors
from oculo_camera.detectors.weights import ModelFolder
from oculo_sim import people, world
from oculo_sim.rig import Rig, direction
from tests.harness.people import Pets, photographed, with_models
from tests.harness.virtual_head import VirtualHead


def seeing(data, *things, room="blank", **rig):
    scene = world.load(room)
    scene.things += things
    return with_models(VirtualHead(Rig(**rig), scene), data)


@pytest.mark.parametrize("size", [(640, 480), pytest.param((1920, 1080), marks=pytest.mark.ci)])
def test_a_photographed_person_is_boxed(test_data, size):
    head = seeing(test_data, photographed(test_data, world.fixed(-9, 0)), width=size[0], height=size[1])
    [person] = head.frame("person", None).targets
    top, middle, bottom = (head.sim.pixel_of(direction(-9, up)) for up in (13, 0, -13))
    assert (person.x, person.y) == pytest.approx(middle, abs=0.02 * size[0])
    assert person.box[1] == pytest.approx(bottom[1] - top[1], rel=0.1)
    assert (person.kind, person.whole) == ("person", True)


def test_a_face_is_found_on_a_person_whom_the_frame_cuts(test_data):
    head = seeing(test_data, people.walker(world.fixed(4, -8)), fov_deg=30)
    [person], [face] = head.frame("person", None).targets, head.frame("face", None).targets
    assert (person.whole, face.whole, face.kind) == (False, True, "face")
    assert (face.x, face.y) == pytest.approx(head.sim.pixel_of(direction(4, 4)), abs=face.box[0] / 3)


def test_appearance_goes_with_the_clothes_and_not_the_place(test_data):
    walkers = [people.walker(world.fixed(-18, 0)), people.walker(world.fixed(0, 0), shirt=0xB5402F)]
    head = seeing(test_data, *walkers, people.walker(world.fixed(20, -2)))
    found = sorted(head.frame("person", None).targets, key=lambda target: target.x)
    first, other, twin = (np.frombuffer(target.appearance, np.uint8).astype(int) for target in found)
    assert np.abs(first - other).mean() > 2 * np.abs(first - twin).mean()


@pytest.mark.parametrize("name", ["person", "face"])
@pytest.mark.parametrize("shape", [(1, 1), (2000, 90), (90, 4000)])
def test_a_blank_picture_of_any_shape_holds_nobody(test_data, name, shape):
    detector = detectors.create(name, ModelFolder(test_data / "models"))
    assert detector.detect(np.zeros((*shape, 3), np.uint8)) == []


def test_a_network_takes_no_argument():
    with pytest.raises(OculoError, match="nothing after a colon"):
        detectors.create("person:2")


@pytest.mark.ci
@pytest.mark.parametrize(("fov_deg", "tilt_deg"), [(60, -3), (32, 2), (21.8, 5)], ids=["1x", "2x", "3x"])
def test_the_drawn_walker_is_found_all_round_the_room(test_data, fov_deg, tilt_deg):
    route = people.strolling(12, seed=3, reach_deg=80, start_s=100)
    head = seeing(test_data, people.walker(route), room="room", fov_deg=fov_deg, speed_deg_s=2000)
    found = 0
    for _ in range(30):
        head.wait(2)
        head.move(np.multiply((route(head.time_s)[0], tilt_deg), head.sim.rig.steps_per_degree))
        head.wait(head.sim.rig.delay_s)
        targets = head.frame("person", None).targets
        x, _ = head.sim.pixel_of(direction(*route(head.time_s - head.sim.rig.delay_s)))
        found += any(abs(target.x - x) < target.box[0] / 3 for target in targets)
    assert found >= 28


def test_the_crowds_true_directions_are_where_its_people_show(test_data):
    pets = Pets(test_data, start_s=90)
    head = with_models(VirtualHead(Rig(fov_deg=30, delay_s=0), pets.world), test_data)
    for time_s in (100, 135, 120):
        head.time_s = time_s
        best = head.frame("person", None).targets[0]
        there = [way for who in pets.boxes if (way := pets.direction(who, head.time_s)) is not None]
        assert np.linalg.norm(head.sim.pixel_of(there) - (best.x, best.y), axis=1).min() < 15


@pytest.mark.parametrize("seed", range(3))
def test_a_walker_stops_and_turns_smoothly_within_bounds(seed):
    route = people.strolling(10, seed, reach_deg=30)
    path = np.array([route(time_s)[0] for time_s in np.arange(0, 700, 0.1)])
    speeds = np.diff(path) / 0.1
    assert 20 < np.abs(path).max() <= 30
    assert 9 < np.abs(speeds).max() <= 10
    assert np.abs(np.diff(speeds)).max() / 0.1 < 20
    ways = [way for way, _ in itertools.groupby(np.sign(speeds.round(3)))]
    assert min(ways.count(way) for way in (-1, 0, 1)) > 20


def test_one_who_sways_stays_on_the_spot():
    route = people.swaying(1.5, azimuth_deg=20)
    assert 1 < max(abs(route(time_s)[0] - 20) for time_s in np.arange(0, 60, 0.2)) <= 1.5
