"""Slows a driven axis before its limits, by how it is seen to move. It has no clock, socket or thread."""

import itertools
import math
from collections import deque
from typing import NamedTuple

from oculo_motor.driver import LONGEST_START_S

UNKNOWN_DELAY_S, COAST_S = 0.7, 0.3
"""How late a head is taken to obey until that has been timed, and the least that it then coasts for."""
WINDOW_S = 0.15
"""A speed is measured over at least this long."""
STEEPEST = 5
"""No known camera's speed grows by a higher power of its level."""
GENTLY = 1.5
"""It begins to slow this many stopping distances from a limit."""
SPARE = 1.3
"""It speeds up only with this much more room, or it would flutter between two levels."""
FADE = 0.98
ZOOM_SLACK = 0.1


class _Sample(NamedTuple):
    time_s: float
    value: float
    velocity: float = 0.0


class Brake:
    """One axis. It assumes only that a higher level is no slower, and finds out which way a level turns."""

    def __init__(self, top_speed: float, noise: float) -> None:
        """`top_speed` is a generous guess, in the axis's units. A change within `noise` is no motion."""
        self._guess, self._noise = top_speed, noise
        self._way = 0
        """1 if a positive level raises the reading, -1 if it lowers it, and 0 until that has been seen."""
        self._speeds: dict[int, tuple[float, float]] = {}
        """By level, with the zoom that each was measured at: many cameras turn slower when zoomed in."""
        self._zoom = self._velocity = 0.0
        self._orders = deque([_Sample(-math.inf, 0)], maxlen=256)
        self._readings: deque[_Sample] = deque(maxlen=64)
        self._moved = _Sample(-math.inf, math.inf)
        """The last reading that showed motion."""
        self._accounted_s = -math.inf
        """Orders before this have been seen to take their whole effect."""
        self._started_s: float | None = None
        self._delays_s: deque[float] = deque(maxlen=4)
        self._coasts_s = deque([0.0], maxlen=4)

    def note_level(self, level: int, now_s: float) -> None:
        """What the device has been told."""
        last = self._orders[-1]
        if level == last.value:
            return
        if not last.value and self.rests(0.0):
            self._started_s = now_s
        if not level:
            self._coasts_s.append(0.0)
        self._orders.append(_Sample(now_s, level))

    def note_reading(self, place: float, read_s: float, zoom: float) -> None:
        readings = self._readings
        if readings and read_s <= readings[-1].time_s:
            return
        self._zoom = zoom
        readings.append(now := _Sample(read_s, place))
        if abs(place - self._moved.value) > self._noise:
            if len(readings) > 1:
                self._time_motion(read_s)
            self._moved = now
        then = next((each for each in reversed(readings) if each.time_s <= read_s - WINDOW_S), readings[0])
        shift = place - then.value
        self._velocity = shift / (read_s - then.time_s) if abs(shift) > self._noise else 0.0
        readings[-1] = now._replace(velocity=self._velocity)
        # A head that is slowing down may still be obeying an older order.
        if self._velocity and read_s - then.time_s >= WINDOW_S and abs(self._velocity) >= abs(then.velocity):
            self._learn([int(order.value) for order in self._since(then.time_s - self._lag_s)])
        if len(self._orders) > 1 and self._moved.time_s > self._orders[-2].time_s and self.rests(WINDOW_S):
            self._accounted_s = read_s

    def forget_motion(self) -> None:
        """The head has moved, or may have, in some other way than by a drive."""
        self._readings.clear()
        self._moved, self._velocity, self._started_s = _Sample(-math.inf, math.inf), 0.0, None

    def rests(self, still_s: float) -> bool:
        """Whether its last order was to halt, has had time to act, and the axis has since been still."""
        order, read_s = self._orders[-1], self._readings[-1].time_s if self._readings else -math.inf
        if order.value or read_s < order.time_s + self._delay_s:
            return False
        return read_s - self._moved.time_s >= still_s and not self._velocity

    def allow(self, level: int, top: int, limits: tuple[float, float], now_s: float, cycle_s: float) -> int:
        """The level nearest to `level` that can still be halted in time. `cycle_s` is between decisions."""
        if not level or not self._readings:
            return 0
        sign, (read_s, place, _) = (1 if level > 0 else -1), self._readings[-1]
        way = sign * (self._way or 1)
        ahead, behind = (limits[1] - place, place - limits[0])[::way]
        if math.isinf(ahead) and (self._way or math.isinf(behind)):
            return level
        horizon_s = now_s - read_s + cycle_s + self._lag_s
        owed = self._owed(sign, top, now_s)
        for size in range(abs(level), 0, -1):
            speed = self._speed(size, top)
            reach = max(GENTLY * speed * horizon_s, owed + speed * cycle_s)
            reach *= SPARE if size > sign * self._orders[-1].value else 1
            # Until its way is known it must fit both ways, but for the slowest level, which finds that out.
            fits_behind = self._way or size == 1 or reach <= behind
            if max(reach, way * self._velocity * horizon_s) <= ahead and fits_behind:
                return sign * size
        return 0

    @property
    def _delay_s(self) -> float:
        return max(self._delays_s, default=UNKNOWN_DELAY_S)

    @property
    def _lag_s(self) -> float:
        """From an order to its full effect."""
        return max(self._delay_s + COAST_S, *self._coasts_s)

    def _time_motion(self, read_s: float) -> None:
        if self._started_s is not None and read_s > self._started_s:
            if read_s - self._started_s <= LONGEST_START_S:
                self._delays_s.append(read_s - self._started_s)
            self._started_s = None
        since_s = read_s - self._orders[-1].time_s
        if not self._orders[-1].value and since_s <= min(self._lag_s + COAST_S, LONGEST_START_S):
            self._coasts_s[-1] = since_s

    def _learn(self, levels: list[int]) -> None:
        """`levels` are all that may have caused the motion just seen."""
        if min(levels) * max(levels) < 0 or not levels[-1]:
            return
        self._way = 1 if self._velocity * levels[-1] > 0 else -1
        least, most = min(map(abs, levels)), max(map(abs, levels))
        if least and most <= 1.25 * least + 1:
            known, _ = self._speeds.get(least, (0.0, 0.0))
            self._speeds[least] = max(abs(self._velocity), FADE * known), self._zoom

    def _speed(self, level: int, top: int) -> float:
        """The most that a level is likely to give."""
        known = [(at, speed) for at, (speed, zoom) in self._speeds.items() if zoom <= self._zoom + ZOOM_SLACK]
        guess = max([self._guess / top, *(speed / at for at, speed in known)]) * level
        bounds = (speed * max(level / at, 1) ** STEEPEST for at, speed in known)
        return max([min([guess, *bounds]), *(speed for at, speed in known if at <= level)])

    def _owed(self, sign: int, top: int, now_s: float) -> float:
        """How far orders have sent it that no reading shows yet. So a reading that sticks brakes it too."""
        from_s = max(self._moved.time_s - self._lag_s, self._accounted_s)
        spans = itertools.pairwise([*self._since(from_s), _Sample(now_s, 0)])
        return sum(
            self._speed(int(abs(order.value)), top) * (after.time_s - max(order.time_s, from_s))
            for order, after in spans
            if order.value * sign > 0
        )

    def _since(self, time_s: float) -> list[_Sample]:
        """The order in force at that time, and those after it."""
        found = []
        for order in reversed(self._orders):
            found.append(order)
            if order.time_s <= time_s:
                break
        return found[::-1]
