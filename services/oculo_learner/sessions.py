"""The heads that this learner serves, each with its session."""

import contextlib
import threading

import redis

from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages.broker import ListServices
from oculo.messages.learner import LearnerName
from oculo_learner.session import HeadSession
from oculo_learner.store import has_map

MAX_HEADS = 256


class Sessions:
    def __init__(self, service: Service, client: redis.Redis, learner: LearnerName) -> None:
        self._service, self._redis, self._learner = service, client, learner
        self._sessions: dict[str, HeadSession] = {}
        self._opening = threading.Lock()

    def __getitem__(self, head: str) -> HeadSession:
        """A mistyped name must not become a head, with metrics of its own."""
        if not (
            head in self._sessions or head in self._motors() or has_map(self._redis, head, self._learner)
        ):
            raise OculoError(
                f"There is no head '{head}': it has no motor service, and no map.", Code.UNAVAILABLE
            )
        return self.open(head)

    def get(self, head: str) -> HeadSession | None:
        """The head's session if it is open. It never blocks."""
        return self._sessions.get(head)

    def tend(self) -> None:
        """Saves; and loads the map of each head that appears, so that it can go on without Redis."""
        for session in list(self._sessions.values()):
            session.following.renew()
            session.store.save()
        for head in {*self._motors(), *self._sessions.copy()}:
            with contextlib.suppress(OculoError):
                self.open(head)

    def close(self) -> None:
        for session in list(self._sessions.values()):
            session.close()

    def open(self, head: str) -> HeadSession:
        """In a new term, a session goes on only if no other learner has had its head meanwhile."""
        term, session = self._service.term, self._sessions.get(head)
        if session and session.head.term == term and not session.store.displaced:
            return session
        with self._opening:
            if session := self._sessions.get(head):
                session.store.check_claim()
                if not session.store.displaced:
                    session.head.term = term
                    return session
                self._sessions.pop(head).close()
            if len(self._sessions) >= MAX_HEADS:
                raise OculoError(f"One learner serves at most {MAX_HEADS} heads.", Code.BUSY)
            session = self._sessions[head] = HeadSession(
                self._service, self._redis, head, self._learner, term
            )
            return session

    def _motors(self) -> list[str]:
        services = self._service.call(ListServices()).services
        return [info.head for info in services if info.service == "motor" and info.head]
