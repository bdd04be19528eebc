"""Moves an ONVIF camera by starting it, and stopping it after a measured time."""

import math
import statistics
import time
from collections import deque
from datetime import timedelta
from typing import Any

from oculo.errors import OculoError
from oculo_motor.driver import Wait
from oculo_motor.drivers.onvif_session import OnvifSession, Refused, answered, vector, zoom_vector

NEGLIGIBLE_S = 0.003
PROMPT_S = 0.15
"""An answer is awaited this long before a Stop is sent beside it."""
LONGEST_SHORTEST_S = 0.5
"""A camera that can't be stopped sooner than this would swing too far at each pulse."""


class Pulses:
    ZOOM = 2
    """The axis after pan and tilt."""

    def __init__(self, camera: OnvifSession, speed: float) -> None:
        self._camera, self._speed = camera, speed
        self._answers_s: deque[float] = deque(maxlen=5)
        self._takes_timeout = True
        self.ran_s = 0.0
        """How long the last pulse ran, even if it was interrupted."""

    @property
    def possible(self) -> bool:
        return self._camera.queue_s <= LONGEST_SHORTEST_S

    def legs(self, start: float, goal: float, limits: tuple[float, float] | None) -> list[float]:
        """Where to pulse to, in turn. A move that is shorter than any pulse is the difference of two."""
        answer_s = statistics.median_low(self._answers_s or [0.0])
        shortest_s = max(min(answer_s, PROMPT_S), self._camera.queue_s)
        if abs(goal - start) < max(shortest_s / 8, NEGLIGIBLE_S):
            return []
        if abs(goal - start) >= 0.8 * shortest_s:
            return [goal]
        detour = math.copysign(shortest_s, goal - start)
        low, high = sorted(limits or (-math.inf, math.inf))
        return [start - detour if low <= start - detour <= high else goal + detour, goal]

    def pulse(self, axis: int, seconds: float, wait: Wait) -> None:
        """Runs one motor, backwards for negative `seconds`. The camera's own time-out ends it if we die."""
        self.ran_s = 0.0
        if not self.possible:
            raise OculoError("The camera answers too slowly to be moved by pulses. Try a wired link.")
        speed = math.copysign(self._speed, seconds)
        velocity = zoom_vector(speed) if axis == self.ZOOM else vector((0, speed) if axis else (speed, 0))
        timeout = timedelta(seconds=math.ceil(abs(seconds) + 0.25))  # Many cameras take no fractions.
        # After a refusal, which may be a passing fault or the time-out's, it is tried twice in each form.
        forms = [timeout] * 2 * self._takes_timeout + [None] * 2
        for attempt, form in enumerate(forms, 1):
            try:
                self.run("ContinuousMove", abs(seconds), wait, Velocity=velocity, Timeout=form)
            except Refused:
                if self.ran_s or attempt == len(forms):
                    raise
            else:
                self._takes_timeout = form is not None
                return

    def run(self, operation: str, seconds: float, wait: Wait, **parameters: Any) -> None:
        """Sends a move, and a Stop so many seconds after it, however late the camera answers."""
        wait(0)
        zoom = "Zoom" in parameters.get("Velocity", ())
        begun_s, self.ran_s = time.monotonic(), 0.0
        answer = self._camera.send(operation, **parameters)
        answer.add_done_callback(lambda _: self._answers_s.append(time.monotonic() - begun_s))
        if answered(answer, PROMPT_S):
            answer.result()
        try:
            wait(max(begun_s + seconds - time.monotonic(), 0))
        finally:
            self.ran_s = time.monotonic() - begun_s
            if not answer.done():
                self._camera.send("Stop", PanTilt=not zoom, Zoom=zoom)
                answer.exception()  # That Stop may have overtaken the move, so another follows its answer.
            if isinstance(answer.exception(), Refused):
                self.ran_s = 0.0
        answer.result()
        self._camera.halt(zoom)
