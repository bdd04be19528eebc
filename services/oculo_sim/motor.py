"""One motor and what it turns, in time: speed, acceleration, end stops, dead band, play and ringing."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

RING_HZ, RING_DECAY_S = 6.0, 0.12


class Mechanics(NamedTuple):
    """In the axis's own unit: degrees, or a share of the zoom's range."""

    low: float
    high: float
    speed: float
    acceleration: float = math.inf
    dead_band: float = 0.0
    play: float = 0.0
    ringing: float = 0.0


@dataclass(frozen=True)
class _Phase:
    """A stretch of constant acceleration in one direction. It lasts until the next begins."""

    start_s: float
    motor: float
    load: float
    play: float = 0.0
    speed: float = 0.0
    acceleration: float = 0.0
    ringing: float = 0.0

    def at(self, time_s: float) -> tuple[float, float, float]:
        """The motor's place, its load's place, and its speed."""
        elapsed_s = max(time_s - self.start_s, 0)
        speed = self.speed + self.acceleration * elapsed_s
        motor = self.motor + (self.speed + speed) / 2 * elapsed_s
        return motor, min(max(self.load, motor - self.play / 2), motor + self.play / 2), speed


class Motor:
    """Remembers its latest motions, so that a delayed stream can show where the camera was."""

    def __init__(self) -> None:
        self._phases = deque([_Phase(0.0, 0.0, 0.0)], maxlen=512)

    def go(self, mechanics: Mechanics, goal: float | None, now_s: float) -> None:
        """With no goal, it brakes."""
        motor, load, speed = self._phase(now_s).at(now_s)
        if goal is not None:
            goal = min(max(goal, mechanics.low), mechanics.high)
        if not speed and (goal is None or abs(goal - motor) <= mechanics.dead_band):
            if self.arrival_s <= now_s:
                return
            goal = None
        phases, rest = [phase for phase in self._phases if phase.start_s < now_s], motor
        for first, last, seconds in _profile(mechanics, None if goal is None else goal - motor, speed):
            phases.append(_Phase(now_s, rest, load, mechanics.play, first, (last - first) / seconds))
            now_s += seconds
            rest, load, _ = phases[-1].at(now_s)
        ringing = math.copysign(mechanics.ringing, rest - motor)
        phases.append(_Phase(now_s, rest if goal is None else goal, load, mechanics.play, ringing=ringing))
        self._phases = deque(phases, maxlen=self._phases.maxlen)

    def reading(self, time_s: float) -> float:
        """What its encoder says."""
        return self._phase(time_s).at(time_s)[0]

    def load(self, time_s: float) -> float:
        """Where the camera really is."""
        phase = self._phase(time_s)
        rested_s = max(time_s - phase.start_s, 0)
        swing = math.exp(-rested_s / RING_DECAY_S) * math.sin(2 * math.pi * RING_HZ * rested_s)
        return phase.at(time_s)[1] + round(phase.ringing * swing, 4)

    @property
    def arrival_s(self) -> float:
        return self._phases[-1].start_s

    def _phase(self, time_s: float) -> _Phase:
        phases = self._phases
        return next((phase for phase in reversed(phases) if phase.start_s <= time_s), phases[0])


def _profile(mechanics: Mechanics, way: float | None, speed: float) -> list[tuple[float, float, float]]:
    """The speed at the start and the end of each phase, and its seconds, to come to rest `way` further on."""
    rate, phases = mechanics.acceleration, []
    braking = speed * abs(speed) / (2 * rate)
    if way is None or speed * (way - braking) < 0:
        phases.append((speed, 0.0, abs(speed) / rate))
        way, speed = way and way - braking, 0.0
    if way:
        peak = math.copysign(min(mechanics.speed, math.sqrt(rate * abs(way) + speed**2 / 2)), way)
        first_s, last_s = abs(peak - speed) / rate, abs(peak) / rate
        cruise_s = (way - (speed + peak) / 2 * first_s - peak / 2 * last_s) / peak
        phases += [(speed, peak, first_s), (peak, peak, cruise_s), (peak, 0.0, last_s)]
    return [phase for phase in phases if phase[2] > 0]
