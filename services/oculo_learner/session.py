"""One head's commands. A head does one thing at a time: looking, learning or following."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import redis

from oculo.bus import Bus
from oculo.errors import OculoError
from oculo.messages.learner import Follow, Learn, Learned, LearnerName, LearnerState, Look, Looked
from oculo_learner import exploring, looking
from oculo_learner.memory import FollowOrder, Memory
from oculo_learner.mind import Mind
from oculo_learner.pursuit import Pursuit
from oculo_learner.remote_head import RemoteHead
from oculo_learner.reporting import Reporter

Activity = Literal["idle", "looking", "learning"]


class Session:
    def __init__(self, bus: Bus, client: redis.Redis, name: str, learner: LearnerName) -> None:
        """Raises while Redis is away: a map that can't be loaded must not be taken for a blank one."""
        self._learner = learner
        self._head = RemoteHead(bus, name)
        self.memory = Memory(client, name, learner)
        text, order = self.memory.load()
        self._reporter = Reporter(bus, name, self.memory)
        self.mind = Mind(self._head, self.memory, self._reporter, learner, text)
        self._turn = threading.Lock()
        self._activity: Activity = "idle"
        self._cancelled = threading.Event()
        """The latest command's own, so that a late cancel can't reach whatever comes next."""
        self._pursuit: Pursuit | None = None
        if order:
            self._pursue(order)

    def state(self) -> LearnerState:
        order, pursuit = self._order, self._pursuit
        return LearnerState(
            learner=self._learner,
            activity="following" if order else self._activity,
            following=order.detector if order else None,
            target=pursuit.target if pursuit else None,
            fields=self.mind.field_count,
            moves=self.mind.stored.moves,
            expected_miss_px=self.mind.expected_miss_px,
            saved=self.memory.saved,
            recent_saccades=list(self._reporter.recent_saccades),
        )

    def look(self, command: Look) -> Looked:
        with self._doing("looking"):
            return self.mind.using_eye(lambda eye: looking.look(eye, command))

    def learn(self, command: Learn) -> Learned:
        with self._doing("learning"):
            return self.mind.using_eye(lambda eye: exploring.explore(eye, command.moves, command.target))

    def follow(self, command: Follow) -> None:
        if command.detector is None:
            self._follow_nothing()
            return
        with self._doing("idle"):
            self.mind.require_readable()
            state = self._head.state()
            self._head.frame(command.detector, None)  # Refuses a mistyped detector.
            home = (state.home or state.pose) if command.lost == "home" else None
            self._pursue(
                FollowOrder(detector=command.detector, home=home, units=state.units, stops=state.stops)
            )

    def replace_map(self, text: str | None) -> None:
        with self._doing("idle"):
            self.mind.replace(text)

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        """Leaves the order to follow standing, for the next start."""
        self._head.cancelled.set()
        self.memory.save()

    @property
    def _order(self) -> FollowOrder | None:
        pursuit = self._pursuit
        return pursuit.order if pursuit else None

    def _pursue(self, order: FollowOrder) -> None:
        self._pursuit = Pursuit(self._head, self.mind, self.memory, order)

    def _follow_nothing(self) -> None:
        if self._order:
            with self._doing("idle"):
                pass
        self.memory.save()
        if self.memory.holds_withdrawn_order:
            raise OculoError(
                "The head no longer follows, but Redis does not answer, so a restart before it is back "
                "would start it again. `oculo stop` holds regardless.",
                "no_store",
            )

    @contextmanager
    def _doing(self, activity: Activity) -> Iterator[None]:
        """Takes the head, which ends following unless the command is refused before it has moved.

        It never queues: a point would be stale by its turn.
        """
        if not self._turn.acquire(blocking=False):
            doing = "with another command" if self._activity == "idle" else self._activity
            raise OculoError(f"The head is busy {doing}. Try again, or use `oculo stop`.", "busy")
        self._activity, self._cancelled = activity, threading.Event()
        order = self._order
        if self._pursuit:
            self._pursuit.end()
            self._pursuit = None
        self._head.cancelled, moves = self._cancelled, self._head.moves
        try:
            yield
        except OculoError:
            if order and moves == self._head.moves and not self._cancelled.is_set():
                self._pursue(order)
            raise
        finally:
            self.mind.note_target()
            self._activity = "idle"
            self._turn.release()
            self.memory.save(wait_s=0.2)
