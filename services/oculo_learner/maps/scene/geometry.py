"""The one smooth function that all of a scene map's fields share: some lens, on some pan-tilt mount.

A free-form map would need many moves to find out how a shift's cost changes with tilt. Knowing only that
the camera turns about two axes, fourteen numbers cover any sound lens and mount, and six moves find them.
The others are for its zoom and its flaws. Rays have x to the right, y down and z ahead.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from oculo_learner.maps.observations import Stance
from oculo_learner.maps.scene import parameters as at
from oculo_learner.vision.coordinates import HALF_DIAGONAL_PX, Array, length

ANGLES, LOG_POWER, WANDER = slice(2), 2, slice(3, 5)
STATE_SIZE = 5
"""What a stance comes to: the true pan and tilt, the magnification's log, and the centre's shift."""

_RADII_PX = np.r_[np.linspace(0, 1.2, 240), np.linspace(1.25, 8, 30)] * HALF_DIAGONAL_PX


@dataclass(frozen=True)
class Geometry:
    numbers: Array
    hand: Literal[1, -1]
    """Which way pan runs. Every other sign, and a mirrored picture, comes down to this and the roll."""
    origin: Array
    """The motor values at which the pan is nothing and the tilt is the pitch."""

    @classmethod
    def from_rates(cls, rates: Array, stance: Stance) -> Self:
        """A first guess, from the picture's shift for one unit of pan (row 0) and of tilt (row 1)."""
        numbers = at.USUAL.copy()
        numbers[at.ROLL] = np.arctan2(*rates[1])
        log_power = zoom_terms(stance.zoom) @ numbers[at.ZOOM_SLOPE]
        numbers[at.LOG_GAIN] = np.log(length(rates)) - numbers[at.LOG_FOCAL] - log_power
        return cls(
            np.clip(numbers, at.LOWEST, at.HIGHEST), 1 if np.linalg.det(rates) < 0 else -1, stance.pose
        )

    def with_numbers(self, numbers: Array) -> "Geometry":
        return replace(self, numbers=numbers)

    def mirrored(self) -> "Geometry":
        numbers = self.numbers.copy()
        numbers[np.r_[at.CENTRE.start, at.ROLL, at.YAW, at.SKEW, at.PLACES["wander_x"]]] *= -1
        pan, sag = at.PLACES["pan_correction"], at.PLACES["sag"]
        numbers[pan], numbers[sag] = -np.roll(numbers[pan][::-1], 1), np.roll(numbers[sag][::-1], 1)
        return Geometry(numbers, -1 if self.hand == 1 else 1, self.origin)

    def power(self, zoom: ArrayLike) -> Array:
        """The magnification, where 1 is the widest."""
        if isinstance(zoom, float) and not zoom:
            return np.ones(())
        return np.asarray(np.exp(zoom_terms(zoom) @ self.numbers[at.ZOOM_SLOPE]))

    def focal_px(self, zoom: ArrayLike = 0.0) -> Array:
        return np.asarray(np.exp(self.numbers[at.LOG_FOCAL]) * self.power(zoom))

    @cached_property
    def gains(self) -> Array:
        return np.asarray(np.exp(self.numbers[at.LOG_GAIN]) * (self.hand, 1))

    def geared(self, turns: Array) -> Array:
        """Where stances' turns, [..., turn, 2], leave the gears: half the backlash behind the motors."""
        motor, play = (turns - self.origin) * self.gains, self.numbers[at.BACKLASH] / 2
        behind, ahead, gear = motor - play, motor + play, motor[..., 0, :]
        for turn in range(1, turns.shape[-2]):
            gear = np.minimum(np.maximum(gear, behind[..., turn, :]), ahead[..., turn, :])
        return np.asarray(gear)

    def states(self, turns: Array, zooms: ArrayLike) -> Array:
        return self._states(self.geared(turns), zooms)

    def state(self, stance: Stance) -> Array:
        return self._remembered(_key(stance), lambda: self.states(stance.turns, stance.zoom))

    def rays(self, points: Array, states: Array) -> Array:
        """Points [..., n, 2] of pictures that were taken in states [..., 5], in the camera's own frame."""
        centre, scale = self._zoomed(states)
        plane = (points - centre) / scale
        radius_px = np.maximum(length(plane), 1e-9)
        angle = np.interp(radius_px, _RADII_PX, self._lens_angles)
        return np.concatenate([plane * (np.sin(angle) / radius_px)[..., None], np.cos(angle)[..., None]], -1)

    def points(self, rays: Array, states: Array) -> Array:
        centre, scale = self._zoomed(states)
        sine = np.maximum(length(rays), 1e-12)
        radius_px = np.interp(np.arctan2(sine, rays[..., 2]), self._lens_angles, _RADII_PX)
        return np.asarray(rays[..., :2] * (radius_px / sine)[..., None] * scale + centre)

    def rotations(self, starts: Array, ends: Array) -> Array:
        """[..., 3, 3]: a row of rays times this is those rays after the move."""
        first, last = _turn(0, np.stack([starts[..., 1], ends[..., 1]])) @ self._mount
        pan = self._skew.T @ _turn(1, ends[..., 0] - starts[..., 0]) @ self._skew
        return np.asarray(np.swapaxes(first, -1, -2) @ pan @ last)

    def moved(self, points: Array, starts: Array, ends: Array) -> Array:
        """Where points [..., n, 2] are after the moves between these states."""
        return self.points(self.rays(points, starts) @ self.rotations(starts, ends), ends)

    def carry(self, points: Array, start: Stance, end: Stance) -> Array:
        """Where these points are after the move."""
        first, last = self.state(start), self.state(end)
        rotation = self._remembered((_key(start), _key(end)), lambda: self.rotations(first, last))
        return self.points(self.rays(points.reshape(-1, 2), first) @ rotation, last).reshape(points.shape)

    def aim(self, points: Array, stance: Stance, landing: ArrayLike = (0.0, 0.0)) -> Array:
        """The goals, [..., 2], that bring each point to `landing`."""
        angles = self.bearings(points.reshape(-1, 2), self.state(stance), landing)
        return self.goals(angles, stance).reshape(points.shape)

    def bearings(self, points: Array, now: Array, landing: ArrayLike = (0.0, 0.0)) -> Array:
        """The true angles that bring points, [n, 2], of a picture in this state to `landing`."""
        x, y, z = (self.rays(points, now) @ (self._skew @ _turn(0, now[1]) @ self._mount).T).T
        to = self._mount @ self.rays(np.array([landing], float), now)[0]
        # Tilt until the two rays are equally high, then pan. One of the two solutions goes over the top.
        height = (y - self._skew[1, 0] * to[0]) / self._skew[1, 1]
        opening = np.arccos(np.clip(height / np.hypot(to[1], to[2]), -1, 1))
        tilts = np.array([opening, -opening]) - np.arctan2(to[2], to[1])
        tilted = self._skew @ _turn(0, tilts) @ to
        pans = np.arctan2(x, z) - np.arctan2(tilted[..., 0], tilted[..., 2])
        first, second = (np.stack([pans, tilts - now[1]], -1) + np.pi) % (2 * np.pi) - np.pi
        step = np.where((length(first) <= length(second))[..., None], first, second)
        return np.asarray(now[ANGLES] + step)

    def goals(self, angles: Array, stance: Stance) -> Array:
        """The motor values that give this true pan and tilt, with the backlash taken up on the way."""
        gear = now = self.geared(stance.turns)
        for _ in range(8):
            gear = gear + (error := angles - self._states(gear, 0.0)[..., ANGLES])
            if np.abs(error).max(initial=0) < 1e-5:
                break
        way = np.sign(gear - now)
        goals = (gear + way * self.numbers[at.BACKLASH] / 2) / self.gains + self.origin
        return np.where(np.abs(gear - now) < 1e-9, stance.pose, goals)

    def _states(self, geared: Array, zooms: ArrayLike) -> Array:
        states = curve_terms(geared, zooms) @ self.numbers[at.CURVES]
        states[..., ANGLES] += geared + np.array([0, self.numbers[at.PITCH]])
        return states

    def _zoomed(self, states: Array) -> tuple[Array, Array]:
        """A zoomed picture is the widest one, magnified about a centre that wanders."""
        stretch = np.exp(states[..., None, LOG_POWER, None] - (0, self.numbers[at.LOG_ASPECT]))
        return self.numbers[at.CENTRE] + states[..., None, WANDER], stretch

    def _remembered(self, key: Hashable, work_out: Callable[[], Array]) -> Array:
        """A look asks for the same few stances and moves many times over."""
        if (known := self._known.get(key)) is None:
            if len(self._known) > 16:
                self._known.clear()
            known = self._known[key] = work_out()
        return known

    @cached_property
    def _known(self) -> dict[Hashable, Array]:
        return {}

    @cached_property
    def _mount(self) -> Array:
        return _turn(1, self.numbers[at.YAW]) @ _turn(2, self.numbers[at.ROLL])

    @cached_property
    def _skew(self) -> Array:
        return _turn(2, self.numbers[at.SKEW])

    @cached_property
    def _lens_angles(self) -> Array:
        """How far off the axis the lens looks at each of `_RADII_PX`, at its widest."""
        squared = np.minimum(_RADII_PX / HALF_DIAGONAL_PX, 1.0) ** 2
        second, fourth = self.numbers[at.DISTORTION]
        flat = _RADII_PX * (1 + second * squared + fourth * squared**2) / np.exp(self.numbers[at.LOG_FOCAL])
        root = np.sqrt(self.numbers[at.PERSPECTIVE])
        return np.asarray(np.maximum.accumulate(np.arctan(root * flat) / root))


def curve_terms(geared: Array, zooms: ArrayLike) -> Array:
    """[..., 5, curves]: what each weight of the smooth curves adds to a state."""
    pan, tilt, zoom = geared[..., :1], geared[..., 1:], np.minimum(zooms, 1.0)[..., None]
    terms = np.zeros((*geared.shape[:-1], STATE_SIZE, at.COUNT))
    terms[..., 0, at.PLACES["pan_correction"]] = _bumps(pan, at.PAN_KNOTS)
    terms[..., 1, at.PLACES["tilt_correction"]] = _bumps(tilt, at.TILT_KNOTS)
    terms[..., 1, at.PLACES["sag"]] = _bumps(pan, at.SAG_KNOTS)
    if zoom.any():
        terms[..., LOG_POWER, at.ZOOM_SLOPE] = zoom_terms(zooms)
        terms[..., 3, at.PLACES["wander_x"]] = terms[..., 4, at.PLACES["wander_y"]] = zoom ** (1, 2, 3)
    return terms[..., at.CURVES]


def zoom_terms(zooms: ArrayLike) -> Array:
    """[..., knots]: what each knot's slope adds to the magnification's log. Slopes are interpolated."""
    widths = np.diff(at.ZOOM_KNOTS)
    shares = np.clip((np.asarray(zooms)[..., None] - at.ZOOM_KNOTS[:-1]) / widths, 0, 1)
    terms = np.zeros((*shares.shape[:-1], len(at.ZOOM_KNOTS)))
    terms[..., 1:] = widths * shares**2 / 2
    terms[..., :-1] += widths * shares - terms[..., 1:]
    return terms


def _key(stance: Stance) -> Hashable:
    return stance.turns.tobytes(), stance.zoom


def _bumps(angles: Array, knots: Array) -> Array:
    return np.asarray(np.exp((np.cos(angles - knots) - 1) / (1.15 * (knots[1] - knots[0])) ** 2))


def _turn(axis: int, angles: ArrayLike) -> Array:
    cosine, sine = np.cos(angles), np.sin(angles)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*cosine.shape, 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., first, first] = matrices[..., second, second] = cosine
    matrices[..., first, second], matrices[..., second, first] = -sine, sine
    return matrices
