"""The learner service. One process serves every head."""

import contextlib
import threading
from collections.abc import Callable

import cv2
import redis

from oculo import store
from oculo.bus.service import C, Invocation, Service, Work
from oculo.errors import Code, OculoError
from oculo.messages import learner as messages
from oculo.messages.base import Message
from oculo.messages.broker import ListServices
from oculo.messages.motor import StopHeard
from oculo.settings import Settings
from oculo_learner.session import HeadSession
from oculo_learner.store import has_map

MAX_HEADS = 256


class Sessions:
    """Answers the learner's commands, from a session for each head."""

    def __init__(self, service: Service, client: redis.Redis, learner: messages.LearnerName) -> None:
        self._service, self._redis, self._learner = service, client, learner
        self._sessions: dict[str, HeadSession] = {}
        self._opening = threading.Lock()
        service.subscribe(StopHeard, lambda _, head: self._end_following(head))
        service.accept(messages.Look, self._cancellable(HeadSession.look))
        service.accept(messages.Learn, self._cancellable(HeadSession.learn))
        service.accept(messages.Magnify, self._cancellable(HeadSession.magnify))
        service.accept(messages.Turn, self._cancellable(HeadSession.turn))
        service.accept(messages.GoToPreset, self._cancellable(HeadSession.go_to_preset))
        service.handle(messages.SavePreset, lambda command, head: self[head].save_preset(command.name))
        service.handle(messages.DeletePreset, lambda command, head: self[head].presets.delete(command.name))
        service.handle(messages.ListPresets, lambda _, head: self[head].list_presets())
        service.handle(messages.GetPointing, lambda command, head: self[head].pointing(command))
        service.handle(
            messages.Sight, lambda command, head: setattr(self[head].head, "fed", command.detections)
        )
        service.accept(messages.Follow, self._begin_follow)
        service.accept(messages.Cancel, self._begin_cancel)
        service.handle(messages.GetLearnerState, lambda _, head: self[head].state())
        service.handle(messages.GetFields, lambda _, head: self[head].active_map.fields())
        service.handle(messages.Predict, lambda command, head: self[head].active_map.predict(command))
        service.handle(
            messages.ExportMap, lambda command, head: self[head].active_map.export(command.earlier)
        )
        service.handle(messages.ImportMap, lambda command, head: self._open(head).replace_map(command.text))
        service.handle(messages.ResetMap, lambda _, head: self[head].replace_map(None))

    def __getitem__(self, head: str) -> HeadSession:
        """A mistyped name must not become a head, with metrics of its own."""
        if not (
            head in self._sessions or head in self._motors() or has_map(self._redis, head, self._learner)
        ):
            raise OculoError(
                f"There is no head '{head}': it has no motor service, and no map.", Code.UNAVAILABLE
            )
        return self._open(head)

    def tend(self) -> None:
        """Saves; and loads the map of each head that appears, so that it can go on without Redis."""
        for session in list(self._sessions.values()):
            session.following.renew()
            session.store.save()
        for head in {*self._motors(), *self._sessions.copy()}:
            with contextlib.suppress(OculoError):
                self._open(head)

    def close(self) -> None:
        for session in list(self._sessions.values()):
            session.close()

    def _open(self, head: str) -> HeadSession:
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

    def _cancellable(
        self, method: Callable[[HeadSession, C, threading.Event], Message | None]
    ) -> Callable[[C, Invocation], Work]:
        return lambda command, call: lambda: method(self[call.header.head], command, call.cancelled)

    def _begin_follow(self, command: messages.Follow, call: Invocation) -> Work:
        if command.detector is None:
            self._end_following(call.header.head)
        return self._cancellable(HeadSession.follow)(command, call)

    def _begin_cancel(self, _: messages.Cancel, call: Invocation) -> Work:
        self._service.cancel(call.header.head)

        def refuse_a_mistyped_head() -> None:
            self[call.header.head]

        return refuse_a_mistyped_head

    def _end_following(self, head: str) -> None:
        if session := self._sessions.get(head):
            session.following.withdraw()


def serve(settings: Settings) -> None:
    cv2.setNumThreads(1)
    service = Service("learner", settings, every_head=True)
    with contextlib.closing(Sessions(service, store.connect(settings), settings.learner)) as sessions:
        service.run(sessions.tend, period_s=0.5)
