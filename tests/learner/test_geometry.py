import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.maps.scene import belief, jacobian
from oculo_learner.maps.scene.geometry import Geometry
from oculo_learner.maps.scene.parameters import BACKLASH, COUNT, LOG_GAIN, SPREAD, USUAL
from oculo_learner.vision.coordinates import Retina
from oculo_sim import presets

seeds = st.integers(0, 2**32)
points = st.tuples(st.floats(-300, 300), st.floats(-220, 220)).map(np.array)


def some_geometry(seed):
    random = np.random.default_rng(seed)
    numbers = USUAL + SPREAD * random.uniform(-0.4, 0.4, len(SPREAD))
    numbers[LOG_GAIN] -= 7
    numbers[BACKLASH] = np.abs(numbers[BACKLASH])
    return Geometry(numbers, random.choice([1, -1]), np.zeros(2))


def seen(rig, random, start, end, true_poses=None):
    retina, pixels = Retina(640, 480), random.uniform((0, 0), (640, 480), (60, 2))
    first, second = (
        rig.orientation(pose / rig.steps_per_degree) for pose in true_poses or (start.pose, end.pose)
    )
    after = rig.pixels(rig.rays(pixels) @ first.T @ second) + random.normal(0, 0.3, (60, 2))
    return Observation(start, end, retina.point(pixels), retina.point(after))


@given(seeds, points, points, st.floats(0, 1))
def test_aiming_brings_any_point_to_the_centre_through_the_backlash(seed, point, earlier, zoom):
    geometry, stance = some_geometry(seed), Stance.at((0, 0), zoom).moved_to(earlier / 4)
    after = stance.moved_to(geometry.aim(point, stance))
    assert geometry.carry(point, stance, after) == pytest.approx((0, 0), abs=0.1)


@given(seeds, points, points)
def test_the_mirrored_geometry_moves_the_mirrored_picture(seed, point, move):
    geometry, start, flip = some_geometry(seed), Stance.at((0, 0), 0.3), np.array([-1, 1])
    end = start.moved_to(move)
    expected = geometry.carry(point, start, end) * flip
    assert geometry.mirrored().carry(point * flip, start, end) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_slopes_are_those_that_nudging_each_number_gives(seed):
    geometry, start = some_geometry(seed), Stance.at((40, -30), 0.2).moved_to((90, 10))
    end, point = start.moved_to((-20, 70)).zoomed_to(0.35), np.array([[[120.0, -80.0]]])
    turns, zooms = np.array([[start.turns, end.turns]]), np.array([[start.zoom, end.zoom]])
    by_local = jacobian.by_local(geometry, point, geometry.states(turns, zooms))[0, 0]
    slopes = by_local @ jacobian.local_by_numbers(geometry, turns, zooms)[0]
    nudged = [
        geometry.with_numbers(geometry.numbers + nudge).carry(point, start, end)
        for nudge in 1e-6 * np.eye(COUNT)
    ]
    expected = (np.array(nudged) - geometry.carry(point, start, end))[:, 0, 0].T / 1e-6
    assert slopes == pytest.approx(expected, rel=0.01, abs=0.02)


def test_a_stance_keeps_only_the_turning_points():
    stance = Stance.at((0, 0))
    for pose in [(5, 0), (9, 0), (4, -2), (1, -2), (3, -6)]:
        stance = stance.moved_to(pose)
    assert stance.turns.T.tolist() == [[0, 0, 0, 9, 1, 3], [0, 0, 0, 0, 0, -6]]


@pytest.mark.parametrize("seed", range(8))
def test_four_moves_fit_any_rig_despite_a_tenth_of_false_matches(seed):
    random = np.random.default_rng(seed)
    rig = presets.random_rig(random)
    stride = np.multiply(rig.steps_per_degree, rig.fov_deg / 6)
    pairs, stance = [], Stance.at((0, 0))
    for way in [(1, 1), (-1, 1), (-1, -1), (1, -1)]:
        pairs.append(seen(rig, random, stance, stance := stance.moved_to(stance.pose + way * stride)))
        pairs[-1].after[:6] += random.uniform(-60, 60, (6, 2))
    unseen = seen(rig, random, stance, stance.moved_to((-1.5, 0.75) * stride))
    assert belief.fit_afresh(pairs).error_px(unseen) < 2


def test_a_tilt_that_drifts_from_its_reckoning_is_followed_and_not_taken_for_backlash():
    rig, random = presets.preset("level"), np.random.default_rng(0)
    pairs, stance, true_pose = [], Stance.at((0, 0)), np.zeros(2)
    for way in [1, -1] * 12:
        move = way * random.uniform(100, 250, 2) * (random.choice([1, -1]), 1)
        poses = true_pose, (true_pose := true_pose + move * random.normal(1, 0.1, 2) + (0, 8))
        pairs.append(seen(rig, random, stance, stance := stance.moved_to(stance.pose + move), poses))
    geometry = belief.fit_afresh(pairs).geometry
    assert np.degrees(geometry.numbers[BACKLASH]).max() < 1.5
    assert np.degrees(geometry.state(stance)[1]) == pytest.approx(true_pose[1] / 14.4, abs=3)


def test_memory_is_bounded_and_small_moves_push_out_no_large_one():
    def pair(shift):
        return Observation(Stance.at((0, 0)), Stance.at((1, 1)), np.zeros((1, 2)), np.array([shift], float))

    kept = (tall := pair((0, 200)),)
    for _ in range(100):
        kept = belief.remember(belief.remember(kept, pair((20, 5))), pair((200, 0)))
    assert kept[0] is tall
    assert len(kept) == 1 + 2 * belief.PAIRS_OF_EACH_KIND
