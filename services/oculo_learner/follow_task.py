"""An order to follow, carried out on a thread of its own."""

import logging
import threading

from oculo.errors import Code, OculoError
from oculo_learner.active_map import ActiveMap
from oculo_learner.control import explore
from oculo_learner.control.follow import Follower
from oculo_learner.remote_head import RemoteHead
from oculo_learner.store import FollowOrder, HeadStore

RETRY_S = 0.5

log = logging.getLogger(__name__)


class FollowTask:
    """Has the head until `end`. It outlasts a missing camera, motor or broker, but not a stop."""

    def __init__(self, head: RemoteHead, active_map: ActiveMap, store: HeadStore, order: FollowOrder) -> None:
        self._head, self._active_map, self._store = head, active_map, store
        self.order: FollowOrder | None = order
        """None once it is over."""
        self._follower: Follower | None = None
        self._ending = head.cancelled = threading.Event()
        store.keep_order(order)
        self._thread = threading.Thread(target=self._run, args=[order], name="follow", daemon=True)
        self._thread.start()

    @property
    def target(self) -> tuple[float, float] | None:
        follower = self._follower
        return follower.target if follower and self.order else None

    def end(self) -> None:
        """Waits for the move in progress, and withdraws the order."""
        self._ending.set()
        self._thread.join()
        self._withdraw()

    def _withdraw(self) -> None:
        self.order = None
        self._store.keep_order(None)

    def _run(self, order: FollowOrder) -> None:
        fault = ""
        while not self._ending.is_set():
            try:
                self._tick(order)
                fault = ""
            except OculoError as error:
                if error.code in (Code.STOPPED, Code.BLANK_MAP, Code.BAD_MAP):
                    log.warning("Head '%s' no longer follows. %s", self._head.name, error)
                    self._withdraw()
                    return
                if error.code != Code.CANCELLED and str(error) != fault:
                    log.warning("Head '%s' is waiting to follow. %s", self._head.name, error)
                self._follower, fault = None, str(error)
                self._ending.wait(RETRY_S)
            except Exception:
                self._withdraw()
                raise

    def _tick(self, order: FollowOrder) -> None:
        state = self._head.state()
        if state.stops != order.stops:
            raise OculoError("The head was stopped.", Code.STOPPED)
        self._active_map.expect_units(state.units)
        if self._active_map.controller.map.blank:
            self._active_map.with_controller(explore.make_ready)
            self._follower = None
            return
        if self._follower is None:
            # In another motor's units, the same numbers would be another place.
            home = order.home if order.units == state.units else order.home and state.home
            self._follower = Follower(self._active_map.controller, order.detector, home)
        self._follower.tick()
