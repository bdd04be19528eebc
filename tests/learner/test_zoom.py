"""A zoom that anybody may change, judged by the simulator's ground truth."""

import dataclasses

import numpy as np
import pytest

from oculo.errors import OculoError
from oculo.messages.learner import Look
from oculo_learner.control.look import look
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps import file as map_file
from oculo_sim import presets, world
from tests.harness.flawed import Run

RIG = dataclasses.replace(presets.preset("zoom"), fps=8, steps_per_degree=(60, -45), backlash_deg=0.2)


@pytest.fixture(scope="module")
def schooled(panorama):
    run = Run(RIG, world.World(panorama), np.random.default_rng(1))
    run.zoom_behind_its_back(0.6)
    began = run.head.state()
    return run.learn(), began, run.head.state()


@pytest.fixture
def run(schooled, panorama):
    """Another head of the same make, with that map as it is stored."""
    text = map_file.StoredMap(map=schooled[0].controller.map.stored()).model_dump_json()
    run = Run(RIG, world.World(panorama), np.random.default_rng(2))
    run.controller = SaccadeController(run.head, map_file.parse(text, "scene").restore())
    run.look()  # Shows it where in the backlash the camera rests.
    return run


def test_one_learn_is_short_and_ends_where_it_began(schooled):
    run, began, ended = schooled
    assert (run.learned.good, run.learned.warning) == (True, "")
    assert run.learned.moves == ended.moves - began.moves <= 18
    assert (ended.pose, ended.zoom) == (began.pose, began.zoom)


def test_one_saccade_lands_at_any_zoom_that_somebody_else_set(run):
    for zoom in (1.0, 0.15, 0.83, 0.5):
        run.zoom_behind_its_back(zoom)
        shot = run.look()
        assert (shot.looked.fixated, len(shot.misses_px)) == (True, 1)
        assert shot.misses_px[0] < 10


def test_a_magnification_is_met_and_one_beyond_the_lens_is_refused(run):
    assert [run.magnify(factor) for factor in (4, 20, 1)] == pytest.approx([4, 20, 1], rel=0.03)
    moves = run.head.sim.moves
    with pytest.raises(OculoError, match=r"(19|20)\.\dx at most"):
        run.magnify(30)
    assert run.head.sim.moves == moves


@pytest.mark.parametrize("pixel", [(500, 120), (331, 247)], ids=["far out", "in the fovea already"])
def test_a_box_ends_centred_and_fills_the_view(run, pixel):
    sim = run.head.sim
    corners = sim.direction_of(np.add(pixel, [(-40, -8), (40, 8), (-40, 8), (40, -8)]))
    shot = run.look(np.array(pixel), box=(80, 16))
    assert (shot.looked.outcome in ("fixated", "unconfirmed"), shot.misses_px[-1] < 20) == (True, True)
    assert np.ptp(sim.pixel_of(corners)[:, 0]) == pytest.approx(640, rel=0.04)


def test_a_point_from_before_a_zoom_is_still_found(run):
    run.zoom_behind_its_back(0.2)
    frame, target = run.controller.view().frame.number, run.head.sim.direction_of((400, 200))
    run.zoom_behind_its_back(0.6)
    assert look(run.controller, Look(x=400, y=200, frame=frame)).fixated
    assert run.head.sim.miss_px(target) < 5


def test_six_moves_leave_the_zoom_alone_and_a_look_at_a_new_one_goes_gently(panorama):
    run = Run(RIG, world.World(panorama), np.random.default_rng(3)).learn(6)
    assert (run.learned.good, run.head.sim.zoom) == (True, 0)
    run.zoom_behind_its_back(0.8)
    first, second = run.look(np.array([600, 80])), run.look()
    assert (first.looked.fixated, first.looked.explored, max(first.misses_px) < 322) == (True, 0, True)
    assert second.misses_px[0] < 20


def test_a_head_that_cannot_tell_its_zoom_refuses_a_box_without_moving(head, controller):
    with pytest.raises(OculoError, match="no zoom"):
        look(controller, Look(x=500, y=100, box=(50, 50)))
    assert head.sim.moves == 0


def test_a_step_too_coarse_for_the_zoom_is_named(panorama):
    run = Run(
        dataclasses.replace(RIG, steps_per_degree=(2, 2), zoom=10, backlash_deg=0),
        world.World(panorama),
        np.random.default_rng(1),
    )
    run.head.axes = (run.head.axes[0].model_copy(update={"probe": 6}),) * 2
    run.learn(6)
    run.zoom_behind_its_back(1.0)
    run.look(np.array([600, 240]))
    assert run.controller.map.expected_miss_px > 15
    notes = [look(run.controller, Look(x=x, y=240)).note for x in (342, 297)]
    assert any("too coarse" in note for note in notes)
