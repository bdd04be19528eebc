"""The simulated head: motors, camera, faults, and the ground truth."""

import threading
import time
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from oculo_sim.gimbal import Gimbal
from oculo_sim.render import Placed, Renderer
from oculo_sim.rig import Array, Rig
from oculo_sim.world import World

JPEG_QUALITY = 85
FAR_M = 1e6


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
        self._gimbal = Gimbal()
        self._renderer = Renderer(seed)
        self._drawing = threading.Lock()
        self._jpeg = b""

    def go(self, goal_deg: ArrayLike, speed_deg_s: ArrayLike | None = None) -> None:
        """Starts a move to this pan and tilt, or to the end stop on the way, and returns at once."""
        self.moves += 1
        if not self.stalled:
            self._gimbal.go(self.rig, goal_deg, self.clock() + self.rig.start_s, speed_deg_s)

    def halt(self) -> None:
        due_s = self.clock() + self.rig.start_s
        self._gimbal.go(self.rig, self._gimbal.motor_deg(due_s), due_s)

    @property
    def motor_deg(self) -> Array:
        return self._gimbal.motor_deg(self.clock())

    @property
    def remaining_s(self) -> float:
        """Until the move in progress ends."""
        return max(self._gimbal.arrival_s() - self.clock(), 0.0)

    def jpeg(self) -> bytes:
        """The frame that the stream shows now, which is `rig.delay_s` old."""
        with self._drawing:
            if not (self.frozen and self._jpeg):
                then_s = self.clock() - self.rig.delay_s
                image = self._renderer.draw(
                    self.rig, self.world, self._gimbal.camera_deg(then_s), then_s, self.light
                )
                _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
                self._jpeg = encoded.tobytes()
            return self._jpeg

    def direction_of(self, pixels: ArrayLike) -> Array:
        """Ground truth: where in the world these pixels look now."""
        return self.rig.rays(pixels) @ self._orientation().T

    def pixel_of(self, directions: ArrayLike) -> Array:
        """Ground truth: where in the picture these directions are now."""
        return self.rig.pixels(np.asarray(directions) @ self._orientation())

    def miss_px(self, direction: ArrayLike) -> float:
        """Ground truth: how far this direction is from the picture's centre now."""
        return float(np.linalg.norm(self.pixel_of(direction) - self.rig.centre))

    def spot_of(self, pixel: ArrayLike) -> Array:
        """Ground truth, with depth: the place in the world, in metres, that this pixel shows now."""
        rig, orientation, ray = self.rig, self._orientation(), self.rig.rays(pixel)
        distance_m = FAR_M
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

    def _orientation(self) -> Array:
        return self.rig.orientation(self._gimbal.camera_deg(self.clock()))
