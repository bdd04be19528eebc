"""The paper's procedure: put the object somewhere in view, saccade until it is fixated, and repeat.

The object's centroid comes from the simulator's geometry, with noise, and no picture is drawn.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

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
