"""Carries out one order to follow: learns what that needs, chooses a style, and reports how it goes."""

import logging
import time
from contextlib import suppress

import numpy as np

from oculo.errors import OculoError
from oculo.messages.learner import FollowStyle, Pixel
from oculo_learner.active_map import ActiveMap
from oculo_learner.control import explore
from oculo_learner.control.follow import Follower, FollowPlan
from oculo_learner.control.pursuit.pursuer import Pursuer
from oculo_learner.control.pursuit.survey import learn_dynamics
from oculo_learner.control.takeover import Takeover
from oculo_learner.remote_head import RemoteHead
from oculo_learner.store import FollowOrder
from oculo_learner.telemetry import Telemetry

SAVE_S = 60.0

log = logging.getLogger(__name__)


class FollowLoop:
    """One thread calls the methods. Any may read the properties."""

    def __init__(
        self,
        head: RemoteHead,
        active_map: ActiveMap,
        telemetry: Telemetry,
        order: FollowOrder,
        at: Pixel | None,
    ) -> None:
        self._head, self._active_map, self._telemetry, self._order, self._at = (
            head,
            active_map,
            telemetry,
            order,
            at,
        )
        self._follower: Follower | Pursuer | None = None
        self._takeover = Takeover()
        self._surveyed = False
        self._saved_s = time.monotonic()

    @property
    def target(self) -> Pixel | None:
        follower = self._follower
        return follower.target if follower else None

    @property
    def style(self) -> FollowStyle | None:
        """None while it is still learning, or waiting for the head."""
        follower = self._follower
        return follower.STYLE if follower else None

    @property
    def paused(self) -> bool:
        return self._takeover.paused

    def tick(self) -> None:
        if not (self._follower and self._active_map.controller.map.usable):
            self.halt()
            self._follower = self._begin()
        follower, paused, began_s = self._follower, self.paused, time.monotonic()
        follower.tick()
        if follower.target:
            self._at = None
        if self.paused != paused:
            news = (
                "Somebody else moved head '%s', so following waits"
                if self.paused
                else "Head '%s' follows again"
            )
            log.info(news, self._head.name)
        state = "lost" if not follower.target else "moving" if follower.moving else "holding"
        self._telemetry.followed(
            "paused" if self.paused else state, time.monotonic() - began_s, follower.error
        )
        if began_s > self._saved_s + SAVE_S:
            self._save()

    def halt(self) -> None:
        """After this, the next tick starts afresh."""
        follower, self._follower = self._follower, None
        if follower:
            with suppress(OculoError):
                follower.halt()
            self._save()

    def _begin(self) -> Follower | Pursuer:
        order, state = self._order, self._head.state()
        self._active_map.expect(state)
        calibration, zooms = self._active_map.controller.map.calibration, order.shot != "keep"
        lacks_zoom = zooms and not self._surveyed and not (calibration and calibration.magnification(1))
        if lacks_zoom or not self._active_map.controller.map.usable:
            self._active_map.with_controller(lambda controller: explore.make_ready(controller, zooms))
        controller, state = self._active_map.controller, self._head.state()
        # In another motor's units, the same numbers would be another place.
        same_units = order.units == state.units
        home = order.home if same_units else order.home and state.home
        within = np.array(order.within) if order.within and same_units else None
        plan = FollowPlan(order.detector, home, self._at, order.shot, within)

        smooth = order.style != "saccades" and state.speeds and controller.map.calibration
        if smooth and not self._head.detect(order.detector, None, 0).needs_rest:
            if not self._surveyed and not (
                controller.dynamics and (controller.dynamics.speeds[2] or not zooms)
            ):
                _, note = learn_dynamics(controller, self._head)
                if note:
                    log.warning("%s", note)
            self._surveyed = True
            self._save()
            if controller.dynamics:
                return Pursuer(controller, self._head, plan, self._takeover)
        return Follower(controller, plan, self._takeover)

    def _save(self) -> None:
        self._saved_s = time.monotonic()
        self._active_map.keep_dynamics()
        if dynamics := self._active_map.controller.dynamics:
            self._telemetry.dynamics_changed(dynamics)
