"""Looking around in order to learn."""

import itertools

import numpy as np

from oculo.errors import OculoError
from oculo.messages.learner import Learn, Learned
from oculo_learner.eye import Eye, Step
from oculo_learner.fixating import fixate
from oculo_learner.paper import PaperMap
from oculo_learner.retina import Array, in_fovea, length
from oculo_learner.saccade_map import Plan
from oculo_learner.scene.map import SceneMap

SCENE_MOVES, PAPER_MOVES = 40, 200
PROBE_PX = 30.0
MOST_PROBE_GROWTHS = 2
STRIDES_PX = (100.0, 130.0)
MOST_GROWTH = 30
"""Beyond the largest move seen: a probe that backlash swallowed makes a motor seem far too fine."""
MOST_FAILURES = 5
GOLDEN_ANGLE = 2.4
DIAMOND = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
"""It ends where it began, and each motor both goes on and turns back, which tells gain from backlash."""

NOTHING_MOVED = "The picture does not move. Check that the motors turn and that the stream is live."
NOTHING_SEEN = "The picture shows too little to learn from. Uncover the lens, or put one {} object in view."


class _Halt(Exception):
    """Exploring is over. The message, if any, is for the user."""


def explore(eye: Eye, moves: int | None, target: str, practise: bool = True) -> Learned:
    """Makes at most `moves` moves, and stops sooner if the map is good."""
    saccade_map = eye.map
    tour = _Tour(eye, moves or (PAPER_MOVES if isinstance(saccade_map, PaperMap) else SCENE_MOVES), target)
    note, eye.still_target = "", target
    try:
        if isinstance(saccade_map, PaperMap):
            tour.find_reach(saccade_map)
            if practise:
                tour.practise(saccade_map)
        elif isinstance(saccade_map, SceneMap):
            tour.survey(saccade_map)
    except _Halt as halt:
        note = str(halt)
    finally:
        eye.still_target = target if tour.by_target else None
    miss_px = saccade_map.expected_miss_px
    return Learned(
        moves=tour.moves,
        fields=len(saccade_map.sites),
        good=saccade_map.good and not note,
        expected_miss_px=None if miss_px is None else round(miss_px * tour.view.retina.scale, 1),
        note=note,
    )


def make_ready(eye: Eye) -> int:
    """Explores just enough to plan with. Gives the moves made."""
    start = eye.view()
    if isinstance(eye.map, PaperMap):
        learned = explore(eye, PAPER_MOVES, Learn().target, practise=False)
    else:
        learned = explore(eye, SCENE_MOVES, Learn().target)
    if eye.map.blank:
        raise OculoError(f"The map is blank, and exploring failed. {learned.note}", "blank_map")
    if eye.map.searches:
        # The paper's map can't yet say where the user's point went, so go back to where it was seen.
        eye.step(eye.view(), Plan(start.stance.pose))
        return learned.moves + 1
    return learned.moves


def _place_for_target(number: int, boldness: float) -> Array:
    """Where a lone target is sent by this move, as a share of the picture's half size.

    It has to visit the whole picture and never leave it, so it spirals out by the golden angle.
    """
    angle = GOLDEN_ANGLE * number
    spread = boldness * min(0.45 + 0.1 * number, 0.85) * (0.7 if number % 4 == 3 else 1)
    return np.asarray(spread * np.clip(1.3 * np.array([np.cos(angle), np.sin(angle)]), -1, 1))


class _Tour:
    def __init__(self, eye: Eye, budget: int, target: str) -> None:
        self._eye, self._budget, self._target = eye, budget, target
        self.view = self._start = eye.view(target)
        self.moves = self._failures = 0
        self.by_target = False
        """Whether the last move was seen only by a lone target."""
        axes, pose = self.view.motor.axes, self.view.stance.pose
        self._ways = np.where(
            [axis.high - at >= at - axis.low - axis.probe for axis, at in zip(axes, pose, strict=True)], 1, -1
        )

    def survey(self, scene: SceneMap) -> None:
        if scene.blank:
            self._probe()
        boldness = 1.0
        for lap in itertools.count():
            for corner, way in enumerate(DIAMOND * self._ways):
                if not scene.belief:
                    raise _Halt(NOTHING_MOVED)
                geometry, pose, target = scene.belief.geometry, self.view.stance.pose, self.view.lone_target
                if self.by_target and target is not None:
                    place = _place_for_target(4 * lap + corner, boldness) * self.view.retina.half_size
                    move = geometry.aim(target, self.view.stance, place) - pose
                else:
                    move = way * boldness * STRIDES_PX[lap % 2] / geometry.focal_px / np.abs(geometry.gains)
                most = MOST_GROWTH * np.abs([pair.move for pair in scene.belief.pairs]).max(axis=0)
                step = self._try(pose + np.clip(move, -most, most))
                boldness = min(1.5 * boldness, 1.0) if step.pair else boldness / 2.5
            if scene.good and not self._failures:
                return
            self._ways = -self._ways

    def find_reach(self, paper: PaperMap) -> None:
        if paper.reach is None:
            paper.fit_reach(self._probe(), self.view.retina.half_size)

    def practise(self, paper: PaperMap) -> None:
        """The paper's procedure: fixate one stimulus after another."""
        assert paper.reach is not None
        while True:
            half_size, origin = self.view.retina.half_size, self._start.stance.pose
            stimulus = (
                self.view.lone_target if self.by_target else paper.random.uniform(-half_size, half_size)
            )
            if (
                stimulus is None
                or in_fovea(stimulus)
                or np.any(np.abs(self.view.stance.pose - origin) > 3 * paper.reach)
            ):
                self._go(paper.spontaneous(origin).goal)
                continue
            self._spend(0)
            looked, self.view = fixate(
                self._eye, self.view, stimulus, min(self._budget - self.moves, paper.patience)
            )
            self.moves += looked.saccades
            if looked.outcome == "stalled":
                self._fail(NOTHING_MOVED)
            elif looked.fixated:
                self._failures = 0

    def _probe(self) -> Array:
        """Tries each motor with a small move. Gives how far one unit of each shifts the picture."""
        rates_px, boldness = np.zeros(2), 1.0
        for index, axis in enumerate(self.view.motor.axes):
            growths = 0
            while not rates_px[index]:
                goal = self.view.stance.pose + np.eye(2)[index] * self._ways * boldness * axis.probe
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
                    self._ways[index] *= -1
                    boldness /= 1 if pair else 2
        return rates_px

    def _try(self, goal: Array, probing: bool = False) -> Step:
        """Makes a move to learn from, and takes it back if it led out of sight of everything."""
        step = self._go(goal)
        if step.pair is None:
            self._fail(NOTHING_SEEN.format(self._target))
            self._go(step.start.stance.pose)
        elif (not step.pair.visible) if probing else step.stalled:
            self._fail(NOTHING_MOVED)
        else:
            self._failures, self.by_target = 0, len(step.pair.before) == 1
        return step

    def _go(self, goal: Array) -> Step:
        self._spend(1)
        self._eye.map.begin(None, self.view.stance)
        step = self._eye.step(self.view, Plan(goal), self._target)
        self.view = step.end
        return step

    def _spend(self, moves: int) -> None:
        if self.moves >= self._budget:
            raise _Halt()
        self.moves += moves

    def _fail(self, note: str) -> None:
        self._failures += 1
        if self._failures >= MOST_FAILURES or (self.moves >= self._budget and self._eye.map.blank):
            self._give_up(note)

    def _give_up(self, note: str) -> None:
        if self.moves < self._budget and np.any(self.view.stance.pose != self._start.stance.pose):
            self._go(self._start.stance.pose)
        raise _Halt(note)
