"""Simulated gaze studies whose right answer is known."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

import oculo_analysis
from oculo_analysis.stimuli import rods

PARTICIPANTS, TRIALS, SIDE_PX = 12, 7, 64


def null_study(random: np.random.Generator) -> pd.DataFrame:
    trials = []
    for participant in range(PARTICIPANTS):
        usual_ms, left_px = random.uniform(200, 400), random.uniform(0, SIDE_PX / 2)
        for trial in range(TRIALS):
            n = random.integers(6, 12)
            x, y = random.uniform([left_px, 0], [left_px + SIDE_PX / 2 - 1, SIDE_PX - 1], (n, 2)).T
            phase = "test" if trial == TRIALS - 1 else "habituation"
            labels = f"p{participant}", "ab"[participant % 2], trial, phase, "noise"
            # Looking time must not depend on the number of fixations, which the error's spread does.
            durations_ms = np.full(n, usual_ms * random.gamma(20, 0.5) / n)
            trials += [(*labels, *fixation) for fixation in zip(x, y, durations_ms, strict=True)]
    columns = ["participant", "group", "trial", "phase", "stimulus", "x", "y", "duration_ms"]
    return pd.DataFrame(trials, columns=columns)


def null_p_values(studies: int) -> pd.DataFrame:
    """A row for each test made: its family and its p."""
    tests = []
    for seed in range(studies):
        random = np.random.default_rng(seed)
        noise = np.kron(random.integers(0, 256, (SIDE_PX // 4,) * 2, np.uint8), np.ones((4, 4), np.uint8))
        small = {"runs": 1, "epochs": 10, "hidden": 4, "patch_px": 9, "learning_rate": 1}
        result = oculo_analysis.analyze(
            null_study(random), {"noise": noise}, controls=True, seed=seed, workers=1, progress=False, **small
        )
        families = {
            "table 1": result.table1,
            "table 2": result.table2.query("unit == 'participants'"),
            "table 2, trials as independent": result.table2.query("unit == 'trials'"),
            "groups": result.groups,
            "shuffled order": result.controls.query("control == 'shuffled'"),
        }
        tests += [(family, p) for family, table in families.items() for p in table.p.dropna()]
    return pd.DataFrame(tests, columns=["family", "p"])


# Each kind of gaze below gives one trial's points from their onsets. It is made once for each participant.

SIZE = np.array([rods.WIDTH, rods.HEIGHT])


def _spots(random, count=8):
    return random.uniform(0.1, 0.9, (count, 2)) * SIZE


def tour(random, stray=0.0, spots=8, noise_px=20):
    """Visits its own spots in a fixed order, from any of them. A share of its fixations go to any spot."""
    places = _spots(random, spots)

    def trial(onsets_ms, _):
        visits = (random.integers(spots) + np.arange(n := len(onsets_ms))) % spots
        visits = np.where(random.random(n) < stray, random.integers(spots, size=n), visits)
        return places[visits] + random.normal(0, noise_px, (n, 2))

    return trial


def walk(random, step_px=50, pull=0.0, heavy=False):
    """Steps at random, off the edges as off a mirror, and perhaps drawn back to the middle."""

    def trial(onsets_ms, _):
        points = [random.uniform(0, 1, 2) * SIZE]
        for _ in onsets_ms[1:]:
            step = step_px * (random.standard_t(2, 2) if heavy else random.normal(size=2))
            point = points[-1] + pull * (SIZE / 2 - points[-1]) + step
            points.append(SIZE - np.abs(point % (2 * SIZE) - SIZE))
        return np.array(points)

    return trial


def rod_ends(random, alternate):
    def trial(onsets_ms, _):
        n = len(onsets_ms)
        ends = (random.integers(2) + np.arange(n)) % 2 if alternate else random.integers(2, size=n)
        middles = np.c_[rods.rod_x(onsets_ms), np.full(n, rods.HEIGHT / 2)]
        return middles + (2 * ends[:, None] - 1) * 0.7 * rods.ROD_END_PX + random.normal(0, 12, (n, 2))

    return trial


def rod_top(random, offset_px=0):
    """Stays on one end of the moving rod."""
    end = random.choice([-0.7, 0.7]) * rods.ROD_END_PX + random.normal(0, offset_px, 2)
    return lambda onsets_ms, _: (
        np.c_[rods.rod_x(onsets_ms), np.full(len(onsets_ms), rods.HEIGHT / 2)]
        + end
        + random.normal(0, 15, (len(onsets_ms), 2))
    )


def stare(random):
    point = random.uniform(0.3, 0.7, 2) * SIZE
    return lambda onsets_ms, _: point + random.normal(0, 5, (len(onsets_ms), 2))


def spots_by_trial(random, kinds):
    """No order at all, but every `kinds` trials have spots of their own."""
    places = [_spots(random, 4) for _ in range(kinds)]
    return lambda onsets_ms, number: (
        places[number % kinds][random.integers(4, size=len(onsets_ms))]
        + random.normal(0, 15, (len(onsets_ms), 2))
    )


def two_way(random):
    """From each of six spots it goes to one of two others."""
    places = _spots(random, 6)

    def trial(onsets_ms, _):
        visits = np.cumsum(random.choice([1, 3], len(onsets_ms))) + random.integers(6)
        return places[visits % 6] + random.normal(0, 15, (len(onsets_ms), 2))

    return trial


class Kind(NamedTuple):
    gaze: Callable
    stimulus: str
    step: bool | None
    route: bool | None
    """What there is to find. None where either answer is right."""


KINDS = {
    "A noisy tour": Kind(tour, "picture", None, True),
    "A tour, 30% of it at random": Kind(partial(tour, stray=0.3), "picture", None, True),
    "The rod's ends in turn": Kind(partial(rod_ends, alternate=True), rods.OCCLUDED, None, True),
    "A random walk": Kind(walk, "picture", True, False),
    "Unordered spots": Kind(partial(tour, stray=1), "picture", False, False),
    "Staring at a video": Kind(stare, rods.OCCLUDED, False, False),
    "The rod's ends at random": Kind(partial(rod_ends, alternate=False), rods.OCCLUDED, False, False),
    "Following one end of the rod": Kind(rod_top, rods.OCCLUDED, False, False),
}
FURTHER_KINDS = {
    "A tour of 15 spots": Kind(partial(tour, spots=15, noise_px=12), "picture", None, True),
    "Two ways on from each spot": Kind(two_way, "picture", None, True),
    "A walk with heavy tails": Kind(partial(walk, step_px=25, heavy=True), "picture", True, False),
    "A walk drawn to the middle": Kind(partial(walk, step_px=70, pull=0.3), "picture", True, False),
    "Two sets of spots, by trial": Kind(partial(spots_by_trial, kinds=2), "picture", False, False),
    "New spots in each trial": Kind(partial(spots_by_trial, kinds=99), "picture", False, False),
    "Following the rod, each with an offset": Kind(
        partial(rod_top, offset_px=30), rods.OCCLUDED, False, False
    ),
    "Unordered spots on a video": Kind(partial(tour, stray=1), rods.OCCLUDED, False, False),
    "A tour on a video": Kind(tour, rods.OCCLUDED, None, True),
}
PICTURE = {
    "picture": cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16), np.uint8), SIZE.tolist())
}


def simulated_study(kind, seed, people=8, trials=6, fixations=20):
    random, tables = np.random.default_rng(seed), []
    for person in range(people):
        gaze = kind.gaze(random)
        for trial in range(trials):
            durations_ms = (100 + random.gamma(3, 70, fixations)).round()
            onsets_ms = np.cumsum(durations_ms + 30) - durations_ms - 30
            x, y = gaze(onsets_ms, trial).clip(0, SIZE - 1).T
            labels = {"participant": f"simulated-{person + 1}", "trial": trial + 1, "stimulus": kind.stimulus}
            tables.append(
                pd.DataFrame(labels | {"x": x, "y": y, "onset_ms": onsets_ms, "duration_ms": durations_ms})
            )
    return pd.concat(tables, ignore_index=True)


def shuffled(gaze, seed):
    """Each trial's fixations, in another order."""
    trial = gaze.groupby(["participant", "trial"], sort=False).ngroup()
    return gaze.iloc[np.lexsort((np.random.default_rng(seed).random(len(gaze)), trial))]
