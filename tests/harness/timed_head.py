"""A virtual head with a worse sensor, which times each settle against the simulator's ground truth."""

import time
from typing import NamedTuple

import cv2
import numpy as np

from oculo.messages.camera import Settle
from oculo_camera.camera import Exposure
from oculo_camera.picture import Picture
from tests.harness.virtual_head import VirtualHead

MAINS_HZ = 120.0
"""Twice 60 Hz, which beats against 25 frames a second."""


class Settled(NamedTuple):
    seconds: float
    """From the request to the answer."""
    late_frames: int
    """After the first frame from which all are within `at_rest_px` of rest. Negative is too early."""
    off_px: float
    """How far the answer's picture is from the one at rest, at 640 px wide."""
    cpu_s: float
    """The camera service's own."""


class TimedHead(VirtualHead):
    at_rest_px = 1.0

    def __init__(self, rig, world, seed=0, *, blotches=0.0, blotch_px=2.0, flicker=0.0, repeats=1):
        """`blotches` is noise in grey levels, smeared over `blotch_px` as a denoiser leaves it. `flicker` is
        the depth of the bands that mains light makes. Each picture is sent `repeats` times."""
        super().__init__(rig, world, seed)
        self._flaws = blotches, blotch_px, flicker, repeats
        self._random = np.random.default_rng(seed)
        self._drawing_s, self._sent, self._jpeg = 0.0, 0, b""

    def newest(self, other_than=None):
        started_s, rig = time.process_time(), self.sim.rig
        self.wait(1 / self.fps)
        if not self._sent % self._flaws[-1]:
            self._jpeg = self._spoil(self.sim.jpeg())
        self._sent += 1
        self._drawing_s += time.process_time() - started_s
        return Exposure(self._frames, self.time_s, Picture.from_jpeg(self._jpeg, rig.width, rig.height))

    def _spoil(self, jpeg):
        blotches, blotch_px, flicker, _ = self._flaws
        if not (blotches or flicker):
            return jpeg
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).astype(np.float32)
        rows_s = self.time_s + np.linspace(0, 0.03, len(image))[:, None]
        image *= 1 + flicker * np.sin(2 * np.pi * MAINS_HZ * rows_s)
        if blotches:
            noise = cv2.GaussianBlur(self._random.random(image.shape, np.float32) - 0.5, (0, 0), blotch_px)
            image += noise * (blotches / noise.std())
        _, encoded = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 70])
        return encoded.tobytes()

    def turn(self, by_deg):
        """Moves as the learner does, at any moment between two frames, and settles."""
        self.frame(None, None)
        self.sim.go(self.sim.motor_deg + by_deg)
        return self._arrive()

    def zoom(self, share):
        self.frame(None, None)
        self.sim.zoom_to(share)
        return self._arrive()

    def _arrive(self):
        self.time_s += self.sim.remaining_s
        return self.timed_settle(phase=self._random.random())

    def timed_settle(self, idle_s=0.0, phase=0.0):
        """The first frame comes `phase` of a frame sooner than a whole one after the request."""
        frame_s, asked_s = 1 / self.fps, self.time_s
        self.time_s -= phase * frame_s
        self.now_s, first_s = lambda: asked_s, self.time_s + frame_s
        started_s = time.process_time() - self._drawing_s
        answered_s = self.camera.settle(Settle(idle_s=idle_s)).time_s
        cpu_s = time.process_time() - self._drawing_s - started_s
        del self.now_s
        end_s = self.time_s + self.sim.remaining_s + self.sim.rig.delay_s + 1.5
        offs_px = self._offs_px(np.arange(first_s, end_s, frame_s))
        answer = round((answered_s - first_s) / frame_s)
        first_settled = max(np.flatnonzero(offs_px > self.at_rest_px), default=-1) + 1
        self.time_s = end_s
        return Settled(answered_s - asked_s, int(answer - first_settled), float(offs_px[answer]), cpu_s)

    def _offs_px(self, times_s):
        """For the frames that arrive then: how far their top and bottom are from those of the last."""
        rig, seen = self.sim.rig, []
        pixels = rig.centre * [[[0.4, 0.2], [1.6, 0.2]], [[0.4, 1.8], [1.6, 1.8]]]
        for time_s in times_s - rig.delay_s:
            self.time_s = time_s
            optics = self.sim.optics
            rows = zip(optics.rays(pixels), (time_s - rig.readout_s, time_s), strict=True)
            seen.append(np.concatenate([rays @ self.sim._orientation(at_s).T for rays, at_s in rows]))
        px_per_radian = 320 / np.tan(np.radians(optics.fov_deg) / 2)
        return px_per_radian * np.linalg.norm(seen - seen[-1], axis=-1).max(axis=1)
