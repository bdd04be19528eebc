"""The shipped camera and learner code on the simulated head, in virtual time and without sockets."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from oculo.messages.camera import Detect, Detections, Frame, GetFrame, Settle
from oculo.messages.motor import Axis, MotorState, Pose, SpeedLevels
from oculo_camera.camera import Camera, Exposure
from oculo_camera.picture import Picture
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Array, Rig
from oculo_sim.world import World

VISCA_AXIS = Axis(low=-32768, high=32767, probe=48, max_step=65535, resolution=1)
ZOOM_STEPS = 0x4000
MARGIN_PX = 20


class VirtualHead:
    """The learner's `HeadLink`, and the camera's `Feed`. Its motors count steps as a VISCA camera's do."""

    def __init__(self, rig: Rig, world: World, seed: int = 0) -> None:
        self.time_s = 100.0
        self.sim = SimulatedHead(rig, world, lambda: self.time_s, seed)
        self.camera = Camera(self)
        self.fps = rig.fps
        self.axes = VISCA_AXIS, VISCA_AXIS
        self.own_cpu_s = 0.0
        """Spent on simulating and on the camera service, which is not the learner's cost."""
        self.on_frame: Callable[[], object] = lambda: None
        """Called each time that a frame's worth of time has passed."""
        self._frames = 0
        self._rested_s = 0.0
        self._levels = (0, 0, 0)

    def now_s(self) -> float:
        return self.time_s

    def wait(self, seconds: float) -> None:
        for _ in range(math.ceil(seconds * self.fps - 1e-6)):
            self._frames += 1
            self.time_s += 1 / self.fps
            self.on_frame()

    def newest(self, other_than: int | None = None) -> Exposure:
        self.wait(1 / self.fps)
        rig = self.sim.rig
        return Exposure(self._frames, self.time_s, Picture.from_jpeg(self.sim.jpeg(), rig.width, rig.height))

    def state(self, fresh: bool = False) -> MotorState:
        rig = self.sim.rig
        pan, tilt = np.round(self.sim.motor_deg * rig.steps_per_degree)
        return MotorState(
            pose=(pan, tilt),
            units="VISCA steps",
            axes=self.axes,
            home=None,
            boot="virtual",
            moves=self.sim.moves,
            clock_s=self.time_s,
            idle_s=self.time_s - self._rested_s,
            stopped=False,
            stops=0,
            speeds=SpeedLevels(pan=24, tilt=20, zoom=8 * (rig.zoom > 1)) if rig.drives else None,
            read_s=self.time_s,
            zoom=round(self.sim.zoom * ZOOM_STEPS) / ZOOM_STEPS if rig.zoom > 1 and rig.tells_zoom else None,
        )

    def move(self, goal: Pose, planned_from: MotorState | None = None) -> MotorState:
        with self._own_time():
            self.sim.go(np.divide(goal, self.sim.rig.steps_per_degree))
        return self._at_rest()

    def zoom(self, goal: float, planned_from: MotorState | None = None) -> MotorState:
        self.sim.zoom_to(round(goal * ZOOM_STEPS) / ZOOM_STEPS)
        return self._at_rest()

    def drive(self, velocity: Pose, zoom: float, planned_from: MotorState | None = None) -> MotorState:
        """As the VISCA driver and the simulated camera do between them."""
        sim, levels = self.sim, (round(24 * velocity[0]), round(20 * velocity[1]), round(8 * zoom))
        if levels[:2] != self._levels[:2]:
            ways = np.sign(levels[:2]) * np.sign(sim.rig.steps_per_degree)
            sim.drive(ways * [sim.rig.speed_at(round(24 * abs(share))) for share in velocity])
        if levels[2] != self._levels[2]:
            sim.zoom_to(float(zoom > 0) if levels[2] else None, abs(zoom) or 1)
        self._levels = levels
        return self.state()

    def detect(self, detector: str | None, after: int | None, wait_s: float) -> Detections:
        with self._own_time():
            return self.camera.detect(Detect(detector=detector, after=after, wait_s=wait_s))

    def _at_rest(self) -> MotorState:
        self.wait(self.sim.remaining_s + 1e-3)
        self._rested_s = self.time_s
        return self.state()

    def frame(self, detector: str | None, after: int | None) -> Frame:
        with self._own_time():
            return self.camera.frame(GetFrame(detector=detector, after=after))

    def note_unseen(self) -> None:
        pass

    def settle(self, detector: str | None, idle_s: float = 0.0) -> Frame:
        with self._own_time():
            return self.camera.settle(Settle(detector=detector, idle_s=idle_s))

    @contextmanager
    def _own_time(self) -> Iterator[None]:
        started_s = time.process_time()
        yield
        self.own_cpu_s += time.process_time() - started_s

    def wander(self, random: np.random.Generator) -> None:
        """Goes to a random pose, and rests there."""
        angles_deg = random.uniform(-1, 1, 2) * np.subtract(self.sim.rig.travel_deg, (30, 15))
        self.move(tuple(np.round(angles_deg * self.sim.rig.steps_per_degree)))
        self.wait(5)

    def reachable_pixel(self, random: np.random.Generator) -> Array:
        """Anywhere 20 px inside the frame (scaled with the picture) that the head can centre."""
        rig = self.sim.optics
        margin_px = MARGIN_PX * np.hypot(rig.width, rig.height) / 800
        while True:
            pixel = random.uniform(margin_px, np.array([rig.width, rig.height]) - 1 - margin_px)
            angles_deg = true_aim_deg(rig, self.sim.motor_deg, self.sim.direction_of(pixel))
            if np.all(np.abs(angles_deg) < np.subtract(rig.travel_deg, 1)):
                return pixel


def true_aim_deg(rig: Rig, start_deg: Array, direction: Array) -> Array:
    """The angles that centre a direction, by Newton's method on the simulator's own geometry."""

    def miss(angles_deg: Array) -> Array:
        return (direction @ rig.orientation(angles_deg) - rig.rays(rig.centre))[:2]

    angles_deg = np.array(start_deg)
    for _ in range(12):
        slopes = (
            np.array([miss(angles_deg + nudge) - miss(angles_deg) for nudge in 1e-3 * np.eye(2)]).T / 1e-3
        )
        step_deg = np.clip(np.linalg.lstsq(slopes, miss(angles_deg))[0], -25, 25)
        angles_deg -= step_deg
        if np.abs(step_deg).max() < 1e-3:
            return angles_deg
    return np.full(2, np.inf)
