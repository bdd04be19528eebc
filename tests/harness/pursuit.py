"""A simulated conference camera that follows a subject, in virtual time."""

import dataclasses
import functools
import time
from typing import NamedTuple

import numpy as np

from oculo.messages.camera import Detections, Target
from oculo_learner.control.follow import FollowPlan
from oculo_learner.control.pursuit.pursuer import Pursuer
from oculo_learner.control.pursuit.survey import learn_dynamics
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.control.takeover import Takeover
from oculo_learner.maps.scene.map import SceneMap
from oculo_sim import presets, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import SPEED_TABLES, Rig, direction
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead

SAMPLE_S = 0.1
"""Accelerations are second differences of places that are this far apart."""


def conference_rig(table: str = "evi", stream_s: float = 0.15, command_s: float = 0.15, **more) -> Rig:
    late = {"delay_s": stream_s, "start_s": command_s, "acceleration_deg_s2": 200}
    speeds = {"speed_table": table, "speed_deg_s": SPEED_TABLES[table][-1]}
    return dataclasses.replace(presets.preset("zoom"), **late | speeds | more)


class TruthHead(VirtualHead):
    """Draws no frames for its detector. That finds the subject ten times a second, a little off the truth."""

    route: world.Route | None = None
    size_deg = 3.0, 9.0
    kind = ""
    noise = 0.004
    """As a share of the picture's width."""

    def __init__(self, rig: Rig, scene: world.World, seed: int = 0) -> None:
        super().__init__(dataclasses.replace(rig, fps=20), scene, seed)
        self._random, self._drift_px, self._ahead = np.random.default_rng(seed), np.zeros(2), None

    def detect(self, detector, after, wait_s):
        sim, targets = self.sim, []
        if self._ahead is not None:
            self._drift_px += (
                sim.pixel_shown(self._ahead[0]) - self._ahead[1] + self._random.normal(0, 0.5, 2)
            )
        self._ahead = (ahead := sim.direction_of(sim.rig.centre)), sim.pixel_shown(ahead)
        if detector and self.route:
            place, reach = (
                np.array(self.route(self.time_s - sim.rig.delay_s)),
                np.multiply(self.size_deg, (0.5, -0.5)),
            )
            corners = sim.pixel_shown([direction(*place - reach), direction(*place + reach)])
            corners += self._random.normal(0, 640 * self.noise, 2)
            (x, y), box = (seen := np.clip(corners, 0, (639, 479))).mean(axis=0), np.ptp(seen, axis=0)
            if np.all(box > 0.3 * np.minimum(np.ptp(corners, axis=0), 480)):
                whole = bool(np.all(seen == corners))
                targets = [Target(x=x, y=y, size_px=box.mean(), box=box, kind=self.kind, whole=whole)]
        size = {"width": 640, "height": 480, "drift_px": self._drift_px}
        return Detections(number=self._frames, time_s=self.time_s, age_s=0, targets=targets, **size)


@functools.cache
def _stored_map(rig: Rig):
    return scenarios.learned(VirtualHead(rig, world.load("generated")), 18).map.stored()


def ready(head: VirtualHead) -> SaccadeController:
    """With a map, and with the dynamics that it has just learned on this head."""
    lens_and_mount = {"fps": 8, "delay_s": 0, "start_s": 0, "speed_table": "even", "speed_deg_s": 100}
    controller = SaccadeController(
        head, SceneMap(_stored_map(dataclasses.replace(head.sim.rig, **lens_and_mount)))
    )
    head.camera.delay.record(head.sim.rig.delay_s, False)
    _, note = learn_dynamics(controller, head)
    assert controller.dynamics, note
    head.wait(1)
    return controller


def pursuer(head: VirtualHead, controller: SaccadeController, detector: str = "tag", **plan) -> Pursuer:
    return Pursuer(controller, head, FollowPlan(detector, **plan), Takeover())


class Trace(NamedTuple):
    """The ground truth of a run, every `SAMPLE_S`."""

    errors: np.ndarray
    """[sample, 2]: from the middle of the picture to the subject, in widths."""
    head_deg: np.ndarray
    subject_deg: np.ndarray
    zooms: np.ndarray

    @property
    def rms_error(self) -> float:
        return float(np.sqrt(np.mean(self.errors[:, 0] ** 2)))

    @property
    def in_middle_third(self) -> float:
        return float(np.mean(np.abs(self.errors[:, 0]) <= 1 / 6))

    @property
    def stays_in_picture(self) -> bool:
        return bool(np.all(np.abs(self.errors) <= (0.5, 0.375)))

    @property
    def roughness(self) -> float:
        """The head's RMS acceleration, over the subject's."""
        head, subject = (
            np.linalg.norm(np.diff(each, 2, axis=0)) for each in (self.head_deg, self.subject_deg)
        )
        return float(head / subject)

    @property
    def starts(self) -> int:
        moving = np.any(np.diff(self.head_deg, axis=0, prepend=self.head_deg[:1]) != 0, axis=1)
        return int(np.sum(moving[1:] & ~moving[:-1]))


def trace(head: VirtualHead, tick, route: world.Route, seconds: float) -> Trace:
    """Calls `tick` again and again, for so long."""
    rows, end_s = [], head.time_s + seconds
    head.on_frame = lambda: rows.append(_truth(head.sim, route))
    while head.time_s < end_s:
        tick()
    head.on_frame = lambda: None
    return _evenly(rows)


def trace_live(sim: SimulatedHead, route: world.Route, seconds: float) -> Trace:
    """The same in real time, while other processes drive the head."""
    rows, began_s = [], time.monotonic()
    for due_s in np.arange(0, seconds, SAMPLE_S / 5):
        time.sleep(max(began_s + due_s - time.monotonic(), 0))
        rows.append(_truth(sim, route))
    return _evenly(rows)


def _truth(sim: SimulatedHead, route: world.Route) -> tuple[float, ...]:
    time_s, motor_deg = sim.clock(), sim.motor_deg
    off = (sim.pixel_of(direction(*(place := route(time_s)))) - sim.rig.centre) / sim.rig.width
    return time_s, *off, *motor_deg, *place, sim.zoom


def _evenly(rows: list[tuple[float, ...]]) -> Trace:
    times_s, *columns = np.transpose(rows)
    even = np.transpose(
        [np.interp(np.arange(times_s[0], times_s[-1], SAMPLE_S), times_s, each) for each in columns]
    )
    return Trace(even[:, :2], even[:, 2:4], even[:, 4:6], even[:, 6])
