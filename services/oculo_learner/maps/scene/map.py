"""The scene map: updates its belief about the camera, and replaces it when the camera has changed."""

import itertools
from dataclasses import replace

import numpy as np

from oculo_learner.maps import grid
from oculo_learner.maps.base import Calibration, Explorer, Plan, SaccadeMap
from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.maps.scene import fitting, survey
from oculo_learner.maps.scene.belief import (
    COLD_STEPS,
    LONG_PX,
    TYPICAL_PX,
    Belief,
    fit_afresh,
    refit,
    remember,
)
from oculo_learner.maps.scene.calibration import SceneCalibration
from oculo_learner.maps.scene.stored import StoredBelief, StoredSceneMap
from oculo_learner.vision.coordinates import FOVEA_PX, Array, Retina, length

SURPRISES_KEPT = 3
MOST_NEAR = 8
"""So many moves in a row may show only a near thing. After that, it is the camera that has changed."""
SURE_PX = 4.0
CANDIDATE_DOUBT = 0.05
"""How far a belief of a move or two may be off, as a share of a move."""
USABLE_PX = 3 * FOVEA_PX
"""With a larger expected miss, corrections would hardly converge."""
FEWEST_TRUSTED = 6
CHECKS = 4
"""The long moves that a belief needs before it is used, unless it is trusted sooner."""
REACH = 5.0
"""How many times longer than its longest known move a saccade may be."""
TRIAL_PX = 150.0
"""The longest move that an unproven candidate may make."""
OVERLAP_PX = 450.0
"""After a longer move, the two pictures may have nothing in common."""
TOO_PLAIN_TO_ZOOM = (
    "The picture shows too little to learn the zoom at about {:.0f}x and beyond. "
    "Looks will teach it, or point the camera at more detail and learn again."
)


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
        self._near_in_a_row = 0
        self._zoom = self.belief.pairs[-1].end.zoom if self.belief else 0.0
        self._predicted_in_a_row = 2 * stored.trusted

    def stored(self) -> StoredSceneMap:
        return StoredSceneMap.model_construct(
            probes=[pair.stored for pair in self._probes],
            belief=StoredBelief.of(self.belief) if self.belief else None,
            trusted=self._trusted,
            sites=self.sites,
        )

    @property
    def blank(self) -> bool:
        return self.belief is None

    @property
    def usable(self) -> bool:
        if not self.belief or self.belief.typical_miss_px > USABLE_PX:
            return False
        return self._trusted or sum(pair.distance_px >= LONG_PX for pair in self.belief.turns) >= CHECKS

    @property
    def good(self) -> bool:
        proven = self._predicted_in_a_row >= 2 and (self._trusted or self._complete)
        return proven and self.belief is not None and self.belief.typical_miss_px <= FOVEA_PX

    @property
    def _complete(self) -> bool:
        """It has predicted its last two moves, and more of them would gain little."""
        belief = self.belief
        if belief is None or self._predicted_in_a_row < 2:
            return False
        return belief.uncertainty.nearby_px <= max(
            SURE_PX, 0.7 * belief.slip_px(zoom=belief.turns[-1].end.zoom)
        )

    @property
    def expected_miss_px(self) -> float | None:
        if not (belief := self.belief):
            return None
        return float(np.hypot(belief.miss_px(TYPICAL_PX, self._zoom), belief.rounding_px(self._zoom)))

    @property
    def calibration(self) -> Calibration | None:
        return SceneCalibration(self.belief) if self.belief and self.usable else None

    def require_model(self) -> None:
        pass

    @property
    def sites(self) -> list[int]:
        return list(self._sites)

    def links(self, stance: Stance) -> Array:
        if not self.belief:
            return np.zeros((len(self._sites), 2))
        return self.belief.geometry.aim(grid.SITES[self.sites], stance) - stance.pose

    def begin(self, stimulus: Array | None, stance: Stance) -> None:
        self._correcting = False

    def landed(self, stimulus: Array | None, stance: Stance) -> None:
        self._zoom = stance.zoom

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

    def shortened(self, plan: Plan, stimulus: Array, stance: Stance) -> Plan:
        assert self.belief, "explore first"
        move, reach_px = plan.goal - stance.pose, REACH * self.belief.longest_px
        if not self.belief.knows(stance.zoom):
            doubt = self.belief.uncertainty.of_zoom(stance.zoom)
            reach_px = min(reach_px, max(OVERLAP_PX * np.exp(-2 * doubt), FOVEA_PX))
        share = reach_px / max(float(length(stimulus)), reach_px)
        if self._correcting:
            # By the old belief too, since it may be the candidate that is wrong about the scale.
            by_old_px = length(move * self.belief.geometry.gains) * self.belief.geometry.focal_px(stance.zoom)
            share = TRIAL_PX / max(float(length(stimulus)), float(by_old_px), TRIAL_PX)
        steps = np.abs(move) / np.maximum(self.belief.turns[-1].resolution, 1e-9)
        share = max(share, 1 / max(float(steps.max()), 1))  # Or it would round to no move at all.
        return plan._replace(goal=stance.pose + share * move) if share < 1 else plan

    def vouches_for(self, distance_px: float, zoom: float) -> bool:
        belief = self.belief
        if not (belief and self.good) or distance_px > REACH * belief.longest_px:
            return False
        return bool(2 * np.hypot(belief.miss_px(distance_px, zoom), belief.rounding_px(zoom)) <= FOVEA_PX)

    def rates_px(self, stance: Stance) -> Array | None:
        if not (self.belief and self.belief.knows(stance.zoom)):
            return None
        if self._trusted:
            geometry, at = self.belief.geometry, Stance.at(stance.pose, stance.zoom)
            steps = 0.2 / np.abs(geometry.gains) / geometry.power(stance.zoom)
            ways = [
                [at.moved_to(at.pose + half * move).turns for half in (-0.5, 0.5)] for move in np.diag(steps)
            ]
            states = geometry.states(np.array(ways), stance.zoom)
            return geometry.moved(np.zeros((2, 1, 2)), states[:, 0], states[:, 1])[:, 0] / steps[:, None]
        # A young belief bends to every move, so it is the first ones that tell.
        turns = [pair for pair in self.belief.turns if pair.end.zoom == stance.zoom]
        firsts = (fitting.rates(turns[:count]) for count in range(2, len(turns) + 1))
        return next((rates for rates in firsts if rates is not None), None)

    def explore(self, explorer: Explorer, *, briefly: bool) -> None:
        with_zoom = explorer.may_zoom and not briefly
        if with_zoom and explorer.sight[0].zoom:
            explorer.try_zoom(0)  # Only a wide view shows the lens's perspective, and the mount's tilt.
        if self.blank:
            explorer.probe()
        boldness = 1.0
        for number in itertools.count():
            if not self.belief:
                return
            seen = explorer.try_move(survey.next_goal(self.belief, explorer, number, boldness))
            boldness = min(1.5 * boldness, 1.0) if seen else boldness / 2.5
            if (number + 1) % len(survey.DIAMOND) == 0 and self._complete and not explorer.failures:
                break
        if with_zoom:
            self._explore_zoom(explorer)

    def _explore_zoom(self, explorer: Explorer) -> None:
        explorer.face_detail()
        goal: float | None = survey.FIRST_ZOOM
        while self.belief and goal is not None:
            start = explorer.sight[0].zoom
            pair, stance = explorer.try_zoom(goal), explorer.sight[0]
            if pair and self.surprised_by(pair):
                self.belief = self.belief.without_zooms().including(pair)
            # Where two pictures don't match, as after refocusing, a turn shows the magnification as well.
            if not (pair or explorer.try_move(survey.onward(self.belief, stance))):
                explorer.warn(TOO_PLAIN_TO_ZOOM.format(self.belief.geometry.power(stance.zoom)))
                return
            goal = survey.next_zoom(self.belief, start, stance.zoom)
        # At the longest zoom, a backlash that was too slight to see is many pixels.
        stance = explorer.sight[0]
        if (
            self.belief
            and self.belief.magnifies(stance)
            and explorer.try_move(survey.onward(self.belief, stance))
        ):
            explorer.try_move(stance.pose)

    def surprised_by(self, pair: Observation) -> bool:
        belief = self.belief
        return self._trusted and belief is not None and not (belief.is_new_zoom(pair) or belief.foresaw(pair))

    def doubt(self) -> None:
        self._predicted_in_a_row = 0

    def learn(self, pair: Observation) -> None:
        if pair.zoomed:
            if self.belief and not (pair.move.any() or pair.still or self.surprised_by(pair)):
                self.belief = self.belief.including(pair)
            return
        # A picture that stayed still tells of a stall or a frozen stream, not of the camera.
        if not pair.move.any() or not pair.visible or (self.belief and pair.still):
            return
        if not self.belief:
            self._probes = remember(self._probes, pair)
            self._accept(fit_afresh(self._probes), pair)
        elif self.belief.is_new_zoom(pair):
            self._accept(self.belief.including(pair), pair)
        elif self.belief.foresaw(pair):
            if self._surprises and pair.distance_px < LONG_PX:
                return  # Too short to tell the belief from its candidate.
            self._predicted_in_a_row += pair.distance_px >= LONG_PX
            self._accept(self.belief.including(pair) if self._trusted else _afresh(self.belief, pair), pair)
        elif self._trusted:
            self._weigh_surprise(self.belief, pair)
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
            self._probes, self._near_in_a_row = (), 0
            proven = self._predicted_in_a_row >= 2 and len(belief.turns) >= FEWEST_TRUSTED
            self._trusted = self._trusted or (proven and belief.uncertainty.nearby_px < FOVEA_PX / 4)
        self._sites |= dict.fromkeys(grid.nearest_sites(np.r_[pair.before, pair.after]).tolist())

    def _weigh_surprise(self, belief: Belief, pair: Observation) -> None:
        # A candidate gets no more allowance for slip than this head has needed, or it could explain anything.
        proof_px = min(
            belief.error_px(pair) / 3, belief.tolerance_px(pair) + CANDIDATE_DOUBT * pair.distance_px
        )
        # What may be a near thing raises no candidate, but it can bear out one that a whole view has raised.
        near = self._near_in_a_row < MOST_NEAR and belief.may_be_parallax(pair)
        for candidate in (None if near else self.previous, self._candidate):
            if candidate and candidate.error_px(pair) <= min(candidate.tolerance_px(pair), proof_px):
                self._predicted_in_a_row = 0
                self._sites.clear()
                self._accept(candidate.including(pair, COLD_STEPS // 2), pair)
                self.previous = belief
                return
        if near:
            self._near_in_a_row += 1
            return
        self._predicted_in_a_row = 0
        self._surprises.append(pair)
        if len(self._surprises) > SURPRISES_KEPT:
            # Surprises that no change explains mean sloppy motors, which the belief has to learn to expect.
            self.belief = belief.including(self._surprises.pop(0))
        self._candidate, self._correcting = refit(belief, self._surprises), True


def _afresh(belief: Belief, pair: Observation) -> Belief:
    """A young belief may have set off the wrong way, so it has to beat a fresh start."""
    grown = belief.including(pair, COLD_STEPS // 2)
    fresh = fit_afresh(grown.pairs)
    return replace(fresh, checks_px=grown.checks_px) if fresh and fresh.fit.cost < grown.fit.cost else grown
