"""Worn mechanics, near things and darkness, judged by the simulator's ground truth."""

import dataclasses

import cv2
import numpy as np
import pytest

from oculo_learner.control import view
from oculo_learner.maps.scene.parameters import FLAWS
from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.flawed import Run


def rig(name):
    return dataclasses.replace(presets.preset(name), fps=8)


def test_a_worn_head_knows_how_far_it_misses_and_learns_better(panorama):
    run = Run(rig("worn"), world.World(panorama), np.random.default_rng(0)).learn()
    true_px = np.median(run.frozen_misses_px(20))
    assert 2 < true_px <= 2 * run.learned.expected_miss_px + 1
    assert np.median([run.look().misses_px[0] for _ in range(16)][8:]) < 2
    assert run.controller.map.previous is None


def test_a_sound_head_is_given_no_flaws(controller):
    assert max(np.abs(controller.map.belief.geometry.numbers[flaw]).max() for flaw in FLAWS) < 1e-4


def test_a_good_map_matches_no_features_until_it_is_surprised(head, controller, random, monkeypatch):
    extracted, extract = [], view.extract
    monkeypatch.setattr(view, "extract", lambda *given: extracted.append(1) or extract(*given))
    assert all(scenarios.random_look(head, controller, random)[1] < 2 for _ in range(4))
    assert not extracted
    head.sim.rig = dataclasses.replace(head.sim.rig, roll_deg=30)
    assert scenarios.random_look(head, controller, random)[0].fixated
    assert extracted


@pytest.fixture(scope="module")
def among_near_things(panorama):
    run = Run(
        rig("offset"),
        world.World(cv2.GaussianBlur(panorama, (0, 0), 1.5)),
        random := np.random.default_rng(4),
    )
    run.head.sim.world.things = [scenarios.near_thing(run.head, random, "textured") for _ in range(3)]
    for thing in run.head.sim.world.things:
        thing.width_deg = 28
    return run.learn()


def test_near_things_do_not_corrupt_what_is_learned(among_near_things):
    assert np.median(among_near_things.frozen_misses_px(20)) < 3


@pytest.mark.parametrize("kind", ["textured", "ball", "plain"])
def test_a_near_thing_is_corrected_into_the_fovea(among_near_things, kind):
    run, random = among_near_things, np.random.default_rng(len(kind))
    firsts_px = []
    for _ in range(2):
        run.head.sim.world.things = []
        run.head.wander(random)
        run.head.sim.world.things = [thing := scenarios.near_thing(run.head, random, kind)]
        shot = run.look(scenarios.pixel_on(run.head, thing, random), frame=None)
        assert (shot.looked.fixated, len(shot.misses_px) <= 2, shot.misses_px[-1] <= 20) == (True,) * 3
        firsts_px.append(shot.misses_px[0])
    run.head.sim.world.things = []
    assert max(firsts_px) > 20
    assert run.look().misses_px[0] < 2


@pytest.mark.ci
def test_a_dim_plain_room_is_learned_and_looked_at_about_as_fast():
    seconds = []
    for name in ("level", "dim"):
        run = Run(presets.preset(name), world.load("plain"), np.random.default_rng(0)).learn()
        assert (run.learned.good, run.learned.moves <= 12) == (True, True)
        seconds.append(np.mean([run.look().seconds for _ in range(5)]))
    assert seconds[1] <= 1.3 * seconds[0]
