"""The learner service. One process serves every head."""

import contextlib
import threading

import cv2

from oculo import store
from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages import learner as messages
from oculo.messages.broker import ListServices
from oculo.settings import Settings
from oculo_learner.session import HeadSession
from oculo_learner.store import has_map

MAX_HEADS = 256


class _Sessions:
    def __init__(self, service: Service, settings: Settings) -> None:
        self._service, self._learner = service, settings.learner
        self._redis = store.connect(settings)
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

    def open(self, head: str) -> HeadSession:
        if head not in self._sessions:
            with self._opening:
                if head not in self._sessions:
                    if len(self._sessions) >= MAX_HEADS:
                        raise OculoError(f"One learner serves at most {MAX_HEADS} heads.", Code.BUSY)
                    self._sessions[head] = HeadSession(self._service, self._redis, head, self._learner)
        return self._sessions[head]

    def tend(self) -> None:
        """Saves; and loads the map of each head that appears, so that it can go on without Redis."""
        for session in list(self._sessions.values()):
            session.store.save()
        for head in self._motors():
            with contextlib.suppress(OculoError):
                self.open(head)

    def _motors(self) -> list[str]:
        services = self._service.call(ListServices()).services
        return [info.head for info in services if info.service == "motor" and info.head]

    def close(self) -> None:
        for session in list(self._sessions.values()):
            session.close()


def serve(settings: Settings) -> None:
    cv2.setNumThreads(1)
    service = Service("learner", settings, every_head=True)
    heads = _Sessions(service, settings)
    service.handle(messages.Look, lambda command, head: heads[head].look(command))
    service.handle(messages.Learn, lambda command, head: heads[head].learn(command))
    service.handle(messages.Follow, lambda command, head: heads[head].follow(command))
    service.handle(messages.Cancel, lambda _, head: heads[head].cancel())
    service.handle(messages.GetLearnerState, lambda _, head: heads[head].state())
    service.handle(messages.GetFields, lambda _, head: heads[head].active_map.fields())
    service.handle(messages.Predict, lambda command, head: heads[head].active_map.predict(command))
    service.handle(messages.ExportMap, lambda command, head: heads[head].active_map.export(command.earlier))
    service.handle(messages.ImportMap, lambda command, head: heads.open(head).replace_map(command.text))
    service.handle(messages.ResetMap, lambda _, head: heads[head].replace_map(None))
    try:
        service.run(heads.tend, period_s=0.5)
    finally:
        heads.close()
