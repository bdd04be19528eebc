"""Drives an ONVIF camera at a speed, by ContinuousMove."""

import time
from datetime import timedelta
from typing import Any

from oculo_motor.driver import DriveRefused, Wait
from oculo_motor.drivers.onvif_session import OnvifSession, Refused, vector, zoom_vector
from oculo_motor.drivers.strides import pace, zoom_pace

TIMEOUT = timedelta(seconds=2)
REPEAT_S = 0.8
"""A drive is sent again this often, to outlast that time-out or the camera's own."""


class OnvifDrive:
    """Each ContinuousMove replaces the last, so it carries all that is moving."""

    def __init__(self, camera: OnvifSession, top_speed: float) -> None:
        self._camera, self._top_speed = camera, top_speed
        self._timeout: timedelta | None = TIMEOUT
        self._sent_s = 0.0
        self.head, self.zoom = (0, 0), 0
        """The levels to send."""

    def send(self, wait: Wait) -> None:
        velocity: dict[str, Any] = zoom_vector(zoom_pace(self.zoom)) if self.zoom else {}
        if any(self.head):
            velocity |= vector((self._top_speed * pace(self.head[0]), self._top_speed * pace(self.head[1])))
        self._sent_s = time.monotonic()
        for timeout in dict.fromkeys((self._timeout, None)):
            try:
                self._camera.call("ContinuousMove", wait, Velocity=velocity, Timeout=timeout)
            except Refused:
                continue
            self._timeout = timeout
            return
        raise DriveRefused

    def keep_up(self, wait: Wait) -> None:
        if (any(self.head) or self.zoom) and time.monotonic() > self._sent_s + REPEAT_S:
            self.send(wait)
