"""What there is to see: a 360-degree picture, and things in front of it."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from oculo.errors import Code, OculoError
from oculo_sim import room
from oculo_sim.canvas import EYE_M

GREEN = (40, 190, 40)
FAR_M = 1e6

Route = Callable[[float], tuple[float, float]]
"""Azimuth and elevation in degrees, from the time in seconds."""


@dataclass
class Thing:
    """A flat picture (BGRA) that faces the camera."""

    sprite: MatLike
    width_deg: float
    route: Route
    distance_m: float = math.inf
    """From the head's axes. A near thing shifts against the panorama, if the lens is off those axes."""


@dataclass
class World:
    panorama: MatLike
    """Equirectangular, BGR."""
    things: list[Thing] = field(default_factory=list)
    distance_m: float = FAR_M
    """From the head's axes to the panorama."""
    grain: float = 0.4
    """The contrast of the fine detail that a zoom reveals, where the panorama has run out of pixels."""


def fixed(azimuth_deg: float, elevation_deg: float) -> Route:
    return lambda _: (azimuth_deg, elevation_deg)


def to_and_fro(
    reach_deg: float, speed_deg_s: float, elevation_deg: float = 0.0, start_s: float = 0.0
) -> Route:
    """Sets off to the right from azimuth 0 at `start_s`, and turns at `reach_deg` on each side."""

    def route(time_s: float) -> tuple[float, float]:
        travelled_deg = (time_s - start_s) * speed_deg_s
        return abs((travelled_deg - reach_deg) % (4 * reach_deg) - 2 * reach_deg) - reach_deg, elevation_deg

    return route


def ball(route: Route, colour: tuple[int, int, int] = GREEN, width_deg: float = 4.0) -> Thing:
    alpha = cv2.circle(np.zeros((65, 65), np.uint8), (32, 32), 31, 255, -1, cv2.LINE_AA)
    return Thing(np.dstack([np.full((65, 65, 3), colour, np.uint8), alpha]), width_deg, route)


def tag(route: Route, number: int, family: int = cv2.aruco.DICT_4X4_50, width_deg: float = 9.0) -> Thing:
    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(family), number, 96)
    return Thing(cv2.cvtColor(np.pad(marker, 16, constant_values=255), cv2.COLOR_GRAY2BGRA), width_deg, route)


def passer_by(route: Route, width_deg: float = 14.0, seed: int = 0) -> Thing:
    """Three times as tall as it is wide, and richer in texture than most scenes."""
    sprite = _collage(np.random.default_rng(seed), 160, 480, shapes=500, largest_px=14)
    return Thing(cv2.cvtColor(sprite, cv2.COLOR_BGR2BGRA), width_deg, route)


def load(name: str) -> World:
    """`room`, `plain`, `generated` or `blank`, with a green ball; `tiles` or `blinds`; or a file's path."""
    if name in ("room", "plain"):
        return _living_room(name)
    if name in ("tiles", "blinds"):
        return World(_panorama(name))
    if name == "generated":
        return World(_panorama(name), [ball(fixed(12, -6))])
    if name == "blank":
        return World(np.full((32, 64, 3), 215, np.uint8), [ball(fixed(12, -6))], grain=0)
    encoded = np.frombuffer(Path(name).read_bytes() or b"\0", np.uint8)
    if (photograph := cv2.imdecode(encoded, cv2.IMREAD_COLOR)) is None:
        raise OculoError(f"{name} is not a picture. Give an equirectangular JPEG or PNG.", Code.INVALID)
    return World(photograph)


@functools.cache
def _panorama(name: str) -> MatLike:
    """Drawing one takes up to a second, so the worlds of a process share it, and none may change it."""
    if name == "generated":
        panorama = _collage(np.random.default_rng(0), 3072, 1536, shapes=5000, largest_px=45)
    elif name in ("tiles", "blinds"):
        panorama = repeating_room(upright=name == "tiles")
    else:
        panorama = room.panorama(furnished=name == "room")
    panorama.flags.writeable = False
    return panorama


def _living_room(name: str) -> World:
    furnished = name == "room"
    toy = ball(fixed(12, -6))
    shade = np.clip(1.25 - np.hypot(*np.mgrid[-22:43, -24:41]) / 70, 0, 1.25)
    toy.sprite[..., :3] = toy.sprite[..., :3] * shade[..., None]
    things = [replace(toy, distance_m=3.2)]
    for sprite, width_m, azimuth_deg, distance_m in room.ornaments() if furnished else ():
        height_m = width_m * sprite.shape[0] / sprite.shape[1]
        elevation_deg = math.degrees(math.asin((room.TABLE_M + height_m / 2 - EYE_M) / distance_m))
        width_deg = 2 * math.degrees(math.atan(width_m / 2 / distance_m))
        things.append(Thing(sprite, width_deg, fixed(azimuth_deg, elevation_deg), distance_m))
    return World(_panorama(name), things, distance_m=4.0, grain=0.25 if furnished else 0.08)


def repeating_room(period: float = 0.08, level: bool = True, upright: bool = True) -> MatLike:
    """A cube of a room, with dark lines `period` apart on every face, where a wall is 1 away."""
    azimuth, elevation = np.meshgrid(*(np.linspace(-1, 1, n, False, dtype=np.float32) for n in (3072, 1536)))
    azimuth, elevation = azimuth * np.pi, elevation * np.pi / 2
    x, y, z = np.cos(elevation) * np.sin(azimuth), np.sin(elevation), np.cos(elevation) * np.cos(azimuth)
    side, floor = np.abs(x) > np.abs(z), np.abs(y) > np.maximum(np.abs(x), np.abs(z))
    depth = np.abs(np.where(floor, y, np.where(side, x, z)))
    along, down = np.where(side & ~floor, z, x) / depth, np.where(floor, z, y) / depth

    def lines(places: MatLike) -> MatLike:
        return np.asarray(np.clip(8 * np.cos(2 * np.pi * places / period) - 5, 0, 1))

    dark = np.maximum(upright * lines(along), level * lines(down))
    grey: MatLike = cv2.GaussianBlur(np.asarray(210 - 130 * dark, np.uint8), (0, 0), 0.7)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


@functools.cache
def grain(level: int) -> MatLike:
    """Rough plaster with flecks of all sizes, which tiles, at a resolution that is halved `level` times."""
    if level:
        return cv2.resize(grain(level - 1), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    random = np.random.default_rng(1)
    plaster: NDArray[Any] = np.zeros((32, 32), np.float32)
    for strength in (4, 9, 15, 19, 21, 21):
        plaster = _doubled(plaster)
        noise = _doubled(random.standard_normal((len(plaster) // 2,) * 2, np.float32))
        flakes = np.clip(5 * noise - 2.5, 0, 1)
        relief = flakes - np.roll(flakes, (1, 1), (0, 1))
        plaster += strength * (0.8 * noise + 1.8 * relief)
    return _doubled(np.clip(plaster + 128, 0, 255).astype(np.uint8))


def _doubled(tile: MatLike) -> MatLike:
    return np.ascontiguousarray(cv2.pyrUp(np.pad(tile, 2, "wrap"))[4:-4, 4:-4])


def _collage(random: np.random.Generator, width: int, height: int, shapes: int, largest_px: int) -> MatLike:
    """Overlapping shapes on a soft wash, in any hue but green."""

    def colours(*shape: int) -> MatLike:
        hsv = random.integers((100, 20, 60), (205, 170, 250), (*shape, 3)) % (180, 256, 256)
        return cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2BGR)

    canvas = cv2.resize(colours(6, 12), (width, height), interpolation=cv2.INTER_LINEAR)
    sizes_px = np.sort(largest_px * (0.12 + 0.88 * random.random(shapes) ** 3))[::-1]
    for size_px, colour in zip(sizes_px, colours(1, shapes)[0].tolist(), strict=True):
        turns = random.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, random.choice([3, 4, 4, 24]) + 1)
        outline = np.c_[np.cos(turns), np.sin(turns)] * size_px * random.uniform(0.5, 1, 2)
        corners = (outline + random.uniform(0, (width, height))).astype(np.int32)
        cv2.fillConvexPoly(canvas, corners, colour, cv2.LINE_AA)
    return cv2.GaussianBlur(canvas, (0, 0), 0.7)
