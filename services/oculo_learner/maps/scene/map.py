"""The scene map: updates its belief about the camera, and replaces it when the camera has changed."""

import itertools
from collections.abc import Callable

import numpy as np

from oculo_learner.maps import grid
from oculo_learner.maps.base import Explorer, Plan, SaccadeMap
from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.maps.scene import survey
from oculo_learner.maps.scene.belief import COLD_STEPS, LONG_PX, Belief, fit_afresh, refit, remember
from oculo_learner.maps.scene.stored import StoredBelief, StoredSceneMap
from oculo_learner.vision.coordinates import FOVEA_PX, Array, Retina

SURPRISES_KEPT = 3
SURE_PX = 1.5
CANDIDATE_DOUBT = 0.05
"""How far a belief of a move or two may be off, as a share of a move."""


class SceneMap(SaccadeMap):
    """Once its belief is trusted, moves that it did not predict are fitted by a candidate belief instead.

    The candidate replaces the current belief when it predicts a later move better. After a real change, such
    as a zoom, that happens on the next move. After an accident, such as a passer-by, it never does.
    """

    max_saccades = 6
    exploring_moves = 40

    def __init__(self, stored: StoredSceneMap | None = None) -> None:
        stored = stored or StoredSceneMap()
        self._probes = tuple(map(Observation.restore, stored.probes))
        self.belief = stored.belief.restore() if stored.belief else None
        self._trusted = stored.trusted
        self._sites = dict.fromkeys(stored.sites)
        self._candidate: Belief | None = None
        self.previous: Belief | None = None
        """The last belief to be replaced. One move that only it predicts brings it back."""
        self._surprises: list[Observation] = []
        self._correcting = False
        self._predicted_in_a_row = 2 * stored.trusted

    def stored(self) -> StoredSceneMap:
        return StoredSceneMap(
            probes=[pair.stored() for pair in self._probes],
            belief=StoredBelief.of(self.belief) if self.belief else None,
            trusted=self._trusted,
            sites=self.sites,
        )

    @property
    def blank(self) -> bool:
        return self.belief is None

    @property
    def good(self) -> bool:
        """It has predicted its last two moves, and more of them would gain little."""
        belief = self.belief
        if belief is None or self._predicted_in_a_row < 2:
            return False
        return belief.uncertainty_px <= max(SURE_PX, 0.7 * belief.slip_px())

    @property
    def expected_miss_px(self) -> float | None:
        return float(np.hypot(self.belief.uncertainty_px, self.belief.slip_px())) if self.belief else None

    @property
    def sites(self) -> list[int]:
        return list(self._sites)

    def links(self, stance: Stance) -> Array:
        if not self.belief:
            return np.zeros((len(self._sites), 2))
        return self.belief.geometry.aim(grid.SITES[self.sites], stance) - stance.pose

    def begin(self, stimulus: Array | None, stance: Stance) -> None:
        self._correcting = False

    def plan(self, stimulus: Array, stance: Stance) -> Plan:
        assert self._acting, "explore first"
        covered = grid.covering_site(stimulus, self.sites) is not None
        return Plan(self._acting.geometry.aim(stimulus, stance), "C" if covered else "B")

    def predict(self, points: Array, start: Stance, end: Stance) -> Array | None:
        return self._acting.geometry.carry(points, start, end) if self._acting else None

    def carry(self, point: Array, start: Stance, end: Stance) -> Array | None:
        return self.belief.geometry.carry(point, start, end) if self.belief else None

    def can_locate(self, point: Array, retina: Retina) -> bool:
        return True

    def must_explore(self, keeps_overshooting: Callable[[], bool]) -> bool:
        return self.blank or keeps_overshooting()

    def explore(self, explorer: Explorer, *, briefly: bool) -> None:
        if self.blank:
            explorer.probe()
        boldness = 1.0
        for number in itertools.count():
            if not self.belief:
                return
            seen = explorer.try_move(survey.next_goal(self.belief, explorer, number, boldness))
            boldness = min(1.5 * boldness, 1.0) if seen else boldness / 2.5
            if (number + 1) % len(survey.DIAMOND) == 0 and self.good and not explorer.failures:
                return

    def surprised_by(self, pair: Observation) -> bool:
        belief = self.belief
        return self._trusted and belief is not None and belief.error_px(pair) > belief.tolerance_px(pair)

    def learn(self, pair: Observation) -> None:
        # A picture that stayed still tells of a stall or a frozen stream, not of the camera.
        if not pair.move.any() or not pair.visible or (self.belief and pair.still):
            return
        if not self.belief:
            self._probes = remember(self._probes, pair)
            self._accept(fit_afresh(self._probes), pair)
        elif (error_px := self.belief.error_px(pair)) <= self.belief.tolerance_px(pair):
            self._predicted_in_a_row += pair.distance_px >= LONG_PX
            self._accept(self.belief.including(pair) if self._trusted else _afresh(self.belief, pair), pair)
        elif self._trusted:
            self._predicted_in_a_row = 0
            self._weigh_surprise(self.belief, pair, error_px)
        else:
            self._predicted_in_a_row = 0
            self._accept(_afresh(self.belief, pair), pair)

    @property
    def _acting(self) -> Belief | None:
        """After a surprise, the corrections for that one stimulus are the candidate's: they are its test."""
        return self._candidate if self._correcting else self.belief

    def _accept(self, belief: Belief | None, pair: Observation) -> None:
        self.belief, self._candidate, self._surprises, self._correcting = belief, None, [], False
        if belief:
            self._probes = ()
            self._trusted |= self._predicted_in_a_row >= 2 and belief.uncertainty_px < FOVEA_PX / 4
        self._sites |= dict.fromkeys(grid.nearest_sites(np.r_[pair.before, pair.after]).tolist())

    def _weigh_surprise(self, belief: Belief, pair: Observation, error_px: float) -> None:
        # A candidate gets no more allowance for slip than this head has needed, or it could explain anything.
        proof_px = min(error_px / 3, belief.tolerance_px(pair) + CANDIDATE_DOUBT * pair.distance_px)
        for candidate in (self.previous, self._candidate):
            if candidate and candidate.error_px(pair) <= min(candidate.tolerance_px(pair), proof_px):
                self._sites.clear()
                self._accept(candidate.including(pair, COLD_STEPS // 2), pair)
                self.previous = belief
                return
        self._surprises.append(pair)
        if len(self._surprises) > SURPRISES_KEPT:
            # Surprises that no change explains mean sloppy motors, which the belief has to learn to expect.
            self.belief = belief.including(self._surprises.pop(0))
        self._candidate, self._correcting = refit(belief.geometry, self._surprises), True


def _afresh(belief: Belief, pair: Observation) -> Belief:
    """A young belief may have set off the wrong way, so it has to beat a fresh start."""
    grown = belief.including(pair, COLD_STEPS // 2)
    fresh = fit_afresh(grown.pairs)
    return fresh if fresh and fresh.fit.cost < grown.fit.cost else grown
