"""Scores the learner on a recording: plays its moves to the controller, with no system and no device."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.camera import LONGEST_SHOW_S, Frame
from oculo.messages.learner import MAX_MAP_BYTES
from oculo.messages.motor import MotorState, Pose
from oculo.storage.recording import RecordedEnd, RecordedMove, RecordedView, RecordingReader
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.control.view import View
from oculo_learner.maps import file as map_file
from oculo_learner.maps.base import Plan
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import Retina, length


class ReplayedMove(Message):
    """Its pixels are the camera's own."""

    move: Pose
    zoom: float | None
    """After the move."""
    pictures: Literal["matched", "unmatched", "unchanged"]
    """Unchanged is a picture that stayed as it was, though the motors reported a move."""
    shift_px: float | None
    """How far the matched points moved: their median."""
    miss_px: float | None
    """How far they were from where the map put them before it learned from this move. None if it can't."""
    usable: bool
    """Whether a look could have moved by the map, before this move."""


class Replayed(Message):
    moves: list[ReplayedMove]
    matched: int
    median_miss_px: float | None
    """Over every turn that has a `miss_px`, the first ones of a young map too. Zooms are left out."""
    usable_miss_px: float | None
    """The median over those that a usable map predicted."""
    expected_miss_px: float | None
    """The final map's own estimate."""
    good: bool
    lost: int
    """Moves that the recorder missed."""
    complete: bool
    """False if the recorder was killed, or its disk was full."""


class RecordedHead:
    """A `HeadLink` that ends each move as the recorded one ended, whatever it is told."""

    def __init__(self, reader: RecordingReader) -> None:
        self._reader, self._views = reader, 0

    def cue(self, move: RecordedMove) -> View:
        """Gives the view that the move starts from."""
        stance = Stance.at(move.turns[0], move.start.zoom or 0)
        for pose in move.turns:
            stance = stance.moved_to(pose)
        start = View(*self._load(move, move.start), stance)
        self._frame, self._state = self._load(move, move.end)
        return start

    def state(self, fresh: bool = False) -> MotorState:
        return self._state

    def zoom(self, goal: float, planned_from: MotorState) -> MotorState:
        return self._state

    def move(self, goal: Pose, planned_from: MotorState) -> MotorState:
        return self._state

    def frame(self, detector: str | None, after: int | None) -> Frame:
        return self._frame

    def settle(self, detector: str | None, idle_s: float = 0.0) -> Frame:
        return self._frame

    def note_unseen(self) -> None:
        pass

    def _load(self, move: RecordedMove, view: RecordedView) -> tuple[Frame, MotorState]:
        self._views += 1
        # Unless it stood in for the scene, a target was being followed, and may have moved by itself.
        frame = self._reader.frame(view if move.matches == 1 else view.model_copy(update={"targets": []}))
        try:
            frame.image(grey=True)
        except OculoError:
            raise self._reader.damaged(f"{view.file} can't be decoded") from None
        state = MotorState(
            pose=view.pose,
            zoom=view.zoom,
            units=move.units,
            axes=move.axes,
            home=None,
            boot="replay",
            moves=self._views,
            clock_s=view.time_s,
            idle_s=LONGEST_SHOW_S,
            stopped=False,
            stops=0,
        )
        return frame, state


def replay(folder: str | Path, map: str | Path | None = None) -> Replayed:
    """Teaches the recorded moves to a blank map, or to a copy of the one in the file `map`."""
    reader = RecordingReader(Path(folder))
    entries = list(reader.entries())
    if not (moves := [entry for entry in entries if isinstance(entry, RecordedMove)]):
        raise OculoError(f"The recording in {folder} has no moves. Run `oculo learn` while you record.")
    stored = map_file.blank("scene") if map is None else _read_map(Path(map), moves[0].units)
    head, units, scores = RecordedHead(reader), moves[0].units, []
    controller = SaccadeController(head, stored.restore())
    for number, move in enumerate(moves, 1):
        if move.units != units:  # As in the running learner, what was learned in other units is set aside.
            controller, units = SaccadeController(head, map_file.blank("scene").restore()), move.units
        try:
            with np.errstate(all="ignore"):
                scores.append(_play(controller, head.cue(move), move))
        except (ValueError, ArithmeticError, cv2.error) as error:
            raise OculoError(
                f"The learner can't use move {number} of {folder} ({type(error).__name__}). "
                "Check its line in the log, and its two pictures.",
                Code.INVALID,
            ) from error
    last, expected_px = moves[-1].end, controller.map.expected_miss_px
    return Replayed(
        moves=scores,
        matched=sum(score.pictures == "matched" for score in scores),
        median_miss_px=_median_miss_px(scores),
        usable_miss_px=_median_miss_px([score for score in scores if score.usable]),
        expected_miss_px=expected_px and round(expected_px * Retina(last.width, last.height).scale, 1),
        good=controller.map.good,
        lost=sum(move.lost_before for move in moves),
        complete=isinstance(entries[-1], RecordedEnd),
    )


def _play(controller: SaccadeController, start: View, move: RecordedMove) -> ReplayedMove:
    controller.stance = start.stance
    controller.map.begin(None, start.stance)
    if controller.fallback is None or controller.map.good:
        controller.keep_fallback()
    before = controller.map.snapshot()
    step = controller.step(start, Plan(np.array(move.goal), zoom=move.zoom_goal), patient=False)
    scale, shift_px, miss_px = step.end.retina.scale, None, None
    if pair := step.pair:
        shift_px = round(pair.distance_px * scale, 1)
        if not step.unseen and (predicted := before.predict(pair.before, pair.start, pair.end)) is not None:
            miss_px = round(float(np.median(length(predicted - pair.after))) * scale, 1)
    return ReplayedMove(
        move=np.subtract(move.end.pose, move.start.pose).tolist(),
        zoom=move.end.zoom,
        pictures="unchanged" if step.unseen else "matched" if pair else "unmatched",
        shift_px=shift_px,
        miss_px=miss_px,
        usable=before.usable,
    )


def _median_miss_px(scores: list[ReplayedMove]) -> float | None:
    misses = [score.miss_px for score in scores if score.miss_px is not None and any(score.move)]
    return round(float(np.median(misses)), 1) if misses else None


def _read_map(file: Path, units: str) -> map_file.StoredMap:
    with file.open("rb") as stream:
        data = stream.read(MAX_MAP_BYTES + 1)
    if len(data) > MAX_MAP_BYTES:
        raise OculoError(f"{file} is over {MAX_MAP_BYTES} bytes, which no map is.", Code.BAD_MAP)
    text = data.decode("utf-8-sig", "replace")
    try:
        map_file.parse(text, "paper")
    except OculoError:
        stored = map_file.parse(text, "scene")
    else:
        raise OculoError(
            f"{file} is the paper learner's map, and replay scores the scene learner.", Code.BAD_MAP
        )
    if stored.units not in (None, units):
        raise OculoError(f"The map is in {stored.units}, and the recording in {units}.", Code.BAD_MAP)
    return stored
