"""A drawn person, and the ways in which people walk and stand."""

import functools
import math
from collections.abc import Callable

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo_sim.canvas import Canvas
from oculo_sim.world import Route, Thing, World, load

SPRITE_M = 1.1, 1.9
STRIDE_M = 1.3
"""Two steps."""
POSES = 16
STEP_S = 0.05
WALK_S = 600.0
"""After this a walker is back at the start, and does it all again."""
SKIN, HAIR, SHOES = 0xD9A583, 0x33231A, 0x241D1A


def strolling(
    top_speed_deg_s: float,
    seed: int = 0,
    reach_deg: float = 35.0,
    azimuth_deg: float = 0.0,
    elevation_deg: float = -3.0,
    start_s: float = 0.0,
) -> Route:
    """Stands at `azimuth_deg` until `start_s`. Then walks, stops and turns, within `reach_deg` on each side.

    Each leg is at 60 to 100% of the top speed, and takes 1 to 2 s to get up to that and as long to stop.
    """
    random = np.random.default_rng(seed)
    legs, here_deg = [np.zeros(1)], 0.0
    while top_speed_deg_s > 0 and (here_deg or len(legs) == 1):
        goal_deg = 0.0
        if sum(map(len, legs)) * STEP_S < WALK_S:
            goal_deg = here_deg + random.uniform(0.4, 1.6) * reach_deg
            goal_deg = (goal_deg + reach_deg) % (2 * reach_deg) - reach_deg
        steps = abs(goal_deg - here_deg) / (top_speed_deg_s * random.uniform(0.6, 1) * STEP_S)
        easing = np.hanning(round(random.uniform(1, 2) / STEP_S) + 2)
        pace = np.convolve(np.ones(math.ceil(steps) or 1), easing)
        legs.append(here_deg + (goal_deg - here_deg) * np.cumsum(pace) / pace.sum())
        legs.append(np.full(round(random.choice([0, random.uniform(1, 4)]) / STEP_S), goal_deg))
        here_deg = goal_deg
    path = np.concatenate([*legs, [0.0]]).tolist()

    def route(time_s: float) -> tuple[float, float]:
        step, part = divmod(max(time_s - start_s, 0) / STEP_S, 1)
        at = int(step) % (len(path) - 1)
        return azimuth_deg + path[at] + part * (path[at + 1] - path[at]), elevation_deg

    return route


def swaying(
    sway_deg: float = 1.0, seed: int = 0, azimuth_deg: float = 0.0, elevation_deg: float = -3.0
) -> Route:
    """Stands, and shifts from foot to foot by up to `sway_deg` each way."""
    random = np.random.default_rng(seed)
    rates = 2 * np.pi * random.uniform((0.08, 0.2, 0.4), (0.15, 0.35, 0.6))
    phases = random.uniform(0, 2 * np.pi, 3)

    def route(time_s: float) -> tuple[float, float]:
        across, down = (
            sway_deg * np.array([(0.55, 0.3, 0.15), (0, 0.1, 0.05)]) @ np.sin(rates * time_s + phases)
        )
        return azimuth_deg + float(across), elevation_deg + float(down)

    return route


def animated(sprite_at: Callable[[float], MatLike], width_deg: float, route: Route) -> Thing:
    """A thing whose sprite changes with the time, though not in size."""

    def placed(time_s: float) -> tuple[float, float]:
        thing.sprite = sprite_at(time_s)  # Whatever draws a thing first asks where it is.
        return route(time_s)

    thing = Thing(sprite_at(0.0), width_deg, placed)
    return thing


def walker(route: Route, height_deg: float = 30.0, shirt: int = 0x6B3FA0, trousers: int = 0x23252E) -> Thing:
    """A figure that strides as it moves. The route is that of its middle. Colours are 0xRRGGBB."""
    m_per_deg = SPRITE_M[1] / height_deg

    def sprite_at(time_s: float) -> MatLike:
        azimuth_deg = route(time_s)[0]
        speed_m_s = (azimuth_deg - route(time_s - 0.1)[0]) / 0.1 * m_per_deg
        gait = int(np.clip(speed_m_s / 0.15, -3, 3))
        pose = int(azimuth_deg * m_per_deg / STRIDE_M * POSES % POSES) if gait else 0
        return _figure(pose, gait, shirt, trousers)

    half_width = math.tan(math.radians(height_deg) / 2) * SPRITE_M[0] / SPRITE_M[1]
    return animated(sprite_at, 2 * math.degrees(math.atan(half_width)), route)


def stroll_on_stage(seed: int = 0, start_s: float = 0.0) -> Route:
    """Clear of the table, and seldom out of a 60-degree view from home."""
    return strolling(11, seed, reach_deg=20, azimuth_deg=20, elevation_deg=-6, start_s=start_s)


def stage(route: Route) -> World:
    """The room, with a walker in a purple jacket."""
    room = load("room")
    room.things.append(walker(route, height_deg=34))
    return room


@functools.lru_cache(128)
def _figure(pose: int, gait: int, shirt: int, trousers: int) -> MatLike:
    """`gait` runs from -3, striding to the left, through 0, standing and facing us, to 3."""
    canvas = Canvas(SPRITE_M[0] / 2, -0.05, SPRITE_M[1] - 0.05, 200, 1.0)
    turn, phase = gait / 3, 2 * math.pi * pose / POSES
    broad = 1 - 0.1 * abs(turn)

    def limb(joints: list[tuple[float, float]], widths: list[float], colour: int, tone: float) -> None:
        half = np.c_[widths, np.zeros(len(widths))] / 2
        outline = np.concatenate([joints - half, (joints + half)[::-1]])
        canvas.shape(outline, colour, tone=tone, plump=1.0)

    def arm(side: int, tone: float) -> None:
        swing = -0.08 * side * abs(turn) * math.sin(phase)
        x = 0.2 * side * broad**2
        elbow, wrist = (1.45 * x + swing / 2, 1.16), (1.35 * x + swing + 0.03 * turn, 0.92)
        if side > 0 and not gait:
            elbow, wrist = (0.36, 1.17), (0.22, 1.03)
        canvas.oval(x * 0.95, 1.41, 0.12, 0.15, shirt, tone=tone, plump=0.6)
        canvas.oval(wrist[0], wrist[1] - 0.06, 0.07, 0.16, SKIN, tone=tone, plump=0.8)
        limb([elbow, wrist], [0.095, 0.06], SKIN, tone)
        limb([(x, 1.43), elbow], [0.125, 0.115], shirt, tone)

    front = -1 if turn > 0 else 1
    canvas.oval(0, 0.02, 0.6, 0.07, 0x20140C, blur=0.03, opacity=0.35)
    arm(-front, 0.85)
    for side in (-front, front):
        swing = 0.19 * side * abs(turn) * math.sin(phase)
        lift = 0.06 * max(side * turn * math.cos(phase), 0)
        x = 0.09 * side * broad**2
        swing += 0.05 * side * (1 - abs(turn))
        knee, ankle = (1.15 * x + 0.6 * swing + 1.5 * lift * turn, 0.5), (1.3 * x + swing, 0.08 + lift)
        canvas.oval(
            ankle[0] + 0.05 * turn + 0.1 * x, ankle[1] - 0.03, 0.13 + 0.1 * abs(turn), 0.09, SHOES, plump=1
        )
        limb([(x, 0.97), knee, ankle], [0.21, 0.16, 0.115], trousers, 1 + 0.15 * side * front)
    canvas.rect(0.01 * turn, 1.46, 0.1, 0.14, SKIN, tone=0.8)
    trunk = [(0.0, 1.52), (0, 1.46), (0, 1.3), (0, 1.08), (0, 0.9)]
    limb(trunk, [width * broad for width in (0.15, 0.43, 0.41, 0.37, 0.4)], shirt, 1.0)
    middle = 0.07 * turn
    canvas.shape(
        [(middle - 0.055, 1.51), (middle + 0.055, 1.51), (middle + 0.03, 0.91), (middle - 0.03, 0.91)],
        0xE8E4DC,
        plump=0.7,
    )
    for side in (-1, 1):
        canvas.line(
            [(middle + 0.07 * side, 1.51), (middle + 0.1 * side, 1.4), (middle + 0.045 * side, 1.22)],
            0.008,
            shirt,
            tone=0.6,
        )
    arm(front, 0.92)
    face = 0.035 * turn
    canvas.oval(0, 1.69, 0.19, 0.21, HAIR, plump=1)
    canvas.oval(face / 2, 1.645, 0.155, 0.21, SKIN, plump=0.7)
    canvas.oval(-0.01, 1.745, 0.16, 0.075, HAIR, lean=0.2)
    for side in (-1, 1):
        canvas.oval(face + 0.033 * side, 1.668, 0.04, 0.028, SKIN, tone=0.7, blur=0.01)
        canvas.oval(face + 0.033 * side, 1.665, 0.02, 0.012, HAIR)
        canvas.line([(face + 0.018 * side, 1.688), (face + 0.05 * side, 1.688)], 0.005, HAIR)
    canvas.oval(1.3 * face, 1.622, 0.03, 0.012, SKIN, tone=0.7)
    canvas.oval(face, 1.59, 0.05, 0.012, 0x9C5248)
    return cv2.cvtColor(canvas.image, cv2.COLOR_mRGBA2RGBA)
