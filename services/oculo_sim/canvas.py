"""Paints in metres on flat sheets, and projects the sheets to a panorama. Colours are 0xRRGGBB."""

from typing import Any

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike, NDArray

EYE_M = 1.0
"""From the floor to the head's axes."""
ROUNDNESS = np.array([[0.0, 0.14, -0.1], [-0.02, 0.06, -0.2], [-0.24, -0.2, -0.38]])
"""How the light falls on anything plump."""


class Canvas:
    """A clear sheet (premultiplied BGRA) with x to the right and y up, `distance_m` from the eye.

    A shape with a `depth` is that much nearer, and is painted where the eye would see it.
    """

    def __init__(self, reach_m: float, low_m: float, high_m: float, px_per_m: int, distance_m: float) -> None:
        self.image = np.zeros((round((high_m - low_m) * px_per_m), round(2 * reach_m * px_per_m), 4), "u1")
        self.reach_m, self.high_m, self.px_per_m, self.distance_m = reach_m, high_m, px_per_m, distance_m
        self.random = np.random.default_rng(0)

    def shape(
        self,
        points: ArrayLike,
        colour: int,
        depth: ArrayLike = 0.0,
        tone: float = 1.0,
        plump: float = 0.0,
        blur: float = 0.0,
        opacity: float = 1.0,
    ) -> None:
        pixels, paint = self._pixels(points, depth), _bgra(colour, tone)
        if not (plump or blur or opacity < 1):
            cv2.fillPoly(self.image, [pixels], paint, cv2.LINE_AA, 4)
            return
        blur_px = round(blur * self.px_per_m) | 1
        corner = np.maximum(pixels.min(axis=0) // 16 - blur_px, 0)
        (left, top), (right, bottom) = corner, np.maximum(pixels.max(axis=0) // 16 + blur_px + 2, 0)
        if not (under := self.image[top:bottom, left:right]).size:
            return
        mask = cv2.fillPoly(np.zeros(under.shape[:2], "u1"), [pixels - 16 * corner], 255, cv2.LINE_AA, 4)
        alpha = cv2.blur(cv2.blur(mask, (blur_px, blur_px)), (blur_px, blur_px)) * np.float32(opacity / 255)
        lit = np.clip((1 + plump * ROUNDNESS[..., None] * (1, 1, 1, 0)) * paint, 0, 255).astype("u1")
        under[:] = cv2.blendLinear(cv2.resize(lit, mask.shape[::-1]), under, alpha, 1 - alpha)

    def rect(self, x: float, y: float, width: float, height: float, colour: int, **style: Any) -> None:
        """From the middle of its lower edge."""
        self.shape(
            np.array([(-0.5, 0), (0.5, 0), (0.5, 1), (-0.5, 1)]) * (width, height) + (x, y), colour, **style
        )

    def oval(self, x: float, y: float, width: float, height: float, colour: int, **style: Any) -> None:
        """From its centre. It may `lean` by so many radians, and be `square` from 0 to 1."""
        circle = np.exp(1j * np.linspace(0, 2 * np.pi, 48, False)).view(float).reshape(-1, 2)
        outline = np.sign(circle) * np.abs(circle) ** (1 - style.pop("square", 0)) * (width / 2, height / 2)
        turned = outline.view(complex) * np.exp(1j * style.pop("lean", 0))
        self.shape(turned.view(float) + np.array((x, y)), colour, **style)

    def line(
        self, points: ArrayLike, width: float, colour: int, depth: float = 0.0, tone: float = 1.0
    ) -> None:
        pixels, thickness = self._pixels(points, depth), max(round(width * self.px_per_m), 1)
        cv2.polylines(self.image, [pixels], False, _bgra(colour, tone), thickness, cv2.LINE_AA, 4)

    def box(self, x: float, y: float, width: float, height: float, depth: float, colour: int) -> None:
        """Stands out from the wall, and casts a shadow on it."""
        self.rect(x + 0.04, y - 0.06, width + 0.04, height + 0.04, 0x20140C, blur=0.09, opacity=0.4)
        corners = np.array([(-0.5, 0), (0.5, 0), (0.5, 1), (-0.5, 1)]) * (width, height) + (x, y)
        seen = y > EYE_M, x < -width / 2, y + height < EYE_M, x > width / 2
        for side in np.flatnonzero(seen):
            edge = corners[np.array([side, side + 1, side + 1, side]) % 4]
            self.shape(edge, colour, (0, 0, depth, depth), (0.6, 0.75, 1.15, 0.75)[side])
        self.shape(corners, colour, depth, plump=0.3)

    def stand(self, panorama: MatLike, facing_deg: float) -> None:
        """Projects it upright, at this azimuth."""
        height, width = panorama.shape[:2]
        half = int(np.arctan2(self.reach_m, self.distance_m) * width / (2 * np.pi))
        azimuth = (np.arange(-half, half, dtype="f4") + 0.5) * (2 * np.pi / width)
        rows = slice(height // 4, height * 7 // 8)
        y = EYE_M + np.outer(_slopes(height)[rows], self.distance_m / np.cos(azimuth))
        x = np.broadcast_to(self.distance_m * np.tan(azimuth), y.shape)
        columns = (np.arange(-half, half) + round((facing_deg / 360 + 0.5) * width)) % width
        for part in np.split(np.arange(2 * half), np.flatnonzero(np.diff(columns) < 0) + 1):
            own, there = slice(part[0], part[-1] + 1), slice(columns[part[0]], columns[part[-1]] + 1)
            self._project(panorama[rows, there], x[:, own], y[:, own])

    def lay(self, panorama: MatLike, height_m: float) -> None:
        """Projects it level, this far above the floor, with y ahead."""
        height, width = panorama.shape[:2]
        azimuth = (np.arange(width, dtype="f4") + 0.5) * (2 * np.pi / width) - np.pi
        reach = (height_m - EYE_M) / _slopes(height)
        rows = np.flatnonzero((reach > 0) & (reach < 1.42 * self.reach_m))
        x, y = np.outer(reach[rows], np.sin(azimuth)), np.outer(reach[rows], np.cos(azimuth))
        self._project(panorama[rows[0] : rows[-1] + 1], x, y)

    def _project(self, under: MatLike, x: NDArray[Any], y: NDArray[Any]) -> None:
        across, down = (x + self.reach_m) * self.px_per_m, (self.high_m - y) * self.px_per_m
        seen = cv2.remap(self.image, across, down, cv2.INTER_LINEAR)
        clear = cv2.cvtColor(255 - cv2.extractChannel(seen, 3), cv2.COLOR_GRAY2BGR)
        under[:] = cv2.add(cv2.cvtColor(seen, cv2.COLOR_BGRA2BGR), cv2.multiply(under, clear, scale=1 / 255))

    def _pixels(self, points: ArrayLike, depth: ArrayLike) -> MatLike:
        """In sixteenths."""
        nearer = self.distance_m / (self.distance_m - np.reshape(depth, (-1, 1)))
        seen = np.subtract(points, (0, EYE_M)) * nearer + (self.reach_m, EYE_M - self.high_m)
        return np.asarray(seen * (16 * self.px_per_m, -16 * self.px_per_m), np.int32)


def _bgra(colour: int, tone: float) -> list[float]:
    return [*(min(tone * channel, 255) for channel in int(colour).to_bytes(3, "little")), 255]


def _slopes(height: int) -> MatLike:
    """Of each row of a panorama."""
    return np.tan((height / 2 - 0.5 - np.arange(height, dtype="f4")) * (np.pi / height))
