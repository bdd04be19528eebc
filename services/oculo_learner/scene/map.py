"""The scene map: what to believe, and when to change one's mind."""

import numpy as np

from oculo_learner import retina
from oculo_learner.evidence import Pair, Stance
from oculo_learner.retina import FOVEA_PX, Array
from oculo_learner.saccade_map import Plan, SaccadeMap
from oculo_learner.scene.belief import COLD_STEPS, LONG_PX, Belief, after_a_change, from_nothing, remember
from oculo_learner.scene.stored import StoredBelief, StoredSceneMap

SUSPECTS_KEPT = 3
SURE_PX = 1.5
RIVAL_DOUBT = 0.05
"""How far a belief of a move or two may be off, as a share of a move."""


class SceneMap(SaccadeMap):
    """Once trusted, it lets no surprising move in. Such moves feed a rival belief, which takes over only by
    predicting a later move that the map did not. A real change does that at once, and an accident never.
    """

    patience = 6
    searches = False

    def __init__(self, stored: StoredSceneMap | None = None) -> None:
        stored = stored or StoredSceneMap()
        self._probes = tuple(map(Pair.restore, stored.probes))
        self.belief = stored.belief.restore() if stored.belief else None
        self._trusted = stored.trusted
        self._sites = dict.fromkeys(stored.sites)
        self._rival: Belief | None = None
        self._former: Belief | None = None
        """The last belief to be ousted. One move that only it predicts brings it back."""
        self._suspects: list[Pair] = []
        self._correcting = False
        self._predicted_in_a_row = 2 * stored.trusted
        self.changes = 0
        """How often a rival has taken over."""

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
        return belief.doubt_px <= max(SURE_PX, 0.7 * belief.slip_px())

    @property
    def expected_miss_px(self) -> float | None:
        return float(np.hypot(self.belief.doubt_px, self.belief.slip_px())) if self.belief else None

    @property
    def sites(self) -> list[int]:
        return list(self._sites)

    def links(self, stance: Stance) -> Array:
        if not self.belief:
            return np.zeros((len(self._sites), 2))
        return self.belief.geometry.aim(retina.SITES[self.sites], stance) - stance.pose

    def begin(self, stimulus: Array | None, stance: Stance) -> None:
        self._correcting = False

    def plan(self, stimulus: Array | None, stance: Stance) -> Plan:
        assert self._acting, "explore first"
        assert stimulus is not None
        covered = retina.covering_site(stimulus, self.sites) is not None
        return Plan(self._acting.geometry.aim(stimulus, stance), "C" if covered else "B")

    def predict(self, points: Array, start: Stance, end: Stance) -> Array | None:
        return self._acting.geometry.carry(points, start, end) if self._acting else None

    def surprised_by(self, pair: Pair) -> bool:
        belief = self.belief
        return self._trusted and belief is not None and belief.error_px(pair) > belief.tolerance_px(pair)

    def learn(self, pair: Pair) -> None:
        # A picture that stayed still tells of a stall or a frozen stream, not of the camera.
        if not pair.move.any() or not pair.visible or (self.belief and pair.still):
            return
        if not self.belief:
            self._probes = remember(self._probes, pair)
            self._accept(from_nothing(self._probes), pair)
        elif (error_px := self.belief.error_px(pair)) <= self.belief.tolerance_px(pair):
            self._predicted_in_a_row += pair.distance_px >= LONG_PX
            self._accept(self.belief.including(pair) if self._trusted else _afresh(self.belief, pair), pair)
        elif self._trusted:
            self._predicted_in_a_row = 0
            self._suspect(self.belief, pair, error_px)
        else:
            self._predicted_in_a_row = 0
            self._accept(_afresh(self.belief, pair), pair)

    @property
    def _acting(self) -> Belief | None:
        """After a surprise, the corrections for that one stimulus are the rival's: they are its test."""
        return self._rival if self._correcting else self.belief

    def _accept(self, belief: Belief | None, pair: Pair) -> None:
        self.belief, self._rival, self._suspects, self._correcting = belief, None, [], False
        if belief:
            self._probes = ()
            self._trusted |= self._predicted_in_a_row >= 2 and belief.doubt_px < FOVEA_PX / 4
        self._sites |= dict.fromkeys(retina.nearest_sites(np.r_[pair.before, pair.after]).tolist())

    def _suspect(self, belief: Belief, pair: Pair, error_px: float) -> None:
        # A rival gets no more allowance for slip than this head has needed, or it could explain anything.
        proof_px = min(error_px / 3, belief.tolerance_px(pair) + RIVAL_DOUBT * pair.distance_px)
        for rival in (self._former, self._rival):
            if rival and rival.error_px(pair) <= min(rival.tolerance_px(pair), proof_px):
                self.changes += 1
                self._sites.clear()
                self._accept(rival.including(pair, COLD_STEPS // 2), pair)
                self._former = belief
                return
        self._suspects.append(pair)
        if len(self._suspects) > SUSPECTS_KEPT:
            # Surprises that no change explains mean sloppy motors, which the belief has to learn to expect.
            self.belief = belief.including(self._suspects.pop(0))
        self._rival, self._correcting = after_a_change(belief.geometry, self._suspects), True


def _afresh(belief: Belief, pair: Pair) -> Belief:
    """A young belief may have set off the wrong way, so it has to beat a fresh start."""
    grown = belief.including(pair, COLD_STEPS // 2)
    fresh = from_nothing(grown.pairs)
    return fresh if fresh and fresh.fit.cost < grown.fit.cost else grown
