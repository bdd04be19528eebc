"""The simulated head: motors, camera, faults, and the ground truth."""

import threading
import time
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from oculo_sim.motor import Mechanics, Motor
from oculo_sim.render import Placed, Renderer, wall_reach_m
from oculo_sim.rig import Array, Rig
from oculo_sim.world import FAR_M, World

JPEG_QUALITY = 85


class SimulatedHead:
    """Assign to `rig`, `world` or a fault at any time, as a knock, a zoom or a failure would happen."""

    def __init__(
        self, rig: Rig, world: World, clock: Callable[[], float] = time.monotonic, seed: int = 0
    ) -> None:
        self.rig, self.world, self.clock = rig, world, clock
        self.light = 1.0
        """0 is a covered lens."""
        self.frozen = False
        """The stream repeats its last frame."""
        self.stalled = False
        """Moves are accepted, and nothing turns."""
        self.moves = 0
        """Motor commands received."""
        self._motors, self._zoom_motor = (Motor(), Motor()), Motor()
        self._renderer = Renderer(seed)
        self._drawing = threading.Lock()
        self._jpeg = b""

    def go(self, goal_deg: ArrayLike, speed_deg_s: ArrayLike | None = None) -> None:
        """Starts a move to this pan and tilt, or to the end stop on the way, and returns at once."""
        self.moves += 1
        speeds = np.abs(self.rig.speed_deg_s if speed_deg_s is None else speed_deg_s) * np.ones(2)
        for axis, goal in enumerate(np.asarray(goal_deg, float).tolist()):
            if not self.stalled:
                self._drive(axis, goal if speeds[axis] else None, float(speeds[axis]))

    def drive(self, velocity_deg_s: ArrayLike) -> None:
        """Until it is told otherwise, or meets an end stop."""
        self.go(1e3 * np.sign(velocity_deg_s), np.multiply(velocity_deg_s, self.rig.zoom_slows**self.zoom))

    def halt(self) -> None:
        """Of pan and tilt."""
        for axis in (0, 1):
            self._drive(axis, None, 0.0)

    def zoom_to(self, goal: float | None, pace: float = 1.0) -> None:
        """Starts to zoom to this share of the range, at a share of the top speed. None halts the zoom."""
        self.moves += goal is not None
        if self.rig.zoom > 1 and not self.stalled:
            self._zoom_motor.go(
                Mechanics(0, 1, pace / self.rig.zoom_s), goal, self.clock() + self.rig.start_s
            )

    @property
    def motor_deg(self) -> Array:
        now_s = self.clock()
        return np.array([motor.reading(now_s) for motor in self._motors])

    @property
    def zoom(self) -> float:
        """As a share of its range."""
        return self._zoom_motor.reading(self.clock())

    @property
    def optics(self) -> Rig:
        """Ground truth: the rig with its lens as it is zoomed now."""
        return self.rig.zoomed(self.zoom)

    @property
    def remaining_s(self) -> float:
        """Until the move in progress ends."""
        return max(max(motor.arrival_s for motor in (*self._motors, self._zoom_motor)) - self.clock(), 0.0)

    def jpeg(self) -> bytes:
        """The frame that the stream shows now, which is `rig.delay_s` old."""
        with self._drawing:
            if not (self.frozen and self._jpeg):
                then_s = self.clock() - self.rig.delay_s
                rig = self.rig.zoomed(self._zoom_motor.reading(then_s))
                top, bottom = self._orientation(then_s - rig.readout_s), self._orientation(then_s)
                image = self._renderer.draw(rig, self.world, (top, bottom), then_s, self.light * rig.light)
                _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
                self._jpeg = encoded.tobytes()
            return self._jpeg

    def direction_of(self, pixels: ArrayLike) -> Array:
        """Ground truth: where in the world these pixels look now."""
        return self.optics.rays(pixels) @ self._orientation().T

    def pixel_of(self, directions: ArrayLike) -> Array:
        """Ground truth: where in the picture these directions are now."""
        return self.optics.pixels(np.asarray(directions) @ self._orientation())

    def pixel_shown(self, directions: ArrayLike) -> Array:
        """Ground truth: where these directions are in the frame that the stream shows now."""
        then_s = self.clock() - self.rig.delay_s
        optics = self.rig.zoomed(self._zoom_motor.reading(then_s))
        return optics.pixels(np.asarray(directions) @ self._orientation(then_s))

    def miss_px(self, direction: ArrayLike) -> float:
        """Ground truth: how far this direction is from the picture's centre now."""
        return float(np.linalg.norm(self.pixel_of(direction) - self.rig.centre))

    def spot_of(self, pixel: ArrayLike) -> Array:
        """Ground truth, with depth: the place in the world, in metres, that this pixel shows now."""
        rig, orientation, ray = self.rig, self._orientation(), self.optics.rays(pixel)
        distance_m = float(wall_reach_m(rig, self.world, ray[2]))
        for thing in self.world.things:
            x, y, reach = Placed(thing, rig, orientation, self.clock()).sprite_pixels(ray)
            height, width = thing.sprite.shape[:2]
            inside = reach > 0 and 0 <= x <= width - 1 and 0 <= y <= height - 1
            if inside and thing.sprite[round(float(y)), round(float(x)), 3] > 127:
                distance_m = min(reach * thing.distance_m, FAR_M)
        return np.asarray(orientation @ (distance_m * ray + (0, 0, rig.lens_offset_m)))

    def direction_to(self, spot: Array) -> Array:
        """Ground truth: the direction of that place from the lens now, as `miss_px` takes it."""
        way = spot - self._orientation()[:, 2] * self.rig.lens_offset_m
        return np.asarray(way / np.linalg.norm(way))

    def _drive(self, axis: int, goal_deg: float | None, speed_deg_s: float) -> None:
        rig, end_deg = self.rig, self.rig.travel_deg[axis]
        flaws = rig.dead_band_deg, rig.backlash_deg, rig.ringing_deg
        mechanics = Mechanics(-end_deg, end_deg, speed_deg_s, rig.acceleration_deg_s2, *flaws)
        self._motors[axis].go(mechanics, goal_deg, self.clock() + rig.start_s)

    def _orientation(self, time_s: float | None = None) -> Array:
        time_s = self.clock() if time_s is None else time_s
        return self.rig.orientation([motor.load(time_s) for motor in self._motors])
