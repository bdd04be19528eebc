"""The heads that the broker has assigned to this learner, each with its session."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from time import process_time

import redis

from oculo import store
from oculo.bus.shared_service import SharedService
from oculo.errors import Code, OculoError
from oculo.messages.broker import MAX_HEADS, LearnerShare, ListServices
from oculo.messages.learner import LearnerName
from oculo_learner.session import HeadSession
from oculo_learner.store import has_map

SUBJECT_GONE_S = 30.0
"""A head that follows is handed over only after this long with nothing in view, since who it was is lost."""
FULL_LOAD, LOAD_WINDOW_S = 0.85, 10.0
"""A learner is overloaded while it has used over this share of a core, for this long."""

log = logging.getLogger(__name__)


class Sessions:
    def __init__(self, service: SharedService, client: redis.Redis, learner: LearnerName) -> None:
        self._service, self._redis, self._learner = service, client, learner
        self._sessions: dict[str, HeadSession] = {}
        self._active: dict[str, tuple[float, int]] = {}
        """When each head was last seen at work, and its count of moves then."""
        self._opening = threading.Lock()
        self._reaches_store = True
        self._load = _Load()
        service.share = lambda: LearnerShare(
            kind=learner,
            heads=list(self._sessions),
            ready=self._reaches_store,
            overloaded=self._load.overloaded,
        )

    def __getitem__(self, head: str) -> HeadSession:
        """A mistyped name must not become a head, with metrics of its own."""
        if not (head in self._sessions or self._has_motor(head) or has_map(self._redis, head, self._learner)):
            raise OculoError(
                f"There is no head '{head}': it has no motor service, and no map.", Code.UNAVAILABLE
            )
        return self.open(head)

    def get(self, head: str) -> HeadSession | None:
        """The head's session if it is open. It never blocks."""
        return self._sessions.get(head)

    def open(self, head: str) -> HeadSession:
        """In a new term, a session goes on only if no other learner has had its head meanwhile."""
        term, session = self._service.term_of(head), self._sessions.get(head)
        if session and session.head.term == term and not session.store.displaced:
            return session
        with self._opening:
            term = self._service.term_of(head)
            if session := self._sessions.get(head):
                try:
                    if session.head.term != term or session.store.displaced:
                        session.store.renew_claim()
                    session.head.term = term
                    return session
                except OculoError:
                    if not session.store.displaced:
                        raise
                self._close(self._sessions.pop(head))
            if len(self._sessions) >= MAX_HEADS:
                raise OculoError(f"This learner still has {MAX_HEADS} heads open. Try again.", Code.BUSY)
            session = HeadSession(self._service, self._redis, head, self._learner, term)
            self._sessions[head] = session
            return session

    def tend(self) -> None:
        """Saves; loads each new head's map, so that it can go on without Redis; and lets go of heads."""
        self._load.measure()
        for session in list(self._sessions.values()):
            session.following.renew()
            self._note_activity(session)
        self._save()
        with self._opening:
            for head, session in self._sessions.copy().items():
                lost = (assigned := self._service.assigned) and head not in assigned.terms
                if lost and (session.store.saved or session.store.displaced):
                    self._close(self._sessions.pop(head))
        for head in assigned.terms if (assigned := self._service.assigned) else ():
            with suppress(OculoError):
                self[head]
        for head, _ in sorted(self._active.copy().items(), key=lambda each: each[1]):
            if (assigned := self._service.assigned) and assigned.surplus:
                self._hand_over(head)

    def close(self) -> None:
        for session in list(self._sessions.values()):
            session.close()

    def _save(self) -> None:
        """A Redis that has gone silent is waited for once, and not once for each head."""
        sessions = list(self._sessions.values())
        try:
            with store.reachable():
                self._reaches_store = bool(self._redis.ping())
        except OculoError as error:
            self._reaches_store = False
            for session in sessions:
                session.store.note_fault(error)
            raise
        for session in sessions:
            session.store.save()

    def _note_activity(self, session: HeadSession) -> float:
        """Gives how long it has been quiet."""
        state, moves, now_s = session.state(), session.head.moves, time.monotonic()
        since_s, moves_then = self._active.get(session.head.name, (now_s, moves))
        waits = state.style and not (state.target or state.paused)
        if moves != moves_then or (state.following and not waits):
            since_s = now_s
        self._active[session.head.name] = since_s, moves
        return now_s - since_s

    def _hand_over(self, head: str) -> None:
        with self._opening:
            # Out of reach first, so that no command begins on it once it has been found at rest.
            if session := self._sessions.pop(head, None):
                if self._rests(session) and self._service.release(head, session.head.term):
                    self._close(session)
                else:
                    self._sessions[head] = session

    def _rests(self, session: HeadSession) -> bool:
        if self._service.is_answering(session.head.name):
            return False
        activity = session.state().activity
        waits = activity == "following" and self._note_activity(session) > SUBJECT_GONE_S
        return (activity == "idle" or waits) and session.store.saved

    def _close(self, session: HeadSession) -> None:
        log.info("Head '%s' has passed to another learner", session.head.name)
        self._active.pop(session.head.name, None)
        session.close()

    def _has_motor(self, head: str) -> bool:
        services = self._service.call(ListServices()).services
        return any((info.service, info.head) == ("motor", head) for info in services)


class _Load:
    """Python's threads take turns, so a learner can use little more than one core."""

    def __init__(self) -> None:
        self._used: deque[tuple[float, float]] = deque()
        self.overloaded = False

    def measure(self) -> None:
        now_s, used_s = time.monotonic(), process_time()
        self._used.append((now_s, used_s))
        while now_s - self._used[0][0] >= LOAD_WINDOW_S:
            then_s, had_used_s = self._used.popleft()
            share = (used_s - had_used_s) / (now_s - then_s)
            if share > FULL_LOAD and not self.overloaded:
                log.warning("This learner's core is %.0f%% full, so heads wait. Start another", 100 * share)
            self.overloaded = share > FULL_LOAD
