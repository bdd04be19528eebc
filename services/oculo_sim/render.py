"""Draws what the camera sees."""

import functools
import time
from typing import Any

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from oculo_sim.rig import Array, Rig, direction
from oculo_sim.world import Thing, World, grain

EXPOSURE_PERIOD_S = 7.0
UNIFORM_BYTE_SD = 256 / 12**0.5
GRAIN_PX_PER_RADIAN = 8000


class Renderer:
    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._backdrop_key: object = None
        self._backdrop: MatLike = np.empty(0, np.uint8)

    def draw(
        self, rig: Rig, world: World, orientations: tuple[Array, Array], time_s: float, light: float
    ) -> MatLike:
        """`orientations` are the camera's when its top row is read, and when its bottom row is."""
        top, orientation = orientations
        key = rig, id(world.panorama), world.distance_m, world.grain, top.tobytes(), orientation.tobytes()
        if key != self._backdrop_key:
            self._backdrop_key, self._backdrop = key, _backdrop(rig, world, top, orientation)
        image: MatLike = self._backdrop.copy()
        for thing in list(world.things):
            _paste(image, rig, orientation, thing, time_s)
        if rig.blur_px:
            image = cv2.GaussianBlur(image, (0, 0), rig.blur_px)
        gain = light * (1 + rig.exposure_swing * np.sin(2 * np.pi * time_s / EXPOSURE_PERIOD_S))
        # Uniform bytes cost a tenth of normal draws, and look the same after JPEG.
        words = self._random.bit_generator.random_raw(image.size // 8 + 1)
        speckle = words.view(np.uint8)[: image.size].reshape(image.shape)
        strength = rig.noise / UNIFORM_BYTE_SD
        image = cv2.addWeighted(image, gain, speckle, strength, -127.5 * strength)
        if rig.clock:
            _stamp(image, time_s)
        return image


@functools.lru_cache(2)
def _rays(rig: Rig) -> NDArray[np.float32]:
    """[3, height, width]."""
    pixels = np.dstack(np.meshgrid(np.arange(rig.width), np.arange(rig.height)))
    return np.ascontiguousarray(np.moveaxis(rig.rays(pixels), -1, 0), np.float32)


def wall_reach_m(rig: Rig, world: World, ahead: NDArray[Any]) -> NDArray[Any]:
    """From the lens to the panorama, along rays that go so much ahead."""
    offset_m = rig.lens_offset_m
    return np.asarray(np.sqrt(world.distance_m**2 - offset_m**2 * (1 - ahead**2)) - offset_m * ahead)


def _backdrop(rig: Rig, world: World, top: Array, bottom: Array) -> MatLike:
    rays = _rays(rig)
    if rig.lens_offset_m:
        rays = rays.copy()
        rays[2] += rig.lens_offset_m / wall_reach_m(rig, world, rays[2])
    rows = np.linspace(top, bottom, rig.height, dtype=np.float32)
    x, y, z = np.moveaxis(rows @ np.moveaxis(rays, 0, 1), 1, 0)
    azimuth, depression = np.arctan2(x, z), np.arctan2(y, np.sqrt(x * x + z * z))
    height, width = world.panorama.shape[:2]
    across = azimuth * (width / (2 * np.pi)) + (width - 1) / 2
    down = (depression * (height / np.pi) + (height - 1) / 2).clip(0, height - 1)
    image = cv2.remap(world.panorama, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    if not (strength := world.grain * np.clip(np.log(45 / rig.fov_deg) / np.log(5), 0, 1)):
        return image
    level = int(np.clip(np.log2(GRAIN_PX_PER_RADIAN * np.radians(rig.fov_deg) / rig.width), 0, 3))
    across, down = ((angle * GRAIN_PX_PER_RADIAN + 0.5) / 2**level - 0.5 for angle in (azimuth, depression))
    fine = cv2.remap(grain(level), across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return cv2.addWeighted(image, 1, cv2.cvtColor(fine, cv2.COLOR_GRAY2BGR), strength, -128 * strength)


class Placed:
    """A thing as one pose of the camera sees it. Its own frame has the sprite 1 ahead of the head's axes."""

    def __init__(self, thing: Thing, rig: Rig, orientation: Array, time_s: float) -> None:
        azimuth_deg, elevation_deg = thing.route(time_s)
        right, down = direction(azimuth_deg + 90, 0), direction(azimuth_deg, elevation_deg - 90)
        self.axes = np.array([right, down, direction(azimuth_deg, elevation_deg)]) @ orientation
        """From the camera's frame to its own."""
        self.lens = self.axes[:, 2] * rig.lens_offset_m / thing.distance_m
        self.size = np.array(thing.sprite.shape[1::-1])
        self.focal_px = self.size[0] / 2 / np.tan(np.radians(thing.width_deg) / 2)

    def sprite_pixels(self, rays: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Where rays [3, ...] meet the sprite: its x and y, and how far along each ray; negative behind."""
        kind = rays.dtype.type
        x, y, z = np.einsum("ij,j...->i...", self.axes.astype(kind), rays)
        reach = kind(1 - self.lens[2]) / np.maximum(z, 1e-3)
        middle_x, middle_y = (self.lens[:2] * self.focal_px + (self.size - 1) / 2).astype(kind)
        scale = kind(self.focal_px) * reach
        return x * scale + middle_x, y * scale + middle_y, reach * np.sign(z)


def _paste(image: MatLike, rig: Rig, orientation: Array, thing: Thing, time_s: float) -> None:
    placed = Placed(thing, rig, orientation, time_s)
    grid = np.dstack(np.meshgrid(*[np.linspace(-0.55, 0.55, 5)] * 2)).reshape(-1, 2)
    corners = np.c_[grid * placed.size / placed.focal_px, np.ones(len(grid))]
    outline = rig.pixels((corners - placed.lens) @ placed.axes)
    left, top = np.maximum(outline.min(axis=0) - 2, 0).astype(int)
    end_x, end_y = np.minimum(outline.max(axis=0) + 2, (rig.width, rig.height)).astype(int)
    if left >= end_x or top >= end_y:
        return
    x, y, z = placed.sprite_pixels(_rays(rig)[:, top:end_y, left:end_x])
    seen = cv2.remap(thing.sprite, x, y, cv2.INTER_LINEAR)
    alpha = (seen[..., 3] * (z > 0)).astype(np.float32) / 255
    behind = image[top:end_y, left:end_x]
    behind[:] = cv2.blendLinear(np.ascontiguousarray(seen[..., :3]), behind, alpha, 1 - alpha)


def _stamp(image: MatLike, time_s: float) -> None:
    scale = image.shape[1] / 640
    text = time.strftime("CAM 1  %Y-%m-%d %H:%M:%S", time.gmtime(time_s))
    cv2.rectangle(image, (0, 0), (round(330 * scale), round(34 * scale)), (0, 0, 0), -1)
    origin = (round(8 * scale), round(24 * scale))
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.62 * scale, (255, 255, 255), 2, cv2.LINE_AA)
