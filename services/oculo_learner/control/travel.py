"""Finds where a motor turns back: near their ends, some cameras run backwards while their count runs on."""

from collections import deque
from typing import Literal

import numpy as np

from oculo.messages.base import Message
from oculo.messages.motor import Axis, MotorState
from oculo_learner.maps.observations import Observation
from oculo_learner.vision.coordinates import Array, length

MOVES_KEPT = 6
LEAST_PX = 20.0
"""A shorter move of a motor says nothing of its direction."""
MARGIN_PX = 15.0
GAINS = 0.7, 1.6
"""What a young map's rates may be off by."""


class Limit(Message):
    axis: Literal[0, 1]
    value: float
    side: Literal[1, -1]
    """1 if what lies above `value` runs backwards, and -1 if what lies below."""

    def __str__(self) -> str:
        beyond = f"{'above' if self.side > 0 else 'below'} {self.value:g}"
        return f"The {('pan', 'tilt')[self.axis]} runs backwards {beyond}, so Oculo keeps out of there."


class Travel:
    """The part of the motors' travel that works."""

    def __init__(self, limits: list[Limit] | None = None) -> None:
        self.limits = limits or []
        self._moves: deque[Observation] = deque(maxlen=MOVES_KEPT)

    def __str__(self) -> str:
        return " ".join(map(str, self.limits))

    def excludes(self, pose: Array) -> bool:
        return any(limit.side * (pose[limit.axis] - limit.value) > 0 for limit in self.limits)

    def narrow(self, state: MotorState) -> MotorState:
        axes = list(state.axes)
        for limit in self.limits:
            if (axis := axes[limit.axis]).low < limit.value < axis.high:
                # So that a pose at the end reads as within.
                inside = limit.value - limit.side * axis.probe / 20
                axes[limit.axis] = axis.model_copy(update={"high" if limit.side > 0 else "low": inside})
        return state.model_copy(update={"axes": tuple(axes)}) if self.limits else state

    def note(self, pair: Observation, rates_px: Array | None, axes: tuple[Axis, Axis]) -> bool:
        """Says whether this move has revealed a limit. `rates_px` is as `SaccadeMap.rates_px` gives it."""
        if self._moves and self._moves[-1].start.zoom != pair.end.zoom:
            self._moves.clear()
        self._moves.append(pair)
        if rates_px is None or np.linalg.cond(rates_px / length(rates_px)[:, None]) > 3:
            return False
        scale = length(rates_px)
        ends_px = np.array([[move.start.pose, move.end.pose] for move in self._moves]) * scale
        seen_px = np.array([move.shift for move in self._moves]) @ np.linalg.inv(rates_px) * scale
        asked_px = ends_px[:, 1] - ends_px[:, 0]
        nearest_px = np.clip(seen_px, *np.sort([gain * asked_px for gain in GAINS], axis=0))
        odd = np.abs(seen_px - nearest_px) > _slack_px(length(asked_px))[:, None]
        for index, axis in enumerate(axes):
            # Where the other motor was off too, the whole camera has changed.
            since = np.flatnonzero(odd[:, 1 - index]).max(initial=-1) + 1
            if (turn_px := _turning_point(ends_px[since:, :, index], seen_px[since:, index])) is not None:
                side = 1 if turn_px / scale[index] > (axis.low + axis.high) / 2 else -1
                value = float(f"{(turn_px - side * MARGIN_PX) / scale[index]:.4g}")
                others = [limit for limit in self.limits if (limit.axis, limit.side) != (index, side)]
                self.limits = [*others, Limit(axis=index, value=value, side=side)]
                self._moves.clear()
                return True
        return False


def _turning_point(ends_px: Array, seen_px: Array) -> float | None:
    """Where one motor turns back, if its latest moves show that. `ends_px` is [moves, start and end]."""
    asked_px = ends_px[:, 1] - ends_px[:, 0]
    long = np.abs(asked_px) >= LEAST_PX
    ends_px, seen_px, asked_px = ends_px[long], seen_px[long], asked_px[long]
    if not (long[-1:].any() and np.any(seen_px / asked_px < -0.6)):
        return None
    for first in range(len(seen_px) - 1):
        ends, seen, asked = ends_px[first:], seen_px[first:], asked_px[first:]
        turns = np.linspace(ends.min(), ends.max(), 200)[1:-1]
        folded = -np.diff(np.abs(ends - turns[:, None, None]))[..., 0]
        gains = folded @ seen / np.maximum(np.sum(folded**2, axis=1), 1e-9)
        misfits = np.max(np.abs(gains[:, None] * folded - seen) / _slack_px(asked), axis=1)
        misfits[(np.abs(gains) < GAINS[0]) | (np.abs(gains) > GAINS[1])] = np.inf
        best = int(np.argmin(misfits))
        shares = np.sign(gains[best]) * folded[best] / asked
        # Mirroring the picture also reverses a motor, but between two moves, and for good.
        short_px = min(abs(gains[best]), 1) * np.abs(asked) - np.abs(seen)
        within_a_move = np.any(short_px > LEAST_PX + _slack_px(asked))
        back_again = np.count_nonzero(np.diff(np.sign(shares))) >= 2
        if misfits[best] < 1 and shares.min() < -0.9 and (within_a_move or back_again):
            return float(turns[best])
    return None


def _slack_px(asked_px: Array) -> Array:
    return 12 + 0.1 * np.abs(asked_px)
