"""An ONVIF camera's zoom: by AbsoluteMove, or else by pulses until its reading is near the goal."""

import logging
import math
import time
from contextlib import suppress
from typing import Any

from oculo.errors import Code
from oculo_motor.driver import Driver, Interrupted, Wait, ZoomRange
from oculo_motor.drivers.onvif_pulses import Pulses
from oculo_motor.drivers.onvif_session import OnvifSession, PtzStatus, Refused, ZoomOffer, zoom_vector
from oculo_motor.zoom import CREEP, FLICKER

TRUST_MOVING_S = 8.0
"""Some cameras tell their zoom only on arrival, and some say MOVING for ever."""
FIRST_PULSE_S, SHORTEST_PULSE_S, LONGEST_PULSE_S = 0.2, 0.02, 3.0
MOST_PULSES = 6
NEAR = 0.01

log = logging.getLogger(__name__)


class OnvifZoom:
    """The driver's note "zoom" says what has been seen to work: "absolute" or "pulses"."""

    def __init__(
        self, driver: Driver[Any], camera: OnvifSession, pulses: Pulses, offer: ZoomOffer, ends: ZoomRange
    ) -> None:
        self._driver, self._camera, self._pulses = driver, camera, pulses
        self._offer, self._ends = offer, ends
        self._underway = self._warned = False
        self._misfit = (
            f"The camera at {driver.url} tells a zoom outside its own range. "
            "Give zoom=WIDEST,LONGEST or zoom=off in its URL."
        )

    def share(self, status: PtzStatus) -> float | None:
        if status.zoom is None:
            return None
        share = self._ends.share(status.zoom)
        if self._driver.options.zoom or -CREEP <= share <= 1 + CREEP:
            return share
        if not self._warned:
            self._warned = True
            log.warning("%s It tells %g", self._misfit, status.zoom)
        return None

    def go(self, goal: float, wait: Wait) -> None:
        notes, offer = self._driver.notes, self._offer
        if (start := self.share(self._camera.status())) is None:
            raise Interrupted(f"The camera at {self._driver.url} does not tell its zoom just now.")
        self._underway = True
        try:
            moved = notes.get("zoom") != "pulses" and self._go_straight(start, goal, wait)
            if not moved and notes.get("zoom") != "absolute" and offer.continuous:
                self._go_by_pulses(start, goal, wait)
        except Refused as refusal:
            raise Interrupted(f"The zoom was refused. {refusal}", Code.FAILED) from None
        self._underway = False

    def halt(self) -> None:
        """Unless the zoom is ours, a camera that won't take this has still confirmed the stop."""
        ours, self._underway = self._underway, False
        with suppress(*(() if ours else (Refused,))):
            self._camera.halt(zoom=True)

    def _go_straight(self, start: float, goal: float, wait: Wait) -> bool:
        """Whether the zoom has moved."""
        notes, offer = self._driver.notes, self._offer
        if offer.continuous and not offer.absolute:
            return False
        position = zoom_vector(self._ends.number(goal), offer.uri)
        try:
            self._camera.call("AbsoluteMove", wait, Position=position)
        except Refused as refusal:
            if notes.get("zoom") == "absolute" or not (refusal.lasting and offer.continuous):
                raise
            return False
        if moved := abs(self._rest(start, goal, wait) - start) > FLICKER:
            notes["zoom"] = "absolute"
        return moved

    def _go_by_pulses(self, zoom: float, goal: float, wait: Wait) -> None:
        """Each pulse is timed by the pace of the one before."""
        seconds = FIRST_PULSE_S
        for _ in range(MOST_PULSES):
            if abs(goal - zoom) <= NEAR or seconds < SHORTEST_PULSE_S:
                return
            self._underway = True
            self._pulses.pulse(Pulses.ZOOM, math.copysign(seconds, goal - zoom), wait)
            before, zoom = zoom, self._rest(zoom, None, wait)
            if (gained := (zoom - before) * math.copysign(1, goal - before)) <= FLICKER:
                return
            self._driver.notes["zoom"] = "pulses"
            seconds = min(self._pulses.ran_s * abs(goal - zoom) / gained, LONGEST_PULSE_S)

    def _rest(self, start: float, goal: float | None, wait: Wait) -> float:
        trust_until_s, zoom = time.monotonic() + TRUST_MOVING_S, start

        def read() -> float | None:
            nonlocal zoom
            status = self._camera.status()
            if status.zoom is None:
                return None
            if (share := self.share(status)) is None:
                raise Interrupted(self._misfit, Code.INVALID)
            zoom = share
            return None if status.zooming and zoom == start and time.monotonic() < trust_until_s else zoom

        self._driver.await_zoom(goal, wait, read, start)
        return zoom
