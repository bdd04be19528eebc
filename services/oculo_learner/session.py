"""One head's commands. A head does one thing at a time: looking, learning or following."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import redis

from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages.learner import Follow, Learn, Learned, LearnerName, LearnerState, Look, Looked
from oculo_learner.active_map import ActiveMap
from oculo_learner.control import explore, look
from oculo_learner.follow_task import FollowTask
from oculo_learner.remote_head import RemoteHead
from oculo_learner.store import FollowOrder, HeadStore
from oculo_learner.telemetry import Telemetry

Activity = Literal["idle", "looking", "learning"]


class HeadSession:
    def __init__(self, bus: Bus, client: redis.Redis, name: str, learner: LearnerName) -> None:
        """Raises while Redis is away: a map that can't be loaded must not be taken for a blank one."""
        self._learner = learner
        self._head = RemoteHead(bus, name)
        self.store = HeadStore(client, name, learner)
        text, order = self.store.load()
        self._telemetry = Telemetry(bus, name, self.store)
        self.active_map = ActiveMap(self._head, self.store, self._telemetry, learner, text)
        self._lock = threading.Lock()
        self._activity: Activity = "idle"
        self._cancelled = threading.Event()
        """The latest command's own, so that a late cancel can't reach whatever comes next."""
        self._follow_task: FollowTask | None = None
        if order:
            self._start_following(order)

    def state(self) -> LearnerState:
        order, task = self._order, self._follow_task
        return LearnerState(
            learner=self._learner,
            activity="following" if order else self._activity,
            following=order.detector if order else None,
            target=task.target if task else None,
            fields=self.active_map.field_count,
            moves=self.active_map.stored.moves,
            expected_miss_px=self.active_map.expected_miss_px,
            saved=self.store.saved,
            recent_saccades=list(self._telemetry.recent_saccades),
        )

    def look(self, command: Look) -> Looked:
        with self._doing("looking"):
            return self.active_map.with_controller(lambda controller: look.look(controller, command))

    def learn(self, command: Learn) -> Learned:
        with self._doing("learning"):
            return self.active_map.with_controller(
                lambda controller: explore.explore(controller, command.moves, command.target)
            )

    def follow(self, command: Follow) -> None:
        if command.detector is None:
            self._follow_nothing()
            return
        with self._doing("idle"):
            self.active_map.require_readable()
            state = self._head.state()
            self._head.frame(command.detector, None)  # Refuses a mistyped detector.
            home = (state.home or state.pose) if command.lost == "home" else None
            self._start_following(
                FollowOrder(detector=command.detector, home=home, units=state.units, stops=state.stops)
            )

    def replace_map(self, text: str | None) -> None:
        with self._doing("idle"):
            self.active_map.replace(text)

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        """Leaves the order to follow standing, for the next start."""
        self._head.cancelled.set()
        self.store.save()

    @property
    def _order(self) -> FollowOrder | None:
        task = self._follow_task
        return task.order if task else None

    def _start_following(self, order: FollowOrder) -> None:
        self._follow_task = FollowTask(self._head, self.active_map, self.store, order)

    def _follow_nothing(self) -> None:
        if self._order:
            with self._doing("idle"):
                pass
        self.store.save()
        if self.store.holds_withdrawn_order:
            raise OculoError(
                "The head no longer follows, but Redis does not answer, so a restart before it is back "
                "would start it again. `oculo stop` holds regardless.",
                Code.NO_STORE,
            )

    @contextmanager
    def _doing(self, activity: Activity) -> Iterator[None]:
        """Takes the head, which ends following unless the command is refused before it has moved.

        It never queues: a point would be stale by its turn.
        """
        if not self._lock.acquire(blocking=False):
            doing = "with another command" if self._activity == "idle" else self._activity
            raise OculoError(f"The head is busy {doing}. Try again, or use `oculo stop`.", Code.BUSY)
        self._activity, self._cancelled = activity, threading.Event()
        order = self._order
        if self._follow_task:
            self._follow_task.end()
            self._follow_task = None
        self._head.cancelled, moves = self._cancelled, self._head.moves
        try:
            yield
        except OculoError:
            if order and moves == self._head.moves and not self._cancelled.is_set():
                self._start_following(order)
            raise
        finally:
            self.active_map.note_target()
            self._activity = "idle"
            self._lock.release()
            self.store.save(wait_s=0.2)
