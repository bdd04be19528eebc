"""The algorithm of Chao, Lee and Lee (2010), sections 3 and 6.

Two readings of its text were chosen because they give its three stages: a fixation earns a field for every
sighting of the trial, and the nearest field's tolerances are counted from that field's edge.
"""

from collections import deque
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from oculo.messages.base import Message
from oculo_learner.maps import grid
from oculo_learner.maps.base import Explorer, Plan, SaccadeMap
from oculo_learner.maps.observations import Coordinate, MotorVector, Stance
from oculo_learner.vision.coordinates import FOVEA_PX, HALF_DIAGONAL_PX, Array, in_fovea, length

NEIGHBOUR_ANGLE_DEG = 15.0
NEIGHBOUR_DISTANCE_PX = 10.0
MISSES_KEPT = 20


class StoredPaperMap(Message):
    learner: Literal["paper"] = "paper"
    reach: MotorVector | None = None
    links: list[tuple[Annotated[int, Field(ge=0, lt=len(grid.SITES))], Coordinate, Coordinate]] = []
    misses_px: list[Coordinate] = []


class _Sighting(NamedTuple):
    stimulus: Array
    pose: Array


class PaperMap(SaccadeMap):
    max_saccades = 100
    exploring_moves = 200

    def __init__(self, stored: StoredPaperMap | None = None, seed: int | None = None) -> None:
        stored = stored or StoredPaperMap()
        self.reach: Array | None = None if stored.reach is None else np.array(stored.reach)
        """Spontaneous moves are uniform within this much, either way, of each motor."""
        self._links = {site: np.array(move) for site, *move in stored.links}
        self._misses_px = deque(stored.misses_px, MISSES_KEPT)
        self._random = np.random.default_rng(seed)
        self._sightings: list[_Sighting] = []
        self._saccades = 0

    def stored(self) -> StoredPaperMap:
        return StoredPaperMap(
            reach=None if self.reach is None else self.reach.tolist(),
            links=[(site, *move.tolist()) for site, move in self._links.items()],
            misses_px=list(self._misses_px),
        )

    @property
    def blank(self) -> bool:
        return self.reach is None

    @property
    def good(self) -> bool:
        return len(self._misses_px) == MISSES_KEPT and bool(np.median(self._misses_px) <= FOVEA_PX)

    @property
    def expected_miss_px(self) -> float | None:
        """The median miss of the latest first saccades."""
        return float(np.median(self._misses_px)) if self._misses_px else None

    @property
    def sites(self) -> list[int]:
        return list(self._links)

    def links(self, stance: Stance) -> Array:
        return np.reshape(list(self._links.values()), (-1, 2))

    def begin(self, stimulus: Array | None, stance: Stance) -> None:
        self._sightings = [] if stimulus is None else [_Sighting(stimulus, stance.pose)]
        self._saccades = 0

    def plan(self, stimulus: Array, stance: Stance) -> Plan:
        if (site := grid.covering_site(stimulus, self.sites)) is not None:
            return Plan(stance.pose + self._links[site], "C")
        if (site := self._neighbour(stimulus)) is not None:
            return Plan(stance.pose + self._links[site], "B")
        return self.search(stance)

    def search(self, stance: Stance) -> Plan:
        # Drawn around where the stimulus was last seen, or a walk that has left it behind may never return.
        return self._spontaneous(self._sightings[-1].pose if self._sightings else stance.pose)

    def explore(self, explorer: Explorer, *, briefly: bool) -> None:
        """The paper's procedure: fixate one stimulus after another."""
        if self.reach is None:
            self.fit_reach(explorer.probe(), explorer.sight[1].half_size)
        assert self.reach is not None
        while not briefly:
            stance, retina, stimulus = explorer.sight
            if not explorer.by_target:
                stimulus = self._random.uniform(-retina.half_size, retina.half_size)
            strayed = np.any(np.abs(stance.pose - explorer.origin) > 3 * self.reach)
            if stimulus is None or in_fovea(stimulus) or strayed:
                explorer.move(self._spontaneous(explorer.origin).goal)
            else:
                explorer.fixate(stimulus)

    def fit_reach(self, rates_px: Array, half_size: Array) -> None:
        """From each motor's shift of the picture for one unit: enough to centre its nearer edge."""
        self.reach = half_size.min() / rates_px

    def _spontaneous(self, around: Array) -> Plan:
        assert self.reach is not None, "probe first"
        return Plan(around + self._random.uniform(-self.reach, self.reach))

    def predict(self, points: Array, start: Stance, end: Stance) -> Array | None:
        move = end.pose - start.pose
        if not move.any():
            return points
        if not self._links or self.reach is None:
            return None
        site = self.sites[int(np.argmin(length((self.links(start) - move) / self.reach)))]
        return np.asarray(points - grid.SITES[site])

    def landed(self, stimulus: Array | None, stance: Stance) -> None:
        if not self._sightings:
            return
        self._saccades += 1
        if self._saccades == 1:
            self._misses_px.append(HALF_DIAGONAL_PX if stimulus is None else float(length(stimulus)))
        if stimulus is None:
            return
        # The running sums of vectors and of motor values are the differences from the first sighting,
        # so the motor's sum goes on while the stimulus is out of view.
        first, *later = self._sightings
        for earlier in (self._sightings[-1], first):
            self._add(earlier.stimulus - stimulus, stance.pose - earlier.pose)
        self._sightings.append(_Sighting(stimulus, stance.pose))
        if in_fovea(stimulus):
            self._add(first.stimulus, stance.pose - first.pose, overwrite=self._saccades > 1)
            for earlier in later:
                self._add(earlier.stimulus, stance.pose - earlier.pose)

    def _add(self, vector: Array, move: Array, overwrite: bool = False) -> None:
        if in_fovea(vector) or length(vector) > HALF_DIAGONAL_PX:
            return
        site = grid.covering_site(vector, self.sites)
        if site is None:
            self._links[int(grid.nearest_sites(vector))] = move
        elif overwrite:
            self._links[site] = move

    def _neighbour(self, stimulus: Array) -> int | None:
        """Nearest-field selection, which mixes degrees and pixels as the paper does."""
        sites = self.sites
        angle_deg = np.degrees(np.arctan2(stimulus[1], stimulus[0]))
        off_deg = np.abs((grid.SITE_ANGLE_DEG[sites] - angle_deg + 180) % 360 - 180)
        off_px = np.abs(grid.SITE_DISTANCE_PX[sites] - length(stimulus))
        radius_px = grid.SITE_RADIUS_PX[sites]
        radius_deg = np.degrees(np.arcsin(radius_px / grid.SITE_DISTANCE_PX[sites]))
        near = (off_deg - radius_deg < NEIGHBOUR_ANGLE_DEG) & (off_px - radius_px <= NEIGHBOUR_DISTANCE_PX)
        return (
            sites[int(np.argmin(np.where(near, np.hypot(off_deg, off_px), np.inf)))] if near.any() else None
        )
