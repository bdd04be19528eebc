"""A camera on a pan-tilt mount: its settings, and the true geometry that the learner has to discover.

Directions are unit vectors with x to the right, y down and z ahead. The flaws are written in forms that the
learner's model does not use, so that they can show where it is wrong.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

ZOOM_CURVES = {
    "sony": ((0, 0.35, 0.66, 0.82, 0.96), (1, 2, 5, 10, 20)),
    "reolink": ((0, 0.2, 0.4, 0.6, 0.8, 1), (1, 1.44, 2.21, 3.63, 6.26, 12.2)),
}
"""Shares of the range and magnifications, of Sony's 30x block and Reolink's 823S2. They give the shape."""
SPEED_CODES = 1, 6, 12, 18, 24
SPEED_TABLES = {"evi": (2, 6.1, 20, 69, 156), "srg": (0.9, 2.8, 6.4, 38, 112), "even": (8, 29, 52, 75, 96)}
"""Degrees a second at those VISCA codes, of Sony's EVI-D100P and SRG-120DH and of an AVKANS E20."""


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
    zoom: float = 1.0
    """The strongest magnification."""
    zoom_curve: Literal["sony", "reolink", "linear"] = "sony"
    zoom_s: float = 1.5
    """From the widest to the longest."""
    wander_px: tuple[float, float] = (0.0, 0.0)
    """How far the lens's centre strays as it zooms."""
    tells_zoom: bool = True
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
    dead_band_deg: float = 0.0
    """A goal this near is not worth starting for."""
    gain_swing: float = 0.0
    """How far a step's size rises and falls along the travel, as a share."""
    skew_deg: float = 0.0
    """How far the two axes are from square."""
    sag_deg: float = 0.0
    """How far the camera's weight pulls it down, where that is worst."""
    ringing_deg: float = 0.0
    speed_deg_s: float = 200.0
    drives: bool = False
    """Whether it takes a speed as a command, and not only a position."""
    speed_table: Literal["evi", "srg", "even"] = "even"
    """The shape of the slower speeds."""
    zoom_slows: float = 1.0
    """What is left of each speed at the longest zoom, when the head is driven."""
    acceleration_deg_s2: float = math.inf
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
    light: float = 1.0
    """How well the picture is exposed."""
    readout_s: float = 0.0
    """From the top row to the bottom one, for a rolling shutter."""
    blur_px: float = 0.0
    exposure_swing: float = 0.0
    """How far the brightness drifts up and down, as a share."""
    clock: bool = False

    @property
    def centre(self) -> Array:
        return np.array([(self.width - 1) / 2, (self.height - 1) / 2])

    def magnification(self, zoom: float) -> float:
        """At this share of the zoom's range."""
        if self.zoom_curve == "linear":
            return 1 + (self.zoom - 1) * zoom
        curve = _log_curve(self.zoom_curve)
        return float(self.zoom ** (curve(zoom) / curve(1)))

    def zoomed(self, zoom: float) -> "Rig":
        """The fixed lens that this one is at that share of its range. Its barrel turns to pincushion."""
        if not zoom:
            return self
        power, half_fov = self.magnification(zoom), np.radians(self.fov_deg) / 2
        half_fov = half_fov / power if self.lens == "fisheye" else np.arctan(np.tan(half_fov) / power)
        x, y = np.add(self.decentre_px, np.multiply(self.wander_px, (np.sin(2.2 * zoom), zoom**3)))
        distortion = self.distortion * (1.15 / power - 0.15)
        return replace(self, fov_deg=2 * np.degrees(half_fov), decentre_px=(x, y), distortion=distortion)

    def speed_at(self, code: int) -> float:
        """In degrees a second, for one of VISCA's speed codes."""
        table = SPEED_TABLES[self.speed_table]
        return float(self.speed_deg_s / table[-1] * np.exp(np.interp(code, SPEED_CODES, np.log(table))))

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
        waves = np.pi / np.multiply(self.travel_deg, (1.1, 1.3))
        pan_deg, tilt_deg = (pan_deg, tilt_deg) + self.gain_swing / waves * np.sin(
            waves * (pan_deg, tilt_deg) + (1, 4)
        )
        lever = np.cos(np.radians(tilt_deg + self.pitch_deg)) * (0.75 + 0.25 * np.cos(pan_deg / 50 - 0.7))
        tilt_deg += self.pitch_deg - self.sag_deg * lever
        base = _turn(0, self.base_pitch_deg) @ _turn(2, self.base_roll_deg)
        camera = _turn(1, self.yaw_deg) @ _turn(2, self.roll_deg)
        return base @ _turn(1, pan_deg) @ _turn(2, self.skew_deg) @ _turn(0, tilt_deg) @ camera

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


@functools.cache
def _log_curve(name: str) -> np.polynomial.Polynomial:
    shares, magnifications = ZOOM_CURVES[name]
    return np.polynomial.Polynomial.fit(shares, np.log(magnifications), len(shares) - 1)


def direction(azimuth_deg: float, elevation_deg: float) -> Array:
    return (_turn(1, azimuth_deg) @ _turn(0, elevation_deg))[:, 2]


def _turn(axis: int, angle_deg: float) -> Array:
    cosine, sine = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[[first, first, second, second], [first, second, first, second]] = cosine, -sine, sine, cosine
    return matrix
