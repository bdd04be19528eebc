"""What the aiming benchmarks and the learner's tests have in common. Everything here is simulated."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from oculo.errors import OculoError
from oculo.messages.learner import Look, Looked
from oculo_learner.control.explore import explore
from oculo_learner.control.follow import Follower
from oculo_learner.control.look import look
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.base import SaccadeMap
from oculo_learner.maps.observations import Stance
from oculo_learner.maps.scene.map import SceneMap
from oculo_learner.vision.coordinates import Array, Retina
from oculo_sim import presets, world
from oculo_sim.rig import Rig, direction
from tests.harness.virtual_head import VirtualHead

cv2.setNumThreads(1)

Aimer = Callable[[Array, Stance], Array]
"""From a point and the head's stance, to a goal in motor steps."""

CHANGES = {
    "1.5x zoom": {"fov_deg": float(2 * np.degrees(np.arctan(np.tan(np.radians(30)) / 1.5)))},
    "30° roll": {"roll_deg": 30.0},
    "mirror flip": {"mirror": True},
    "12° knock": {"pitch_deg": 12.0},
    "16:9 crop": {"width": 1280, "height": 720},
}
ACCIDENTS = ["passer-by", "covered lens", "lighting change", "frozen stream", "stalled motor", "end stop"]


def panoramas() -> list[Path]:
    if not (data := os.environ.get("OCULO_TEST_DATA")):
        raise SystemExit("Set OCULO_TEST_DATA to the folder that holds panoramas/.")
    return sorted(Path(data, "panoramas").glob("*.jpg"))


def learned(head: VirtualHead, moves: int = 6) -> SaccadeController:
    controller = SaccadeController(head, SceneMap())
    explore(controller, moves, "green")
    return controller


def map_aimer(saccade_map: SaccadeMap) -> Aimer:
    """The map as it stands: it learns nothing from these saccades."""

    def aim(point: Array, stance: Stance) -> Array:
        saccade_map.begin(None, stance)
        return stance.pose if saccade_map.blank else saccade_map.plan(point, stance).goal

    return aim


def misses_px(rig: Rig, aim: Aimer, seed: int, targets: int, saccades: int = 1) -> Array:
    """[targets, saccades]: the true miss, at 640 x 480, after each saccade to each target, from random poses.

    The same seed gives the same poses and targets. Once a target is in the fovea, the head stays.
    """
    head, random = VirtualHead(rig, world.World(np.zeros((2, 2, 3), np.uint8))), np.random.default_rng(seed)
    retina, stance = Retina(rig.width, rig.height), Stance.at((0, 0))
    misses = np.empty((targets, saccades))
    for row in misses:
        head.wander(random)
        stance = stance.moved_to(head.state().pose)
        target = head.sim.direction_of(head.reachable_pixel(random))
        for index in range(saccades):
            goal = aim(retina.point(head.sim.pixel_of(target)), stance)
            stance = stance.moved_to(head.move(tuple(np.round(goal))).pose)
            row[index:] = head.sim.miss_px(target) / retina.scale
            if row[index] <= 20:
                break
    return misses


def random_look(
    head: VirtualHead, controller: SaccadeController, random: np.random.Generator
) -> tuple[Looked, float]:
    """A real look at a pixel outside the fovea, and its true miss at 640 x 480."""
    retina = Retina(head.sim.rig.width, head.sim.rig.height)
    while np.hypot(*retina.point(pixel := head.reachable_pixel(random))) < 25:
        pass
    target = head.sim.direction_of(pixel)
    return look(controller, Look(x=pixel[0], y=pixel[1])), head.sim.miss_px(target) / retina.scale


def crowd(head: VirtualHead, random: np.random.Generator) -> list[world.Thing]:
    """Passers-by all round, each filling a fifth of a 60° view and walking at its own pace."""
    starts_deg = np.arange(0, 360, 60) + random.uniform(0, 60)
    speeds_deg_s = random.choice([-1, 1]) * random.uniform(4, 8) + random.uniform(-0.5, 0.5, 6)
    elevation_deg, began_s = head.sim.motor_deg[1], head.time_s
    return [
        world.passer_by(lambda t, at=at, speed=speed: (at + speed * (t - began_s), elevation_deg), 14.0, seed)
        for seed, (at, speed) in enumerate(zip(starts_deg, speeds_deg_s, strict=True))
    ]


@contextmanager
def accident(head: VirtualHead, name: str) -> Iterator[None]:
    """One of `ACCIDENTS`, for as long as the block lasts. The light stays changed."""
    sim, rig = head.sim, head.sim.rig
    if name == "passer-by":
        (pan_deg, tilt_deg), began_s = sim.motor_deg, head.time_s
        sim.world.things = [world.passer_by(lambda t: (pan_deg - 15 + 20 * (t - began_s), tilt_deg), 35)]
    elif name == "end stop":
        sim.rig = dataclasses.replace(rig, travel_deg=tuple(np.abs(sim.motor_deg) + 3))
    sim.light = {"covered lens": 0.0, "lighting change": 0.45}.get(name, 1.0)
    sim.frozen, sim.stalled = name == "frozen stream", name == "stalled motor"
    yield
    sim.rig, sim.world.things, sim.frozen, sim.stalled = rig, [], False, False
    sim.light = sim.light or 1.0


def follow_for(head: VirtualHead, follower: Follower, route: world.Route, seconds: float) -> Array:
    """The target's true distance from the centre, in pixels, at every frame of this time."""
    distances_px = []
    head.on_frame = lambda: distances_px.append(head.sim.miss_px(direction(*route(head.time_s))))
    end_s = head.time_s + seconds
    while head.time_s < end_s:
        moves = head.sim.moves
        follower.tick()
        head.wait(0.1 * (head.sim.moves - moves))  # What learning from a move costs.
    head.on_frame = lambda: None
    return np.array(distances_px)


LEVEL = presets.preset("level")
AIMING_CASES = {
    "Level, 60° lens": (LEVEL, 6),
    "Rolled and mirrored": (presets.preset("mirrored"), 6),
    "120° fisheye": (presets.preset("fisheye"), 6),
    "Ceiling, late stream, clock": (presets.preset("ceiling"), 6),
    "1920 × 1080": (presets.preset("hd"), 6),
    "Backlash and a crowd": (presets.preset("backlash"), 12),
    "Green ball, blank world": (LEVEL, 40),
}
STEPS_PER_DEGREE = (10, 50, 250)


def aiming_trial(case: str, panorama: str, seed: int, targets: int) -> tuple[np.ndarray, float]:
    """The misses, and the miss that the map expected. Seeds take the motors' resolutions in turn."""
    rig, moves = AIMING_CASES[case]
    rig = _geared(rig, STEPS_PER_DEGREE[seed % 3])
    random = np.random.default_rng([seed, *case.encode(), *panorama[-12:].encode()])
    head = VirtualHead(rig, world.load("blank" if "blank" in case else panorama), seed)
    if "blank" in case:
        head.sim.world.things = [world.ball(world.fixed(*random.uniform(-1, 1, 2) * (24, 18)))]
    else:
        head.wander(random)
    if "crowd" in case:
        head.sim.world.things = crowd(head, random)
    saccade_map = learned(head, moves).map
    misses = misses_px(rig, map_aimer(saccade_map), random.integers(2**32), targets)
    return misses[:, 0], saccade_map.expected_miss_px or np.nan


def _geared(rig: Rig, steps_per_degree: float) -> Rig:
    pan, tilt = np.clip(
        np.abs(rig.steps_per_degree) / abs(rig.steps_per_degree[0]) * steps_per_degree, 10, 250
    )
    return dataclasses.replace(rig, steps_per_degree=tuple(np.sign(rig.steps_per_degree) * (pan, tilt)))


def near_thing(head: VirtualHead, random: np.random.Generator, kind: str) -> world.Thing:
    """In view, 0.4 to 0.8 m away: a `textured` board, a `plain` one, `stripes`, a `ball` or a thin `pole`."""
    distance_m, (ray, axis) = (
        random.uniform(0.4, 0.8),
        head.sim.direction_of([head.reachable_pixel(random), LEVEL.centre]),
    )
    spot = head.sim.rig.lens_offset_m * axis + (distance_m - head.sim.rig.lens_offset_m) * ray
    x, y, z = spot / np.linalg.norm(spot)
    route = world.fixed(np.degrees(np.arctan2(x, z)), np.degrees(np.arcsin(-y)))
    thing = world.passer_by(route, random.uniform(8, 30), random.integers(1000))
    sprite = thing.sprite[:160].copy()
    if kind != "textured":
        sprite[..., :3] = random.choice([40, 120, 230])
    if kind == "stripes":
        sprite[np.arange(160) % 16 < 5, :, :3] = 170
    if kind == "ball":
        thing = world.ball(route, (30, 30, 220), random.uniform(3, 10))
    elif kind == "pole":
        thing.sprite, thing.width_deg = sprite[:, :8], random.uniform(1, 2.5)
    else:
        thing.sprite = sprite
    thing.distance_m = distance_m
    return thing


NEAR_THINGS = "textured", "plain", "stripes", "ball", "pole"


def spot_look(
    head: VirtualHead, controller: SaccadeController, pixel: Array
) -> tuple[Looked | None, float, float]:
    """A look, or None if it was refused; its true miss in pixels, with depth; and the same in degrees."""
    spot, rig = head.sim.spot_of(pixel), head.sim.rig
    try:
        looked = look(controller, Look(x=pixel[0], y=pixel[1]))
    except OculoError:
        looked = None
    target = head.sim.direction_to(spot)
    off_deg = np.degrees(np.arccos(min(target @ head.sim.direction_of(rig.centre), 1)))
    return looked, head.sim.miss_px(target), float(off_deg)


def pixel_on(head: VirtualHead, thing: world.Thing, random: np.random.Generator) -> Array:
    """Anywhere on a near thing that is 20 px inside the frame."""
    middle = head.sim.pixel_of(head.sim.direction_to(thing.distance_m * direction(*thing.route(0))))
    while True:
        pixel = middle + random.uniform(-200, 200, 2)
        if (
            np.all((pixel > 20) & (pixel < (619, 459)))
            and np.linalg.norm(head.sim.spot_of(pixel)) < 2 * thing.distance_m
        ):
            return pixel
