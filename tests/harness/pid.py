"""The usual way to follow: a PID on the picture's error, with a dead band and a low-pass filter."""

from typing import NamedTuple

import numpy as np

from oculo_sim.rig import Rig
from oculo_sim.world import Route
from tests.harness.pursuit import SAMPLE_S, TruthHead

LEVELS = np.arange(-24, 25)
LEAST, MOST = (0.003, 1e-3, 1e-3, 0.1, 1e-3), (6, 4, 2, 1.5, 0.08)
"""Of the proportional, integral and derivative gains, the filter's seconds and the dead band's widths."""


class Case(NamedTuple):
    rig: Rig
    zoom: float
    route: Route
    seconds: float

    @property
    def speeds(self) -> np.ndarray:
        """Of each level, in widths of the picture a second."""
        deg_s = np.array([np.sign(level) * self.rig.speed_at(abs(level)) for level in LEVELS])
        return deg_s * self.rig.zoom_slows**self.zoom / self.width_deg

    @property
    def width_deg(self) -> float:
        return float(np.degrees(2 * np.tan(np.radians(self.rig.zoomed(self.zoom).fov_deg) / 2)))


class Pid:
    """Runs any number of sets of gains, [set, 5], at once. `outputs` is what each level stands for."""

    def __init__(self, gains: np.ndarray, outputs: np.ndarray) -> None:
        self._gains, self._between = gains.T, (outputs[1:] + outputs[:-1]) / 2
        self._sum = self._last = self._output = np.zeros(len(gains))

    def levels(self, errors: np.ndarray) -> np.ndarray:
        proportional, integral, derivative, filter_s, dead_band = self._gains
        errors = np.sign(errors) * np.maximum(np.abs(errors) - dead_band, 0)
        self._sum = self._sum + errors * SAMPLE_S
        push = proportional * errors + integral * self._sum + derivative * (errors - self._last) / SAMPLE_S
        self._last, self._output = errors, self._output + (push - self._output) * SAMPLE_S / filter_s
        return LEVELS[np.searchsorted(self._between, self._output)]


def outputs(case: Case, informed: bool) -> np.ndarray:
    """An informed PID is given this camera's true speeds at this zoom. The other knows only the levels."""
    return case.speeds if informed else LEVELS / 24


def candidates(count: int = 6000) -> np.ndarray:
    return np.exp(np.random.default_rng(0).uniform(np.log(LEAST), np.log(MOST), (count, 5)))


def screen(gains: np.ndarray, case: Case, informed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each set's RMS error and roughness on this very walk, in a quick model of the pan axis alone."""
    late = round((case.rig.delay_s + case.rig.start_s) / SAMPLE_S)
    walk = (
        np.array([case.route(time_s)[0] for time_s in np.arange(0, case.seconds, SAMPLE_S)]) / case.width_deg
    )
    pid, speeds, rate = (
        Pid(gains, outputs(case, informed)),
        case.speeds,
        case.rig.acceleration_deg_s2 / case.width_deg,
    )
    places, speed = [np.zeros(len(gains))] * (late + 1), np.zeros(len(gains))
    for seen in (walk + np.random.default_rng(0).normal(0, TruthHead.noise, len(walk)))[: -late - 1]:
        change = speeds[pid.levels(seen - places[-late - 1]) + 24] - speed
        ramp_s = np.minimum(np.abs(change) / rate, SAMPLE_S)
        speed, first = speed + np.sign(change) * rate * ramp_s, speed
        places.append(places[-1] + (first + speed) / 2 * ramp_s + speed * (SAMPLE_S - ramp_s))
    errors, jerks = walk[:, None] - places, np.diff(places, 2, axis=0)
    return np.sqrt(np.mean(errors**2, axis=0)), np.linalg.norm(jerks, axis=0) / np.linalg.norm(
        np.diff(walk, 2)
    )
