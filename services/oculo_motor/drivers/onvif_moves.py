"""Single moves of an ONVIF camera's pan and tilt, each watched until it is over."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from oculo.errors import OculoError
from oculo.messages.motor import Axis, Pose
from oculo_motor.driver import Driver, Wait, distance
from oculo_motor.drivers.onvif_pulses import Pulses
from oculo_motor.drivers.onvif_session import Offer, OnvifSession, Refused, vector

TRUST_MOVING_S = 3.0
"""Some cameras tell their position only on arrival, and some say MOVING for ever."""
SMALL_MOVE_S = 0.5
"""A camera that still turns this long into the smallest move is running on."""

# Reckoning drifts, so its travel is wide enough to leave the limits to the camera's end stops.
RELATIVE_AXIS = Axis(low=-1000, high=1000, probe=0.02, max_step=1, resolution=0)
PULSED_AXIS = Axis(low=-1000, high=1000, probe=0.1, max_step=5, resolution=0)


class RunsOn(OculoError):
    """The camera went far past its step, and has been halted."""


def _due_s(size: float) -> float:
    """When a relative move of this size that begins now should be over."""
    return time.monotonic() + SMALL_MOVE_S + 10 * size


class OnvifMoves:
    def __init__(self, driver: Driver[Any], camera: OnvifSession, pulses: Pulses, offer: Offer) -> None:
        self._driver, self._camera, self._pulses, self._offer = driver, camera, pulses, offer

    def absolute(self, position: Pose, wait: Wait) -> None:
        """To a position within the camera's own range."""
        before = self._camera.latest_position
        self._camera.call("AbsoluteMove", wait, Position=vector(position, self._offer.space.uri))
        self._await(position, wait, before)

    def relative(self, step: Pose, wait: Wait, before: Pose | None) -> None:
        size = distance(step, (0, 0))
        on_trial = self._driver.notes.get("relative") != "works" and size <= 2 * RELATIVE_AXIS.probe
        if on_trial and self._offer.answer_s > SMALL_MOVE_S / 2:  # Too slow to be watched.
            self._pulses.run("RelativeMove", SMALL_MOVE_S, wait, Translation=vector(step))
        else:
            self._camera.call("RelativeMove", wait, Translation=vector(step))
        if before:
            self._await(None, wait, before, self._watch_for_running_on(before, size))
            return
        due_s = _due_s(size)
        while self._camera.status().moving and time.monotonic() < due_s:
            wait(self._driver.poll_s)
        if time.monotonic() >= due_s:
            self._driver.halt()

    def has_left(self, before: Pose | None) -> bool:
        after = self._camera.status().position
        return bool(before and after and distance(before, after) > self._offer.space.tolerance)

    def nudge(self, way: int, wait: Wait, by_pulse: bool = True) -> bool:
        """Pans a little, with no use of the position. Says whether that changed."""
        before, step = self._camera.status().position, (way * RELATIVE_AXIS.probe, 0.0)
        by_pulse &= self._pulses.possible and (self._offer.continuous or not self._offer.relative)
        with suppress(RunsOn):
            if by_pulse:
                try:
                    self._pulses.pulse(0, way * PULSED_AXIS.probe, wait)
                    self._await(None, wait, before, self._watch_for_running_on(before, RELATIVE_AXIS.probe))
                except Refused:
                    if not self._offer.relative:
                        raise
                    by_pulse = False
            if not by_pulse:
                self.relative(step, wait, before)
        return self.has_left(before)

    def _watch_for_running_on(self, before: Pose | None, size: float) -> Callable[[Pose], None]:
        """For a move of this `size`, where the whole range is 2. Some cameras turn until they are stopped."""
        space, due_s, last = self._offer.space, math.inf, before

        def watch(position: Pose) -> None:
            nonlocal due_s, last
            turning, last = last is not None and distance(position, last) > space.tolerance, position
            if turning:
                due_s = min(due_s, _due_s(size))
            if before and space.holds(before) and space.holds(position):
                too_far = space.share(before, position) > 4 * size + 0.01
            else:
                too_far = turning and time.monotonic() > due_s
            if too_far:
                self._driver.halt()
                raise RunsOn(
                    f"The camera at {self._driver.url} runs on past a relative move. Try mode=pulses."
                )

        return watch

    def _await(
        self, goal: Pose | None, wait: Wait, start: Pose | None, watch: Callable[[Pose], None] | None = None
    ) -> None:
        trust_until_s = time.monotonic() + TRUST_MOVING_S

        def position() -> Pose | None:
            status = self._camera.status()
            if watch and status.position:
                watch(status.position)
            underway = status.moving and status.position == start and time.monotonic() < trust_until_s
            return None if underway else status.position or (0, 0)

        self._driver.await_rest(goal, wait, self._offer.space.tolerance, position, start)
