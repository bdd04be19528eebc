"""A camera on a pan-tilt mount: its settings, and the true geometry that the learner has to discover.

Directions are unit vectors with x to the right, y down and z ahead.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Rig:
    width: int = 640
    height: int = 480
    lens: Literal["pinhole", "fisheye"] = "pinhole"
    fov_deg: float = 60.0
    """From the left edge to the right, before distortion."""
    distortion: float = 0.0
    """How much further out the corners look, as a share; positive is barrel distortion."""
    decentre_px: tuple[float, float] = (0.0, 0.0)
    mirror: bool = False
    roll_deg: float = 0.0
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    """How the camera sits on the tilt plate. Positive pitch looks up, as seen from the base."""
    base_roll_deg: float = 0.0
    base_pitch_deg: float = 0.0
    """How the whole mount sits in the world."""

    steps_per_degree: tuple[float, float] = (14.4, 14.4)
    """For pan and tilt; negative if the motor runs the other way."""
    travel_deg: tuple[float, float] = (120.0, 45.0)
    """The end stops, either side of zero."""
    backlash_deg: float = 0.0
    speed_deg_s: float = 200.0
    start_s: float = 0.0
    """From any command to its effect."""
    fold_deg: float | None = None
    """Past this tilt, on its side of zero, the camera turns back while the motor counts on."""
    lens_offset_m: float = 0.0
    """How far the lens is ahead of the axes. It matters only for things that are near."""

    fps: float = 25.0
    delay_s: float = 0.0
    noise: float = 1.5
    """In grey levels."""
    blur_px: float = 0.0
    exposure_swing: float = 0.0
    """How far the brightness drifts up and down, as a share."""
    clock: bool = False

    @property
    def centre(self) -> Array:
        return np.array([(self.width - 1) / 2, (self.height - 1) / 2])

    def rays(self, pixels: ArrayLike) -> Array:
        """The directions [..., 3], in the camera's frame, that pixels [..., 2] look in."""
        plane = (np.asarray(pixels) - self.centre - self.decentre_px) * self._flip
        radius_px = np.maximum(np.linalg.norm(plane, axis=-1, keepdims=True), 1e-9)
        angle = self._angle(radius_px)
        return np.concatenate([plane / radius_px * np.sin(angle), np.cos(angle)], axis=-1)

    def pixels(self, rays: Array) -> Array:
        """The inverse of `rays`. What lies far outside the view lands at three half-diagonals."""
        sine = np.maximum(np.linalg.norm(rays[..., :2], axis=-1, keepdims=True), 1e-12)
        radii_px = np.linspace(0, 3 * np.linalg.norm(self.centre), 2000)
        radius_px = np.interp(np.arctan2(sine, rays[..., 2:]), self._angle(radii_px), radii_px)
        return np.asarray(rays[..., :2] / sine * radius_px * self._flip + self.centre + self.decentre_px)

    def orientation(self, angles_deg: ArrayLike) -> Array:
        """The rotation from the camera's frame to the world's, at this pan and tilt."""
        pan_deg, tilt_deg = np.asarray(angles_deg)
        if self.fold_deg and tilt_deg / self.fold_deg > 1:
            tilt_deg = 2 * self.fold_deg - tilt_deg
        base = _turn(0, self.base_pitch_deg) @ _turn(2, self.base_roll_deg)
        camera = _turn(1, self.yaw_deg) @ _turn(2, self.roll_deg)
        return base @ _turn(1, pan_deg) @ _turn(0, tilt_deg + self.pitch_deg) @ camera

    @property
    def _flip(self) -> Array:
        return np.array([-1.0 if self.mirror else 1.0, 1.0])

    def _angle(self, radius_px: Array) -> Array:
        half_fov = np.radians(self.fov_deg) / 2
        share = np.minimum(radius_px / np.linalg.norm(self.centre), 1.2)
        undistorted = radius_px * (1 + self.distortion * share**2) / (self.width / 2)
        angle = (
            undistorted * half_fov if self.lens == "fisheye" else np.arctan(undistorted * np.tan(half_fov))
        )
        return np.asarray(angle)


def direction(azimuth_deg: float, elevation_deg: float) -> Array:
    return (_turn(1, azimuth_deg) @ _turn(0, elevation_deg))[:, 2]


def _turn(axis: int, angle_deg: float) -> Array:
    cosine, sine = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[[first, first, second, second], [first, second, first, second]] = cosine, -sine, sine, cosine
    return matrix
