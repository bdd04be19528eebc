"""A living room. Its plants are sage and not green, so that a green ball is the only green thing."""

from itertools import pairwise

import cv2
import numpy as np
from cv2.typing import MatLike

from oculo_sim.canvas import Canvas

WALL_M, HEIGHT_M, TABLE_M = 3.6, 3.0, 0.76
WHITE, INK, SHADOW, OAK, WALNUT, SAGE = 0xF6F1E7, 0x2E2B30, 0x20140C, 0xC29562, 0x77502F, 0x789678
RUST, GOLD, NAVY, SKY = 0xB9573A, 0xE0A93E, 0x34496B, 0x9CC6E6
DYES = RUST, GOLD, NAVY, SKY, WHITE, 0x7D3440, 0xD99C8B, 0x4C7F96


def panorama(furnished: bool) -> MatLike:
    floor, ceiling = (Canvas(3.7, -3.7, 3.7, px_per_m, 1) for px_per_m in (240, 170))
    walls = ahead, right, behind, left = [Canvas(3.7, -0.6, 3.1, 190, WALL_M) for _ in range(4)]
    for seed, canvas in enumerate([*walls, floor, ceiling]):
        canvas.random = np.random.default_rng(seed)
    _boards(floor, OAK, 0.17)
    ceiling.rect(0, -3.7, 7.4, 7.4, WHITE, tone=0.93)
    for wall, paint in zip(walls, (0xE9DCC6, 0xB4C3CE, 0xE6CDB4, 0xDDD2C2), strict=True):
        _wall(wall, paint, bricks=furnished and wall is left)
        _socket(wall, -1.2)
    _door(left, 2.3)
    _picture(ahead, 0.35, 1.4, 0.9, 0.65)
    _picture(right, 1.3, 1.5, 0.55, 0.7)
    if furnished:
        _furnish(ahead, right, behind, left)
        _rug(floor, 0.1, 0.6, 3.6, 4.0)
        floor.oval(-0.25, 0.6, 0.7, 0.7, SHADOW, blur=0.2, opacity=0.45)
        _rafters(ceiling)
    else:
        ahead.box(0.7, 0.5, 0.7, 0.04, 0.3, WHITE)
    picture = np.zeros((2048, 4096, 3), np.uint8)
    floor.lay(picture, 0)
    ceiling.lay(picture, HEIGHT_M)
    for quarter, wall in enumerate(walls):
        wall.stand(picture, 90 * quarter)
    if furnished:
        _table(picture)
    return picture


def ornaments() -> list[tuple[MatLike, float, float, float]]:
    """What stands on the table: each one's sprite, width in metres, azimuth in degrees and distance."""
    vase, photo, mug = (
        Canvas(reach, 0, high, 1200, 1) for reach, high in ((0.1, 0.3), (0.06, 0.1), (0.06, 0.09))
    )
    for x, y in ((-0.065, 0.22), (0.06, 0.235), (-0.03, 0.265), (0.02, 0.27), (0.025, 0.205), (-0.02, 0.19)):
        vase.line([(0, 0.1), (x / 2, y - 0.05), (x, y)], 0.002, SAGE, tone=0.8)
        vase.oval(x * 0.9, y - 0.06, 0.04, 0.012, SAGE, tone=1.15, lean=0.4 * np.sign(x), plump=1)
        _flower(vase, x, y, 0.05, vase.random.choice([RUST, WHITE, 0xE58A8A]), plump=0.7)
    vase.oval(0, 0.045, 0.075, 0.088, WHITE, plump=1, square=0.15)
    vase.oval(0, 0.1, 0.03, 0.04, WHITE, plump=0.4, square=0.7)
    for x, y, lean in vase.random.uniform((-0.026, 0.018, 0), (0.026, 0.072, 3), (50, 3)):
        vase.oval(x, y, 0.008, 0.002, NAVY, lean=lean)
    photo.rect(0, 0.002, 0.115, 0.095, WALNUT, plump=0.8)
    _landscape(photo, 0, 0.012, 0.095, 0.075)
    mug.line(np.c_[np.cos(turn := np.linspace(-2, 2, 16)), np.sin(turn)] * 0.02 + (0.034, 0.042), 0.008, RUST)
    mug.oval(0, 0.014, 0.068, 0.024, RUST, tone=0.75)
    mug.rect(0, 0.014, 0.068, 0.062, RUST, plump=1)
    mug.oval(0, 0.076, 0.068, 0.022, WHITE, plump=0.6)
    mug.oval(0, 0.074, 0.056, 0.014, 0x4A2C1A)
    for x, y, size in mug.random.uniform((-0.029, 0.012, 0.002), (0.029, 0.058, 0.007), (22, 3)):
        mug.oval(x, y, size, size, WHITE, tone=0.9)
    places = (vase, -23, 0.76), (photo, -35, 0.72), (mug, -12, 0.66)
    return [(cv2.cvtColor(c.image, cv2.COLOR_mRGBA2RGBA), 2 * c.reach_m, at, m) for c, at, m in places]


def _furnish(ahead: Canvas, right: Canvas, behind: Canvas, left: Canvas) -> None:
    for wall in (ahead, right, behind, left):
        _bunting(wall)
    for wall, x in ((ahead, -1.5), (behind, 0.9)):
        _window(wall, x)
    for wall, x, y in ((ahead, 1.3, 2.1), (left, -0.3, 2.05), (behind, -2.6, 2.1)):
        _clock(wall, x, y)
    for wall, x, y in (
        *((ahead, x, y) for x, y in ((1.25, 1.3), (2.9, 1.7), (-3.1, 1.8))),
        *((right, x, y) for x, y in ((0.55, 1.7), (2.05, 1.35), (2.9, 1.75))),
        *((behind, x, y) for x, y in ((-1.8, 1.4), (-1, 1.65), (2.7, 1.5))),
        (left, 1.1, 1.5),
    ):
        _picture(wall, x, y, *wall.random.uniform(0.38, 0.58, 2))
    _shelves(right, -1.4, 2.6, 6)
    _shelves(right, 1.3, 1.9, 2)
    _shelves(behind, -1.7, 1.8, 2)
    _shelves(left, -2.3, 1.2, 5)
    _fireplace(left, -0.3)
    _sofa(ahead, 0.65, 2.1, 0x4F6F92)
    _sofa(behind, 2.4, 1.1, RUST)
    _cat(ahead, 1.2, 0.5, 0.55)
    for wall, x in ((ahead, 2.05), (behind, -0.45)):
        _lamp(wall, x)
    for wall, x in ((ahead, -2.6), (ahead, 2.75), (right, 2.65), (left, 1.1), (behind, 0.9)):
        _plant(wall, x)


def _boards(c: Canvas, colour: int, width: float) -> None:
    for x in np.arange(-3.7, 3.8, width):
        for y in -6 + np.cumsum(c.random.uniform(0.9, 2, 9)):
            tone = c.random.uniform(0.86, 1.06)
            c.rect(x, y, width, 2, colour, tone=tone)
            for across, start, end, shade in c.random.random((5, 4)):
                ends = [
                    (x + (across - 0.5) * width, y + start),
                    (x + (shade + across - 1) * width / 2, y + 2 * end),
                ]
                c.line(ends, 0, colour, tone=tone * (0.86 + 0.1 * shade))
            c.oval(x + c.random.uniform(-0.05, 0.05), y + c.random.random(), 0.02, 0.045, colour, tone=0.68)
            c.line([(x + width / 2, y), (x - width / 2, y), (x - width / 2, y + 2)], 0.008, colour, tone=0.66)


def _rug(c: Canvas, x: float, y: float, width: float, length: float) -> None:
    for inset, dye in ((0, WHITE), (0.08, 0x8E3B34), (0.4, NAVY), (0.5, 0xE4D3B4)):
        c.rect(x, y - length / 2 + inset / 2, width - inset, length - inset, dye)
    for u in np.arange(0.4 - width / 2, width / 2 - 0.35, 0.25):
        for v in np.arange(0.4 - length / 2, length / 2 - 0.35, 0.25):
            place, size = c.random.normal((x + u, y + v), 0.03), c.random.uniform(0.15, 0.27)
            _flower(c, place[0], place[1], size, c.random.choice(DYES))


def _flower(c: Canvas, x: float, y: float, size: float, dye: int, plump: float = 0) -> None:
    for lean in np.linspace(0, np.pi, 4, False) + c.random.normal(40 * x, 0.12, 4):
        c.oval(x, y, size, size / 5, dye, lean=lean, plump=plump)
    c.oval(x, y, size / 4, size / 4, GOLD, plump=plump)


def _rafters(c: Canvas) -> None:
    _boards(c, 0xEFE2CC, 0.28)
    for y in (-2.9, -1.7, -0.6, 0.7, 1.8, 2.9):
        c.rect(0, y - 0.2, 7.4, 0.4, SHADOW, blur=0.15, opacity=0.3)
        c.rect(0, y - 0.1, 7.4, 0.2, WALNUT)
        c.rect(0, y * 1.03 - 0.06, 7.4, 0.13, WALNUT, tone=1.3)
        for x in np.linspace(-2.7, 2.7, 4) + c.random.uniform(-0.5, 0.5, 4):
            c.oval(x, y + 0.3, 0.5, 0.5, 0xFFF4D0, blur=0.2, opacity=0.7)
            c.line([(x, y), (x, y + 0.25)], 0.015, INK)
            c.oval(x, y + 0.3, 0.15, 0.15, 0xFFD98E, plump=1)


def _wall(c: Canvas, paint: int, bricks: bool) -> None:
    c.rect(0, 0, 2 * WALL_M + 0.02, HEIGHT_M, paint, plump=0.45)
    for y in np.arange(0.1, 2.9, 0.1) if bricks else ():
        edges = np.minimum(np.cumsum(c.random.uniform(0.16, 0.34, 36)) - 3.9, WALL_M).clip(-WALL_M)
        for start, end in pairwise(edges):
            c.rect(
                (start + end) / 2, y, end - start - 0.025, 0.075, 0xB97A5E, tone=c.random.uniform(0.8, 1.15)
            )
    c.rect(0, -0.05, 2 * WALL_M, 0.2, SHADOW, blur=0.1, opacity=0.35)
    c.rect(0, HEIGHT_M - 0.16, 2 * WALL_M, 0.14, SHADOW, blur=0.08, opacity=0.25)
    for y in (0, HEIGHT_M - 0.12):
        c.rect(0, y, 2 * WALL_M + 0.02, 0.12, WHITE, plump=0.5)


def _socket(c: Canvas, x: float) -> None:
    c.box(x, 0.28, 0.15, 0.09, 0.01, WHITE)
    for across in (-0.05, -0.025, 0.025, 0.05):
        c.oval(x + across, 0.325, 0.008, 0.02, INK)


def _door(c: Canvas, x: float) -> None:
    c.box(x, 0, 1.08, 2.16, 0.02, WHITE)
    c.rect(x, 0, 0.9, 2.07, 0x4C7F96, plump=0.5)
    for across in (-0.2, 0.2):
        for y, height in ((0.2, 0.6), (1.05, 0.85)):
            c.rect(x + across, y, 0.28, height, 0x3D687C, plump=-0.8)
    c.oval(x - 0.38, 0.95, 0.07, 0.07, GOLD, plump=1)


def _landscape(c: Canvas, x: float, y: float, width: float, height: float, sky: int = SKY) -> None:
    c.rect(x, y, width, height, sky, plump=-0.6)
    size, corner = np.array([width, height]), np.array([x - width / 2, y])
    c.oval(
        x + width * c.random.uniform(-0.3, 0.35),
        y + height * c.random.uniform(0.75, 0.85),
        width / 7,
        width / 7,
        0xFFF0B8,
    )
    for u, v in c.random.uniform((0.15, 0.66), (0.85, 0.92), (5, 2)):
        c.oval(x + (u - 0.5) * width, y + v * height, width / 4, height / 22, WHITE, opacity=0.8)
    for level, dye in ((0.55, 0x8593B5), (0.38, 0x7C9A94), (0.24, 0x9DB092), (0.1, 0xC9BC7C)):
        ridge = np.c_[np.linspace(0, 1, 9), level * c.random.uniform(0.8, 1.2, 9)]
        c.shape(corner + size * np.r_[ridge, [(1, 0), (0, 0)]], dye, plump=0.4)
    for u, v, tone in c.random.uniform((0.06, 0.03, 0.7), (0.94, 0.24, 0.95), (9, 3)):
        c.shape(corner + size * np.add([(-0.035, 0), (0.035, 0), (0, 0.15)], (u, v)), 0x6F8C84, tone=tone)


def _picture(c: Canvas, x: float, y: float, width: float, height: float) -> None:
    c.box(x, y, width, height, 0.01, c.random.choice([WALNUT, INK, OAK]))
    c.rect(x, y + 0.035, width - 0.06, height - 0.06, WHITE)
    if width > height:
        _landscape(c, x, y + 0.075, width - 0.14, height - 0.14, c.random.choice([SKY, 0xE8A47C]))
    for u, v, size, lean in c.random.uniform((-1, -1, 0.1, 0), (1, 1, 0.4, 3), (9 * int(width <= height), 4)):
        place = x + u * width / 5, y + height / 2 + v * height / 4
        c.oval(*place, size * width, width / 6, c.random.choice(DYES), lean=lean, square=lean % 1)


def _window(c: Canvas, x: float) -> None:
    c.oval(x, 1.6, 2.2, 2, 0xFFFDF4, blur=0.4, opacity=0.5)
    c.box(x, 0.85, 1.5, 1.55, 0.01, WHITE)
    _landscape(c, x, 0.92, 1.36, 1.41)
    c.line([(x, 0.9), (x, 2.35), (x, 1.9), (x - 0.7, 1.9), (x + 0.7, 1.9)], 0.035, WHITE)
    c.box(x, 0.82, 1.6, 0.05, 0.1, WHITE)
    for side in (-1, 1):
        for fold in np.linspace(0.66, 0.92, 6) + c.random.uniform(-0.015, 0.015, 6):
            c.oval(x + side * fold, 1.38, 0.08, 2.24, GOLD, plump=0.9, square=0.85, depth=0.1)
    c.line([(x - 1.02, 2.5), (x + 1.02, 2.5)], 0.025, INK, 0.1)


def _bunting(c: Canvas) -> None:
    x = np.linspace(-3.5, 3.5, 37)
    string = np.c_[x, 2.86 - 0.14 * np.abs(np.sin((x + 3.5) * 3 * np.pi / 7))]
    for start, end in pairwise(string):
        c.shape([start, end, (start + end) / 2 - c.random.normal((0, 0.15), 0.015)], c.random.choice(DYES))
    c.line(string, 0, WALNUT)


def _clock(c: Canvas, x: float, y: float) -> None:
    c.oval(x + 0.03, y - 0.04, 0.44, 0.44, SHADOW, blur=0.06, opacity=0.4)
    c.oval(x, y, 0.44, 0.44, INK)
    c.oval(x, y, 0.38, 0.38, WHITE, plump=0.3)
    for hour, start, end in (*((hour, 0.145, 0.17) for hour in range(12)), (10.15, 0, 0.09), (1.8, 0, 0.13)):
        way = np.sin(hour * np.pi / 6), np.cos(hour * np.pi / 6)
        c.line(np.add(np.outer((start, end), way), (x, y)), 0.005 if start else 0.012, INK)


def _shelves(c: Canvas, x: float, width: float, count: int) -> None:
    c.box(x, 0, width, 0.38 * count + 0.1, 0.3, WALNUT)
    for y in 0.08 + 0.38 * np.arange(count):
        c.rect(x, y, width - 0.08, 0.34, WALNUT, depth=0.3, tone=0.45, plump=-1)
        at = x - width / 2 + 0.06
        while at < x + width / 2 - 0.14:
            thick, tall, tone, kind = c.random.uniform((0.03, 0.19, 0.75, 0), (0.075, 0.31, 1.05, 1))
            dye = c.random.choice(DYES)
            if kind < 0.1 and at < x + width / 2 - 0.3:
                c.rect(at + 0.12, y, 0.05, tall * 0.85, dye, depth=0.3)
                c.oval(at + 0.12, y + 0.075, 0.15, 0.15, dye, depth=0.3, plump=1)
                thick = 0.24
            else:
                c.rect(at + thick / 2, y, thick - 0.012, tall, dye, depth=0.3, tone=tone)
                c.rect(at + thick / 2, y + tall * kind * 0.8, thick - 0.012, 0.025, 0xE8D5A0, depth=0.3)
            at += thick


def _fireplace(c: Canvas, x: float) -> None:
    c.box(x, 0, 1.5, 1.15, 0.2, 0xDDD6CA)
    c.rect(x, 0, 0.95, 0.85, INK, depth=0.2)
    c.oval(x, 0.3, 0.7, 0.55, 0xE8742A, depth=0.2, blur=0.2, opacity=0.7)
    for u, tall, lean in c.random.uniform((-0.25, 0.2, -0.25), (0.25, 0.5, 0.25), (14, 3)):
        c.oval(x + u, 0.1 + tall / 2, 0.13, tall, 0xFFB030, depth=0.2, lean=lean, square=-0.6, plump=1)
    for lean in (-0.15, 0.2):
        c.oval(x + lean / 2, 0.11, 0.6, 0.1, WALNUT, depth=0.2, lean=lean, square=0.6, plump=1)
    c.box(x, 1.15, 1.7, 0.07, 0.28, WALNUT)
    for u, tall in c.random.uniform((-0.75, 0.1), (0.75, 0.32), (6, 2)):
        c.rect(x + u, 1.22, 0.05, tall, WHITE, depth=0.2, plump=1)
        c.oval(x + u, 1.26 + tall, 0.025, 0.06, 0xFFD060, depth=0.2)


def _sofa(c: Canvas, x: float, width: float, colour: int) -> None:
    c.oval(x, 0, width + 0.4, 0.25, SHADOW, depth=0.6, blur=0.12, opacity=0.7, square=0.6)
    seats = round(width)
    for u in x + (np.arange(seats) - (seats - 1) / 2) * (seat := (width - 0.3) / seats):
        c.oval(u, 0.68, seat + 0.04, 0.6, colour, depth=0.3, square=0.75, plump=0.9)
    c.oval(x, 0.32, width - 0.1, 0.42, colour, depth=0.8, square=0.85, plump=0.8, tone=0.8)
    for u in x + (np.arange(seats) - (seats - 1) / 2) * seat:
        c.oval(u, 0.47, seat + 0.02, 0.22, colour, depth=0.7, square=0.7, plump=1, tone=1.15)
    c.oval(x - width / 2 + 0.45, 0.72, 0.38, 0.38, GOLD, depth=0.5, square=0.65, plump=1, lean=0.25)
    for u in (x - width / 2 + 0.08, x + width / 2 - 0.08):
        c.rect(u, 0, 0.05, 0.15, WALNUT, depth=0.8)
        for depth, tone in ((0.55, 0.8), (0.68, 0.8), (0.82, 1)):
            c.oval(u, 0.4, 0.22, 0.58, colour, depth=depth, square=0.6, tone=tone, plump=float(tone == 1))


def _cat(c: Canvas, x: float, y: float, depth: float) -> None:
    def fur(u: float, v: float, width: float, height: float, colour: int = 0xE0914A) -> None:
        c.oval(x + u, y + v, width, height, colour, depth=depth, plump=0.7)

    c.line(np.add([(0.1, 0.06), (0.19, 0.04), (0.23, -0.04), (0.21, -0.17)], (x, y)), 0.045, 0xC4773A, depth)
    fur(0.02, 0.15, 0.29, 0.3)
    fur(-0.02, 0.22, 0.2, 0.32)
    fur(-0.03, 0.21, 0.1, 0.2, WHITE)
    for side in (-1, 1):
        c.shape(
            np.multiply([(0.01, 0.46), (0.085, 0.55), (0.095, 0.42)], (side, 1)) + np.array((x - 0.03, y)),
            0xC4773A,
            depth,
        )
    fur(-0.03, 0.41, 0.21, 0.17)
    fur(-0.03, 0.37, 0.08, 0.05, WHITE)
    fur(-0.03, 0.387, 0.018, 0.012, 0x7D3440)
    for u in (-0.072, 0.012):
        fur(u, 0.425, 0.036, 0.03, 0xF2E08A)
        fur(u, 0.425, 0.012, 0.028, INK)
        fur(u, 0.025, 0.07, 0.05, WHITE)


def _lamp(c: Canvas, x: float) -> None:
    c.oval(x, 1.65, 1, 1.3, 0xFFF0C0, depth=0.35, blur=0.35, opacity=0.75)
    c.oval(x, 0.01, 0.32, 0.08, INK, depth=0.35)
    c.line([(x, 0), (x, 1.5)], 0.025, INK, 0.35)
    c.shape([(x - 0.23, 1.45), (x + 0.23, 1.45), (x + 0.14, 1.8), (x - 0.14, 1.8)], 0xFFD98E, 0.35, plump=0.6)


def _plant(c: Canvas, x: float) -> None:
    c.oval(x + 0.04, 0, 0.45, 0.1, SHADOW, depth=0.45, blur=0.06, opacity=0.6)
    for u, y, tone in c.random.uniform((-0.3, 0.55, 0.8), (0.3, 1.35, 1.2), (26, 3)):
        c.line([(x, 0.3), (x + u / 3, y - 0.2), (x + u, y)], 0.006, SAGE, 0.45, 0.75)
        c.oval(x + u, y, 0.12, 0.28, SAGE, depth=0.45, tone=tone, lean=-3.5 * u, square=-0.25, plump=0.7)
    c.shape([(x - 0.12, 0), (x + 0.12, 0), (x + 0.18, 0.35), (x - 0.18, 0.35)], 0xC9764F, 0.45, plump=1)


def _table(picture: MatLike) -> None:
    legs, top = Canvas(0.3, -0.2, 0.85, 600, 0.68), Canvas(0.65, 0.3, 0.9, 800, 1)
    for x, depth in ((0, -0.2), (-0.17, 0.1), (0.17, 0.1)):
        legs.shape(
            [(x - 0.015, 0.75), (x + 0.015, 0.75), (1.2 * x + 0.01, 0), (1.2 * x - 0.01, 0)],
            WALNUT,
            depth,
            plump=1,
        )
    legs.stand(picture, -23)
    top.oval(-0.26, 0.61, 0.5, 0.5, WALNUT, tone=0.7)
    top.oval(-0.265, 0.625, 0.5, 0.48, WALNUT, tone=1.25, plump=-0.5)
    for x, y, length, tone in top.random.uniform(
        (-0.38, 0.46, 0.02, 0.95), (-0.15, 0.79, 0.12, 1.5), (70, 4)
    ):
        top.oval(x, y, length, 0.002, WALNUT, tone=tone)
    for inset, dye in ((0, NAVY), (0.06, WHITE), (0.08, GOLD)):
        top.oval(-0.25, 0.5, 0.17 - inset, 0.12 - inset, dye, square=0.95, lean=0.2)
    top.lay(picture, TABLE_M)
