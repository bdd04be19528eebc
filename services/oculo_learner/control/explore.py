"""Exploring: makes the moves that a map asks for in order to learn, and reports how that went."""

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import Learn, Learned
from oculo_learner.control.fixate import fixate
from oculo_learner.control.saccade import Saccade, SaccadeController
from oculo_learner.maps.base import Plan
from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.vision.coordinates import Array, Retina, length

PROBE_PX = 30.0
MOST_PROBE_GROWTHS = 2
MOST_FAILURES = 5

NOTHING_MOVED = "The picture does not move. Check that the motors turn and that the stream is live."
NOTHING_SEEN = "The picture shows too little to learn from. Uncover the lens, or put one {} object in view."


class _Finished(Exception):
    """Exploring is over. The message, if any, is for the user."""


def explore(controller: SaccadeController, moves: int | None, target: str, briefly: bool = False) -> Learned:
    """Makes at most `moves` moves, and stops sooner if the map is good."""
    saccade_map = controller.map
    run = _Exploration(controller, moves or saccade_map.exploring_moves, target)
    controller.still_target = target
    try:
        saccade_map.explore(run, briefly=briefly)
        note = NOTHING_MOVED if saccade_map.blank else ""
    except _Finished as finished:
        note = str(finished)
    finally:
        controller.still_target = target if run.by_target else None
    miss_px = saccade_map.expected_miss_px
    return Learned(
        moves=run.moves,
        fields=len(saccade_map.sites),
        good=saccade_map.good and not note,
        expected_miss_px=None if miss_px is None else round(miss_px * run.view.retina.scale, 1),
        note=note,
    )


def make_ready(controller: SaccadeController) -> int:
    """Explores just enough to plan with. Gives the moves made."""
    start = controller.view()
    learned = explore(controller, None, Learn().target, briefly=True)
    if controller.map.blank:
        raise OculoError(f"The map is blank, and exploring failed. {learned.note}", Code.BLANK_MAP)
    assert controller.stance
    if controller.map.carry(np.zeros(2), start.stance, controller.stance) is None:
        # The map can't say where the user's point went, so go back to where it was seen.
        controller.step(controller.view(), Plan(start.stance.pose))
        return learned.moves + 1
    return learned.moves


class _Exploration:
    """An `Explorer` that keeps to a budget of moves, and gives up when several in a row show nothing."""

    def __init__(self, controller: SaccadeController, budget: int, target: str) -> None:
        self._controller, self._budget, self._target = controller, budget, target
        self.view = controller.view(target)
        self.origin = self.view.stance.pose
        self.moves = self.failures = 0
        self.by_target = False
        places = zip(self.view.motor.axes, self.origin, strict=True)
        self.directions: Array = np.where([a.high - at >= at - a.low - a.probe for a, at in places], 1, -1)

    @property
    def sight(self) -> tuple[Stance, Retina, Array | None]:
        return self.view.stance, self.view.retina, self.view.lone_target

    def fixate(self, stimulus: Array) -> None:
        self._spend(0)
        most = min(self._budget - self.moves, self._controller.map.max_saccades)
        looked, self.view = fixate(self._controller, self.view, stimulus, most)
        self.moves += looked.saccades
        if looked.outcome == "stalled":
            self._fail(NOTHING_MOVED)
        elif looked.fixated:
            self.failures = 0

    def try_move(self, goal: Array) -> Observation | None:
        return self._try(goal).pair

    def probe(self) -> Array:
        rates_px, boldness = np.zeros(2), 1.0
        for index, axis in enumerate(self.view.motor.axes):
            growths = 0
            while not rates_px[index]:
                goal = self.view.stance.pose + np.eye(2)[index] * self.directions * boldness * axis.probe
                step = self._try(goal, probing=True)
                # After a probe that showed nothing, a slight shift may be only the end of the backlash.
                pair, enough_px = step.pair, PROBE_PX / 4 if growths else 0
                if pair and pair.visible and pair.move[index] and pair.distance_px > enough_px:
                    rates_px[index] = length(pair.shift) / abs(pair.move[index])
                    # The other motor may be geared very differently.
                    boldness *= float(np.clip(PROBE_PX / length(pair.shift), 0.25, 4))
                elif pair and not step.fell_short:
                    # Fine steps, or play in the gears; or a frozen stream, so don't grow without end.
                    boldness, growths = 5 * boldness, growths + 1
                    if growths > MOST_PROBE_GROWTHS:
                        self._give_up(NOTHING_MOVED)
                else:
                    self.directions[index] *= -1
                    boldness /= 1 if pair else 2
        return rates_px

    def _try(self, goal: Array, probing: bool = False) -> Saccade:
        step = self.move(goal)
        if step.pair is None:
            self._fail(NOTHING_SEEN.format(self._target))
            self.move(step.start.stance.pose)
        elif (not step.pair.visible) if probing else step.stalled:
            self._fail(NOTHING_MOVED)
        else:
            self.failures, self.by_target = 0, len(step.pair.before) == 1
        return step

    def move(self, goal: Array) -> Saccade:
        self._spend(1)
        self._controller.map.begin(None, self.view.stance)
        step = self._controller.step(self.view, Plan(goal), self._target)
        self.view = step.end
        return step

    def _spend(self, moves: int) -> None:
        if self.moves >= self._budget:
            raise _Finished()
        self.moves += moves

    def _fail(self, note: str) -> None:
        self.failures += 1
        if self.failures >= MOST_FAILURES or (self.moves >= self._budget and self._controller.map.blank):
            self._give_up(note)

    def _give_up(self, note: str) -> None:
        if self.moves < self._budget and np.any(self.view.stance.pose != self.origin):
            self.move(self.origin)
        raise _Finished(note)
