"""One head's commands. A head does one thing at a time: looking, learning or following."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeVar

import redis

from oculo.bus import Bus
from oculo.errors import OculoError
from oculo.messages.learner import Follow, Learn, Learned, LearnerName, LearnerState, Look, Looked
from oculo_learner import exploring, looking
from oculo_learner.eye import Eye
from oculo_learner.following import Follower
from oculo_learner.memory import FollowOrder, Memory
from oculo_learner.mind import Mind
from oculo_learner.remote_head import RemoteHead
from oculo_learner.reporting import Reporter

RETRY_S = 0.5

T = TypeVar("T")
Activity = Literal["idle", "looking", "learning", "following"]

log = logging.getLogger(__name__)


class Session:
    def __init__(self, bus: Bus, client: redis.Redis, name: str, learner: LearnerName) -> None:
        """Raises while Redis is away: a map that can't be loaded must not be taken for a blank one."""
        self._name, self._learner = name, learner
        self._head = RemoteHead(bus, name)
        self.memory = Memory(client, name, learner)
        text, self._order = self.memory.load()
        self._reporter = Reporter(bus, name, self.memory)
        self.mind = Mind(self._head, self.memory, self._reporter, learner, text)
        self._turn = threading.Lock()
        self._activity: Activity = "idle"
        self._follower: Follower | None = None
        self._thread: threading.Thread | None = None
        if self._order:
            self._start_following(self._order)

    def state(self) -> LearnerState:
        order, follower = self._order, self._follower
        return LearnerState(
            learner=self._learner,
            activity="following" if order else self._activity,
            following=order.detector if order else None,
            target=follower.target if order and follower else None,
            fields=self.mind.field_count,
            moves=self.mind.stored.moves,
            expected_miss_px=self.mind.expected_miss_px,
            saved=self.memory.saved,
            recent_saccades=list(self._reporter.recent_saccades),
        )

    def look(self, command: Look) -> Looked:
        with self._doing("looking"):
            return self._with_eye(lambda eye: looking.look(eye, command))

    def learn(self, command: Learn) -> Learned:
        with self._doing("learning"):
            return self._with_eye(lambda eye: exploring.explore(eye, command.moves, command.target))

    def follow(self, command: Follow) -> None:
        if command.detector is None:
            if self._order:
                with self._doing("idle"):
                    pass
            return
        # A mistyped detector is refused here, before it can end what the head is doing.
        state = self._head.state()
        self._head.frame(command.detector, None)
        with self._doing("idle"):
            self.mind.eye  # noqa: B018
            home = (state.home or state.pose) if command.lost == "home" else None
            self._start_following(FollowOrder(detector=command.detector, home=home, stops=state.stops))

    def replace_map(self, text: str | None) -> None:
        with self._doing("idle"):
            self.mind.replace(text)

    def cancel(self) -> None:
        if self._activity != "idle":
            self._head.cancelled.set()

    def close(self) -> None:
        """Leaves the order to follow standing, for the next start."""
        self._head.cancelled.set()
        self.memory.save()

    @contextmanager
    def _doing(self, activity: Activity) -> Iterator[None]:
        """Takes the head, which ends following unless the command is refused.

        It never queues: a point would be stale by its turn.
        """
        if not self._turn.acquire(blocking=False):
            raise OculoError(f"The head is busy {self._activity}. Try again, or use `oculo stop`.", "busy")
        order, moves = self._order, None
        try:
            if self._thread:
                self._head.cancelled.set()
                self._thread.join()
                self._thread = None
                self._set_order(None)
            self._head.cancelled.clear()
            self._activity, moves = activity, self.mind.stored.moves
            yield
        except OculoError:
            if order and moves == self.mind.stored.moves and not self._head.cancelled.is_set():
                self._start_following(order)
            raise
        finally:
            self.mind.note_target()
            self._activity = "idle"
            self._turn.release()
            self.memory.save(wait_s=0.2)

    def _with_eye(self, action: Callable[[Eye], T]) -> T:
        """Starts again if the driver finds that its camera obeys only another kind of command."""
        while True:
            self.mind.expect_units(self._head.state().units)
            try:
                return action(self.mind.eye)
            except OculoError as error:
                if error.code != "new_units":
                    raise
                self.mind.replace(None)

    def _set_order(self, order: FollowOrder | None) -> None:
        self._order = order
        self.memory.keep_order(order)

    def _start_following(self, order: FollowOrder) -> None:
        self._set_order(order)
        self._thread = threading.Thread(target=self._keep_following, args=[order], name="follow", daemon=True)
        self._thread.start()

    def _keep_following(self, order: FollowOrder) -> None:
        """Outlasts a missing camera, motor or broker, but not a stop."""
        self._follower, fault = None, ""
        while not self._head.cancelled.is_set():
            try:
                state = self._head.state()
                if state.stops != order.stops:
                    raise OculoError("The head was stopped.", "stopped")
                self.mind.expect_units(state.units)
                if self.mind.eye.map.blank:
                    self._with_eye(exploring.make_ready)
                    self._follower = None
                self._follower = self._follower or Follower(self.mind.eye, order.detector, order.home)
                self._follower.tick()
            except OculoError as error:
                if error.code in ("stopped", "blank_map", "bad_map"):
                    log.warning("Head '%s' no longer follows. %s", self._name, error)
                    self._set_order(None)
                    return
                if error.code != "cancelled" and str(error) != fault:
                    log.warning("Head '%s' is waiting to follow. %s", self._name, fault := str(error))
                self._follower = None
                self._head.cancelled.wait(RETRY_S)
            except Exception:
                self._set_order(None)
                raise
