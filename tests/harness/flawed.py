"""Trials on rigs and in rooms that the learner's model does not share. Everything here is simulated."""

import dataclasses
import time
from typing import NamedTuple

import numpy as np

from oculo.messages.learner import Learned, Look, Looked
from oculo_learner.control import pointing
from oculo_learner.control.explore import explore
from oculo_learner.control.look import look
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.scene.map import SceneMap
from oculo_sim import presets, world
from oculo_sim.rig import Rig
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead


class Shot(NamedTuple):
    """One look, by the ground truth."""

    looked: Looked
    misses_px: list[float]
    """After each saccade."""
    cpu_s: float
    """The learner's own."""
    seconds: float


class Run:
    """A head at a random place, and its learner, which has just run `learn`."""

    learned: Learned

    def __init__(self, rig: Rig, scene: world.World, random: np.random.Generator) -> None:
        self.head, self.random = VirtualHead(rig, scene, random.integers(1000)), random
        self.head.wander(random)
        self.controller = SaccadeController(self.head, SceneMap())

    def learn(self, moves: int | None = None) -> "Run":
        self.learned = explore(self.controller, moves, "green")
        return self

    def zoom_behind_its_back(self, zoom: float) -> None:
        self.head.zoom(zoom)
        self.head.wait(0.5)

    def look(self, pixel=None, **options) -> Shot:
        """By default at any pixel outside the fovea."""
        head, misses_px = self.head, []
        while pixel is None or (
            not options and np.hypot(*(pixel - head.sim.rig.centre)) < head.sim.rig.width / 25
        ):
            pixel = head.reachable_pixel(self.random)
        spot = head.sim.spot_of(pixel)

        def note(_):
            began_s = time.process_time()
            misses_px.append(head.sim.miss_px(head.sim.direction_to(spot)))
            head.own_cpu_s += time.process_time() - began_s

        self.controller.on_saccade = note
        cpu_s, time_s = time.process_time() - head.own_cpu_s, head.time_s
        looked = look(self.controller, Look(x=pixel[0], y=pixel[1], **options))
        return Shot(looked, misses_px, time.process_time() - head.own_cpu_s - cpu_s, head.time_s - time_s)

    def frozen_misses_px(self, targets: int = 60) -> np.ndarray:
        """Of first saccades from all over the travel, with no further learning."""
        aim = scenarios.map_aimer(self.controller.map)
        return scenarios.misses_px(self.head.sim.rig, aim, self.random.integers(2**32), targets)[:, 0]

    def magnify(self, factor: float) -> float:
        """Gives the true magnification that came of it."""
        pointing.magnify(self.controller, factor, None)
        return self.head.sim.rig.magnification(self.head.sim.zoom)

    @property
    def step_px(self) -> float:
        """What the coarser motor's step shifts the picture by."""
        optics = self.head.sim.optics
        ahead, beside = optics.rays([optics.centre, optics.centre + np.array([10, 0])])
        return 10 / np.degrees(np.linalg.norm(ahead - beside)) / np.abs(optics.steps_per_degree).min()


def zoom_rig(random: np.random.Generator) -> Rig:
    """A conference camera with a 20x zoom of any curve, on any mount."""
    mount = presets.random_rig(random)
    return dataclasses.replace(
        mount,
        lens="pinhole",
        fov_deg=random.uniform(52, 72),
        zoom=20,
        zoom_curve=str(random.choice(["sony", "reolink", "linear"])),
        wander_px=tuple(random.normal(0, 12, 2)),
        backlash_deg=random.uniform(0, 0.15),
        readout_s=random.uniform(0, 0.03),
        ringing_deg=random.uniform(0, 0.03),
        acceleration_deg_s2=random.uniform(300, 1500),
        gain_swing=random.uniform(-0.01, 0.01),
        skew_deg=random.normal(0, 0.5),
    )


def worn_rig(random: np.random.Generator) -> Rig:
    """Any lens and mount, with a gain that varies by 8% either way, 3° of skew and 2° of sag."""
    gain, skew = random.choice([-1, 1], 2) * (0.08, 3)
    return dataclasses.replace(presets.flawed_rig(random), gain_swing=gain, skew_deg=skew, sag_deg=2)
