import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo_camera.settling import WIDESPREAD_CELLS, moving_cells, thumbnail
from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.timed_head import TimedHead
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


@pytest.fixture(scope="module")
def plain_room():
    """Bare walls, with a few faint panels."""
    walls, random = np.full((1024, 2048, 3), 170, np.uint8), np.random.default_rng(0)
    for x, y in random.integers(0, (2048, 1024), (150, 2)):
        walls[y : y + 60, x : x + 90] = random.integers(110, 200)
    return walls


def timed(panorama, preset, flaws=None, **changes):
    """A head that has learned its stream's delay."""
    rig = dataclasses.replace(presets.preset(preset), **{"delay_s": 0.2} | changes)
    head = TimedHead(rig, world.World(panorama), **flaws or {})
    head.turn((3, 0))
    return head


HARSH = {"blotches": 4, "flicker": 0.1}
TURNS_DEG = [(0.3, 0), (-20, 5), (0, -0.5), (1, 1)]


@pytest.mark.parametrize(("noise", "flaws", "least_deg"), [(7, {}, 0.2), (15, HARSH, 0.7)])
def test_a_dim_plain_room_settles_at_once_and_a_small_move_shows(plain_room, noise, flaws, least_deg):
    head = timed(plain_room, "dim", flaws, noise=noise)
    turns_deg = (least_deg, 0), (-20, 5), (0, -least_deg)
    assert {head.turn(by_deg).late_frames for by_deg in turns_deg} <= {1, 2}


@pytest.mark.parametrize("shift_px", [2, 6, 12, 25, 60, 200])
def test_a_move_of_any_length_is_widespread_in_a_dim_plain_room(plain_room, shift_px):
    random = np.random.default_rng(shift_px)
    views = (0.3 * plain_room[300:780, left : left + 640, 0] for left in (500, 500 + shift_px))
    one, other = (thumbnail(np.uint8(view + random.uniform(-8, 8, view.shape))) for view in views)
    assert moving_cells(one, other) >= WIDESPREAD_CELLS


def test_noise_and_flicker_are_not_taken_for_a_move_that_is_still_on_its_way(plain_room):
    rig = dataclasses.replace(presets.preset("dim"), noise=15, delay_s=1.5, fps=11)
    head = TimedHead(rig, world.World(plain_room), **HARSH)
    assert head.turn((1, 0)).late_frames >= 0
    assert head.camera.delay.seconds == pytest.approx(1.5, abs=0.1)


@given(st.integers(0, 2**32), st.floats(0, 10), st.floats(0.3, 1), st.floats(0.7, 1.4), st.floats(0, 1))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_neither_noise_nor_a_change_of_light_is_motion(panorama, seed, noise, blotch_px, gain, contrast):
    random = np.random.default_rng(seed)
    scene = 80 + contrast * (thumbnail(panorama[500:980, :640]) - 128.0) / 3
    grains = [cv2.GaussianBlur(random.normal(0, noise / 4, scene.shape), (0, 0), blotch_px) for _ in range(2)]
    assert not moving_cells(np.uint8(scene + grains[0]), np.uint8(gain * scene + grains[1]))


@pytest.mark.parametrize("fps", [10, 25, 60])
def test_a_settle_returns_within_two_frames_after_long_and_short_moves(panorama, fps):
    head = timed(panorama, "level", fps=fps)
    # A frame that is a little under 1 px from rest may go either way, so the truth is strict here.
    head.at_rest_px = 0.4
    assert {head.turn(by_deg).late_frames for by_deg in TURNS_DEG} <= {1, 2}


@pytest.mark.ci
@pytest.mark.parametrize("fps", [10, 25, 60])
@pytest.mark.parametrize("zoom", [0, 1])
def test_ringing_is_waited_out_even_where_a_zoom_has_since_magnified_it(panorama, fps, zoom):
    head = timed(panorama, "zoom", fps=fps, ringing_deg=0.3)
    head.sim.zoom_to(zoom)
    head.wait(3)
    assert all(0 <= head.turn(by_deg).late_frames <= 0.5 * fps for by_deg in TURNS_DEG)


def test_a_head_that_rings_is_held_for_longer_than_a_turn_of_its_swing(panorama):
    assert timed(panorama, "worn", fps=60).camera.delay.includes_ringing
    assert not timed(panorama, "level").camera.delay.includes_ringing


def test_repeated_frames_are_not_taken_for_rest(panorama):
    head = timed(panorama, "level", {"repeats": 3}, fps=60, speed_deg_s=20)
    head.sim.go((12, 0))
    assert head.timed_settle().late_frames >= 0


def test_a_zoom_of_4_percent_shows_in_a_dim_plain_room(plain_room):
    head = timed(plain_room, "zoom", light=0.3, noise=7, zoom_curve="linear")
    assert 0 <= head.zoom(0.04 / 19).late_frames <= 2


@pytest.mark.parametrize(
    ("idle_s", "pace"), [(0, 0.5), (0.3, 0.5), pytest.param(0, 0.15, marks=pytest.mark.ci)]
)
def test_a_zoom_that_goes_on_is_neither_a_busy_scene_nor_the_streams_delay(panorama, idle_s, pace):
    head = timed(panorama, "zoom", fps=10)
    head.sim.zoom_to(0.6, pace)
    for _ in range(6):
        head.frame(None, None)
    assert 0 <= head.timed_settle(idle_s).late_frames <= 3
    assert head.camera.delay.seconds < 0.35


def test_a_zoom_is_followed_as_it_closes_in_on_a_bare_floor(panorama):
    room = panorama.copy()
    room[len(room) * 79 // 200 :] = 120
    head = timed(room, "zoom", light=0.3, noise=7, fps=12)
    head.sim.zoom_to(0.08, 0.1)
    assert head.timed_settle().late_frames >= 0


def test_a_view_that_differs_from_a_stale_one_is_no_proof_that_a_late_stream_has_shown_a_zoom(panorama):
    head = TimedHead(dataclasses.replace(presets.preset("zoom"), delay_s=1.2, fps=10), world.World(panorama))
    head.frame(None, None)
    head.move((100, 0))
    head.wait(5)
    head.sim.zoom_to(0.05)
    head.wait(0.2)
    assert head.timed_settle(idle_s=0.1).late_frames >= 0
