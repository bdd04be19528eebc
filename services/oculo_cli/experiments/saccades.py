"""The paper's procedure: put the object somewhere in view, saccade until it is fixated, and repeat.

The object's centroid comes from the simulator's geometry, with noise, and no picture is drawn.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from oculo.messages.learner import MovementType
from oculo_learner.maps import grid
from oculo_learner.maps.observations import Stance
from oculo_learner.maps.paper import PaperMap
from oculo_learner.vision.coordinates import Array, Retina, in_fovea, length
from oculo_sim.rig import Rig, direction

RIG = Rig()
PICTURE = Retina(RIG.width, RIG.height)
MOVES = 400
NOISE_PX = 0.5
OBJECT = direction(0, 0)


class TracedMove(NamedTuple):
    type: MovementType
    before: Array
    after: Array
    """Where the object truly was, in view or not."""
    fields: int


@dataclass
class Run:
    map: PaperMap
    trials: list[list[TracedMove]] = field(default_factory=list)

    @property
    def moves(self) -> list[TracedMove]:
        return [move for trial in self.trials for move in trial][:MOVES]

    def coverage(self, moves: int) -> float:
        """The share of the picture, outside the fovea, that had a field after this many moves."""
        sites = self.map.sites[: self.moves[moves - 1].fields]
        points = np.random.default_rng(0).uniform(-PICTURE.half_size, PICTURE.half_size, (300, 2))
        return float(np.mean([grid.covering_site(p, sites) is not None for p in points if not in_fovea(p)]))


def run(seed: int) -> Run:
    random = np.random.default_rng([seed, 1])
    result = Run(paper := PaperMap(seed=seed))
    probes = 48 * np.eye(2)
    paper.fit_reach(np.array([length(_where(probe)) / 48 for probe in probes]), PICTURE.half_size)
    assert paper.reach is not None

    def sense(stance: Stance) -> Array | None:
        seen = _where(stance.pose) + random.normal(0, NOISE_PX, 2)
        return seen if PICTURE.sees(seen) else None

    while len(result.moves) < MOVES:
        # As in the paper, the object stays and the camera is turned at random.
        stance = Stance.at(np.round(1.5 * random.uniform(-paper.reach, paper.reach)))
        if (stimulus := sense(stance)) is None or in_fovea(stimulus):
            continue
        paper.begin(stimulus, stance)
        trial: list[TracedMove] = []
        result.trials.append(trial)
        while (stimulus is None or not in_fovea(stimulus)) and len(trial) < paper.max_saccades:
            plan = paper.search(stance) if stimulus is None else paper.plan(stimulus, stance)
            before = _where(stance.pose)
            stance = stance.moved_to(np.round(plan.goal))
            paper.landed(stimulus := sense(stance), stance)
            trial.append(TracedMove(plan.type, before, _where(stance.pose), len(paper.sites)))
    return result


def _where(pose: Array) -> Array:
    return PICTURE.point(RIG.pixels(OBJECT @ RIG.orientation(pose / RIG.steps_per_degree)))


def _percent(moves: Sequence[TracedMove], kind: str) -> float:
    return 100 * float(np.mean([move.type == kind for move in moves]))


def _undershoot(run: Run, kinds: str) -> float:
    missed = [move for move in run.moves if move.type in kinds and not in_fovea(move.after)]
    return 100 * float(np.mean([move.before @ move.after > 0 for move in missed])) if missed else np.nan


def _first(run: Run, kind: str) -> float:
    return next((number for number, move in enumerate(run.moves, 1) if move.type == kind), np.nan)


MEASURES: list[tuple[str, str, Callable[[Run], float]]] = [
    ("Fields after 200 moves", "94, at the end of its run", lambda run: run.moves[199].fields),
    (f"Fields after {MOVES} moves", "", lambda run: run.moves[-1].fields),
    ("Moves for each field, over the first 80", "1.27", lambda run: 80 / run.moves[79].fields),
    ("Picture covered after 200 moves (%)", "nearly complete", lambda run: 100 * run.coverage(200)),
    ("Spontaneous (A) in moves 1 to 30 (%)", "dominant", lambda run: _percent(run.moves[:30], "A")),
    ("Spontaneous (A) in moves 91 to 200 (%)", "very few", lambda run: _percent(run.moves[90:200], "A")),
    (
        "Nearest field (B) in moves 31 to 90 (%)",
        "rising sharply",
        lambda run: _percent(run.moves[30:90], "B"),
    ),
    ("Nearest field (B) in moves 201 on (%)", "less frequent", lambda run: _percent(run.moves[200:], "B")),
    ("First direct (C) move", "after 18", lambda run: _first(run, "C")),
    ("Direct (C) in moves 201 on (%)", "finally all", lambda run: _percent(run.moves[200:], "C")),
    ("Saccades in the first fixation", "15 in its example", lambda run: len(run.trials[0])),
    (
        "Saccades in each of the last 20 fixations",
        "usually 1",
        lambda run: sum(map(len, run.trials[-20:])) / 20,
    ),
    ("Undershoots among nearest-field misses (%)", "75", lambda run: _undershoot(run, "B")),
    ("Undershoots among all mapped misses (%)", "75", lambda run: _undershoot(run, "BC")),
]


def compare(runs: Sequence[Run]) -> pd.DataFrame:
    rows = [
        (name, theirs, *np.nanquantile([measure(run) for run in runs], (0.5, 0.1, 0.9)).round(2))
        for name, theirs, measure in MEASURES
    ]
    return pd.DataFrame(
        rows, columns=["measure", "paper", "simulated_median", "10th_centile", "90th_centile"]
    )
