"""Exploring: makes the moves that a map asks for in order to learn, and reports how that went."""

from contextlib import suppress

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import Learn, Learned
from oculo_learner.control.fixate import fixate
from oculo_learner.control.saccade import Saccade, SaccadeController
from oculo_learner.maps.base import Plan
from oculo_learner.maps.observations import Observation, Stance
from oculo_learner.vision import matching
from oculo_learner.vision.coordinates import FOVEA_PX, Array, Retina, length

PROBE_PX = 30.0
PROBE_GROWTHS = (3.0, 5 / 3)
"""After a probe that shows nothing. All three come to nine probes, which is under 45° on any usual head."""
MOST_FAILURES = 5
FEWEST_MOVES = 6
"""With no more than this to spend, a map that is not yet usable is young, and no failure."""
FEWEST_TO_ZOOM = 12
"""With less than this to spend, it all goes to pan and tilt."""

NOTHING_MOVED = (
    "The picture does not move. Check that the motors turn and that the stream is live. "
    "If their steps are very fine, give a larger probe= in the motor's URL."
)
NOTHING_SEEN = "The picture shows too little to learn from. Uncover the lens, or put one {} object in view."
REPEATS = (
    "The picture repeats itself, as tiles and blinds do, so it can't show how far a move went. "
    "Point the camera at something else, or put one {} object in view."
)
NOTHING_SHARED = (
    "The pictures from before and after a move have nothing in common. Wait until nothing fills the view, "
    "zoom out, or give a smaller probe= in the motor's URL."
)
ERRATIC = (
    "The same move shifts the picture differently each time, so a look would miss by about {:.0f} px. "
    "Check the mount and the motors, and turn off the camera's own tracking."
)
UNPROVEN = (
    "The head could not move far enough to check what it learned. Widen its limits, or give more moves."
)


class _Finished(Exception):
    """Exploring is over. The message, if any, says why it failed."""


class _Narrowed(Exception):
    """A part of the travel has turned out not to work, so exploring begins again without it."""


def explore(controller: SaccadeController, moves: int | None, target: str, briefly: bool = False) -> Learned:
    """Makes at most `moves` moves, and stops sooner if the map is good.

    If it fails, the head goes back to where it began, and the map is as it was.
    """
    earlier_target, controller.still_target = controller.still_target, target
    controller.keep_fallback()
    run, note = None, "interrupted"
    try:
        run = _Exploration(controller, moves or controller.map.exploring_moves, target)
        note = run.survey(briefly)
    except OculoError as error:
        if run and error.code in (Code.NO_FRAMES, Code.UNAVAILABLE, Code.TIMEOUT):
            with suppress(OculoError):
                controller.go_to(run.began)
        assert controller.fallback
        # What it has learned so far is kept, unless that would be a step back.
        note = note if controller.fallback.usable and not controller.map.good else ""
        raise
    finally:
        if note:
            controller.fall_back()
        controller.still_target = earlier_target if note or not run else target if run.by_target else None
        controller.fallback = None
    if note:
        run.moves += controller.go_to(run.began)
    miss_px = controller.map.expected_miss_px
    return Learned(
        moves=run.moves,
        fields=len(controller.map.sites),
        good=controller.map.good and not note,
        expected_miss_px=None if miss_px is None else round(miss_px * run.view.retina.scale, 1),
        note=note,
        warning=f"{controller.travel} {run.warning}".strip(),
    )


def make_ready(controller: SaccadeController, with_zoom: bool = False) -> int:
    """Explores just enough to plan with, and goes back. Gives the moves made."""
    learned = explore(controller, None, Learn().target, briefly=not with_zoom)
    if learned.note:
        raise OculoError(f"There is no usable map, and exploring failed. {learned.note}", Code.BLANK_MAP)
    return learned.moves


class _Exploration:
    """An `Explorer` that keeps to a budget of moves, and gives up when several in a row show nothing."""

    def __init__(self, controller: SaccadeController, budget: int, target: str) -> None:
        self._controller, self._budget, self._target = controller, budget, target
        self.view = controller.view(target)
        self.began, self.origin = self.view.stance, self.view.stance.pose
        self.may_zoom = self.view.motor.zoom is not None and budget >= FEWEST_TO_ZOOM
        self.warning = ""
        self.moves = self.failures = 0
        self.by_target = False
        self.directions: Array = np.ones(2)
        self._turned_away = False
        self._trouble = ""
        """Why the latest move that showed nothing did so."""

    def survey(self, briefly: bool) -> str:
        """Gives the reason why it failed, if it did."""
        controller = self._controller
        try:
            while not self._survey_once(briefly):
                pass
        except _Finished as finished:
            if str(finished):
                return str(finished)
        if controller.map.usable:
            self._go_back()
            return ""
        if not (self._trouble or self._budget > FEWEST_MOVES):
            return ""
        miss_px = controller.map.expected_miss_px
        if self._trouble and (self.failures or miss_px is None or controller.map.blank):
            return self._trouble
        erratic = miss_px is not None and miss_px > FOVEA_PX
        return (
            ERRATIC.format(miss_px * self.view.retina.scale)
            if miss_px and erratic
            else self._trouble or UNPROVEN
        )

    def _go_back(self) -> None:
        controller = self._controller
        if self._zoomed:
            self._step(Plan(self.origin, zoom=self.began.zoom))
        while self.moves < self._budget and not self.view.is_at(controller.reachable(self.origin, self.view)):
            if self._step(Plan(self.origin)).fell_short:
                return

    @property
    def _zoomed(self) -> bool:
        return self.view.stance.zoom != self.began.zoom

    def _survey_once(self, briefly: bool) -> bool:
        try:
            if self._controller.travel.excludes(self.view.stance.pose):
                self.move(self.view.stance.pose)
            places = zip(self.view.motor.axes, self.view.stance.pose, strict=True)
            self.directions = np.where([a.high - at >= at - a.low - a.probe for a, at in places], 1, -1)
            self._controller.map.explore(self, briefly=briefly)
        except _Narrowed:
            return False
        return True

    @property
    def sight(self) -> tuple[Stance, Retina, Array | None]:
        return self.view.stance, self.view.retina, self.view.lone_target

    def fixate(self, stimulus: Array) -> None:
        self._require_move(kept=0)
        most = min(self._budget - self.moves, self._controller.map.max_saccades)
        looked, self.view, _, steps = fixate(self._controller, self.view, stimulus, most)
        self._controller.on_look(looked, steps)
        self.moves += looked.saccades
        if looked.outcome == "stalled":
            self._fail(NOTHING_MOVED)
        elif looked.fixated:
            self.failures = 0

    def try_move(self, goal: Array) -> Observation | None:
        return self._try(goal).pair

    def face_detail(self) -> None:
        if (point := self.view.detail.richer_spot()) is not None:
            self.try_move(self._controller.map.plan(point, self.view.stance).goal)
            self._turned_away = True

    def try_zoom(self, goal: float) -> Observation | None:
        self._require_move(kept=1 + self._turned_away)
        return self._step(Plan(self.view.stance.pose, zoom=goal)).pair

    def warn(self, words: str) -> None:
        self.warning = words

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
                    if growths >= len(PROBE_GROWTHS) + pair.visible:
                        raise _Finished(NOTHING_MOVED)
                    boldness, growths = PROBE_GROWTHS[0 if pair.visible else growths] * boldness, growths + 1
                else:
                    self.directions[index] *= -1
                    boldness /= 1 if pair else 2
        return rates_px

    def _try(self, goal: Array, probing: bool = False) -> Saccade:
        step = self.move(goal)
        if step.pair is None:
            self._fail(self._why_nothing_matches(step))
            self.move(step.start.stance.pose)
        elif (not step.pair.visible) if probing else step.stalled:
            self._fail(NOTHING_MOVED)
        else:
            self.failures, self.by_target = 0, len(step.pair.before) == 1
        return step

    def move(self, goal: Array) -> Saccade:
        self._require_move(kept=self._zoomed * (1 + self._turned_away))
        limits = self._controller.travel.limits
        step = self._step(Plan(goal))
        if self._controller.travel.limits is not limits:
            raise _Narrowed
        return step

    def _step(self, plan: Plan) -> Saccade:
        self.moves += 1
        self._controller.map.begin(None, self.view.stance)
        step = self._controller.step(self.view, plan, self._target)
        self.view = step.end
        return step

    def _why_nothing_matches(self, step: Saccade) -> str:
        if step.start.detail.blank or step.end.detail.blank:
            return NOTHING_SEEN.format(self._target)
        return REPEATS.format(self._target) if matching.repeats(step.start.features) else NOTHING_SHARED

    def _require_move(self, kept: int) -> None:
        """Ends exploring unless one is left, beside those `kept`. While failing, one is kept to go back."""
        failing = not self._controller.map.usable and bool(self._trouble or self._budget > FEWEST_MOVES)
        if self.moves >= self._budget - failing - kept:
            raise _Finished()

    def _fail(self, note: str) -> None:
        self.failures, self._trouble = self.failures + 1, note
        if self.failures >= MOST_FAILURES:
            raise _Finished(note)
