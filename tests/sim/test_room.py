"""The simulator's drawn rooms."""

import cv2
import numpy as np
import pytest

from oculo_camera import detectors
from oculo_learner.vision.coordinates import Retina
from oculo_learner.vision.features import extract
from oculo_learner.vision.matching import match
from oculo_sim import device, presets, world
from oculo_sim.render import GRAIN_PX_PER_RADIAN, Renderer
from oculo_sim.rig import Rig, direction
from oculo_sim.room import panorama
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead

POSES = [(pan, tilt) for pan in range(-120, 121, 40) for tilt in (-45, 0, 45)]


@pytest.fixture(scope="module")
def room():
    return world.load("room")


def view(scene, pose, rig=scenarios.LEVEL, seed=0):
    return Renderer(seed).draw(rig, scene, (rig.orientation(pose),) * 2, 0, 1)


def matches(scene, pose, fov_deg=60):
    """Between two views that are a third of their width apart."""
    pictures = (
        view(scene, np.add(pose, (step * fov_deg / 3, 0)), Rig(fov_deg=fov_deg), step) for step in (0, 1)
    )
    return len(
        match(*(extract(cv2.cvtColor(p, cv2.COLOR_BGR2GRAY), Retina(640, 480)) for p in pictures)).before
    )


def test_the_room_is_the_same_each_time_and_has_no_gaps(room):
    again = world.load("room")
    assert np.array_equal(room.panorama, panorama(furnished=True))
    assert all(np.array_equal(a.sprite, b.sprite) for a, b in zip(room.things, again.things, strict=True))
    assert room.panorama.any(axis=2).all()


def test_the_stages_walker_strolls_into_the_view_from_home():
    head, jackets = device.named_head("zoom", "stage"), detectors.create("purple")
    ahead = (head.rig.orientation((0, 0)),) * 2
    pictures = (Renderer().draw(head.rig, head.world, ahead, time_s, 1) for time_s in range(0, 600, 67))
    places = [found[0].x for found in map(jackets.detect, pictures) if found]
    assert len(places) > 4
    assert np.ptp(places) > 150


def test_the_ball_is_the_only_target(room):
    green, tags, rig, sightings = detectors.create("green"), detectors.create("tag"), scenarios.LEVEL, 0
    for pose in POSES:
        picture = view(room, pose)
        assert tags.detect(picture) == []
        for target in green.detect(picture):
            ball = rig.pixels(direction(12, -6) @ rig.orientation(pose))
            assert (target.x, target.y) == pytest.approx(ball, abs=1 if target.whole else 20)
            sightings += 1
    assert sightings


def test_the_things_on_the_table_are_near(room):
    sim = VirtualHead(scenarios.LEVEL, room).sim
    mug_m, wall_m = (np.linalg.norm(sim.spot_of(pixel)) for pixel in ((200, 420), (320, 20)))
    assert 0.5 < mug_m < 0.8
    assert wall_m == pytest.approx(4)


@pytest.mark.parametrize("fov_deg", [20, 12, 3])
def test_a_zoom_finds_detail_on_a_painted_wall(room, fov_deg):
    assert matches(room, (-5, 15), fov_deg) > 100


def test_the_grain_tiles_without_a_seam_and_only_beyond_a_view():
    grain = world.grain(0).astype(np.int16)
    assert np.degrees(len(grain) / GRAIN_PX_PER_RADIAN) > 25
    for rows in (grain, grain.T):
        assert np.abs(rows[0] - rows[-1]).mean() < 1.5 * np.abs(rows[1] - rows[2]).mean()


def test_the_plain_room_has_much_less_to_match(room):
    assert 0 < matches(world.load("plain"), (0, 10)) < matches(room, (0, 10)) / 3


@pytest.mark.ci
def test_no_part_of_the_room_is_featureless(room):
    assert min(matches(room, pose) for pose in POSES) > 50


@pytest.mark.ci
@pytest.mark.parametrize("name", ["level", "mirrored", "fisheye", "ceiling", "cheap", "dim"])
def test_six_moves_learn_the_room(room, name):
    rig = presets.preset(name)
    aim = scenarios.map_aimer(scenarios.learned(VirtualHead(rig, room)).map)
    assert scenarios.misses_px(rig, aim, 0, 20).max() < 3
