"""A head's order to follow, and the thread that carries it out."""

import logging
import math
import threading
import time
from dataclasses import replace

from oculo.errors import Code, OculoError
from oculo.messages.learner import Pixel
from oculo_learner.active_map import ActiveMap
from oculo_learner.follow_loop import FollowLoop
from oculo_learner.remote_head import Mandate, RemoteHead
from oculo_learner.store import FollowOrder, HeadStore
from oculo_learner.telemetry import Telemetry

LAPSE_S = 300.0
"""An order ends after this long without its head, unless it is for always."""
RENEW_S = 10.0
RETRY_S = 0.5

log = logging.getLogger(__name__)


class FollowTask:
    """It outlasts a missing camera, motor or broker for a while, but not a stop. Any thread may use it."""

    def __init__(
        self, head: RemoteHead, active_map: ActiveMap, store: HeadStore, telemetry: Telemetry
    ) -> None:
        self._head, self._active_map, self._store, self._telemetry = head, active_map, store, telemetry
        self._lock = threading.Lock()
        self._order: FollowOrder | None = None
        """Also while it is set aside."""
        self._mandate = Mandate(threading.Event())
        self._renewed_s = 0.0
        self._loop: FollowLoop | None = None
        self._thread: threading.Thread | None = None

    @property
    def order(self) -> FollowOrder | None:
        """The one that is being carried out."""
        return None if self._mandate.cancelled.is_set() else self._order

    @property
    def loop(self) -> FollowLoop | None:
        """That of `order`."""
        return self._loop if self.order else None

    def start(
        self, order: FollowOrder, left_s: float = LAPSE_S, announce: bool = False, at: Pixel | None = None
    ) -> None:
        """Only while nothing else has the head."""
        with self._lock:
            lapse_s, seen_s = math.inf if order.always else LAPSE_S, time.time() + left_s - LAPSE_S
            self._mandate = Mandate(threading.Event(), order.device, order.stops, lapse_s, seen_s)
            self._order = order
            self._launch(order, announce, at)

    def set_aside(self) -> None:
        """Frees the head. The order is left out of the store, until `take_up`."""
        with self._lock:
            self._interrupt()
        self.wait()

    def take_up(self) -> None:
        """Goes on with the order that was set aside, unless it has been withdrawn since."""
        with self._lock:
            if self._order:
                self._mandate = replace(self._mandate, cancelled=threading.Event())
                self._launch(self._order, announce=False)

    def withdraw(self) -> None:
        """Never blocks. A move that has been sent runs on: `wait` for that."""
        with self._lock:
            self._interrupt()
            self._order = None

    def wait(self) -> None:
        """Until the thread of an order that has ended is over."""
        with self._lock:
            ending = self._thread if self._mandate.cancelled.is_set() else None
        if ending:
            ending.join()

    def renew(self) -> None:
        """Keeps the stored order from lapsing while the head is there. Call it often."""
        with self._lock:
            if (
                (order := self.order)
                and not order.always
                and self._mandate.seen_s > self._renewed_s + RENEW_S
            ):
                self._keep(order)

    def _interrupt(self) -> None:
        if self.order:
            self._store.keep_order(None)
        self._mandate.cancelled.set()

    def _keep(self, order: FollowOrder) -> None:
        self._renewed_s = self._mandate.seen_s
        bound = FollowOrder(**order.model_dump(exclude={"format", "device"}), device=self._mandate.device)
        self._store.keep_order(bound, self._renewed_s + self._mandate.lapse_s)

    def _launch(self, order: FollowOrder, announce: bool, at: Pixel | None = None) -> None:
        self._head.mandate = self._mandate
        self._loop = FollowLoop(self._head, self._active_map, self._telemetry, order, at)
        self._keep(order)
        arguments = self._loop, order, self._mandate.cancelled, announce
        self._thread = threading.Thread(target=self._run, args=arguments, name="follow", daemon=True)
        self._thread.start()

    def _run(self, loop: FollowLoop, order: FollowOrder, ending: threading.Event, announce: bool) -> None:
        name, fault = self._head.name, ""
        while not ending.is_set():
            try:
                if announce:
                    self._head.state()
                    announce = False
                    log.info(
                        "Head '%s' resumes following %s. `oculo follow off` ends that", name, order.detector
                    )
                loop.tick()
                fault = ""
            except OculoError as error:
                loop.halt()
                if error.code in (Code.STOPPED, Code.BLANK_MAP, Code.BAD_MAP):
                    log.warning("Head '%s' no longer follows. %s", name, error)
                    self.withdraw()
                elif error.code != Code.CANCELLED and str(error) != fault:
                    log.warning("Head '%s' is waiting to follow. %s", name, error)
                fault = str(error)
                ending.wait(RETRY_S)
            except Exception:
                self.withdraw()
                raise
        loop.halt()
