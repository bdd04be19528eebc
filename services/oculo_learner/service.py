"""The learner service: hands each command to its head's session."""

import contextlib
import threading
import time
from collections.abc import Callable

import cv2

from oculo import store
from oculo.bus.service import C, Invocation, Service, Work
from oculo.bus.shared_service import SharedService
from oculo.messages import learner as messages
from oculo.messages.base import Message
from oculo.messages.motor import StopHeard
from oculo.settings import Settings
from oculo_learner.session import HeadSession
from oculo_learner.sessions import Sessions


def answer_commands(service: Service, sessions: Sessions) -> None:
    def cancellable(
        method: Callable[[HeadSession, C, threading.Event], Message | None],
    ) -> Callable[[C, Invocation], Work]:
        return lambda command, call: lambda: method(sessions[call.header.head], command, call.cancelled)

    def end_following(head: str) -> None:
        if session := sessions.get(head):
            session.following.withdraw()

    def begin_follow(command: messages.Follow, call: Invocation) -> Work:
        if command.detector is None:
            end_following(call.header.head)
        return cancellable(HeadSession.follow)(command, call)

    def begin_jog(command: messages.Jog, call: Invocation) -> Work:
        heard_s = time.monotonic()
        return lambda: sessions[call.header.head].jogging.renew(command, heard_s)

    def begin_cancel(_: messages.Cancel, call: Invocation) -> Work:
        service.cancel(call.header.head)
        if session := sessions.get(call.header.head):
            session.jogging.cancel()

        def refuse_a_mistyped_head() -> None:
            sessions[call.header.head]

        return refuse_a_mistyped_head

    service.subscribe(StopHeard, lambda _, head: end_following(head))
    service.accept(messages.Look, cancellable(HeadSession.look))
    service.accept(messages.Learn, cancellable(HeadSession.learn))
    service.accept(messages.Magnify, cancellable(HeadSession.magnify))
    service.accept(messages.ZoomTo, cancellable(HeadSession.zoom_to))
    service.accept(messages.Shift, cancellable(HeadSession.shift))
    service.accept(messages.Jog, begin_jog)
    service.accept(messages.Turn, cancellable(HeadSession.turn))
    service.accept(messages.GoToPreset, cancellable(HeadSession.go_to_preset))
    service.handle(messages.SavePreset, lambda command, head: sessions[head].save_preset(command.name))
    service.handle(messages.DeletePreset, lambda command, head: sessions[head].presets.delete(command.name))
    service.handle(messages.ListPresets, lambda _, head: sessions[head].list_presets())
    service.handle(messages.GetPointing, lambda command, head: sessions[head].pointing(command))
    service.handle(
        messages.Sight, lambda command, head: setattr(sessions[head].head, "fed", command.detections)
    )
    service.accept(messages.Follow, begin_follow)
    service.accept(messages.Cancel, begin_cancel)
    service.handle(messages.GetLearnerState, lambda _, head: sessions[head].state())
    service.handle(messages.GetFields, lambda _, head: sessions[head].active_map.fields())
    service.handle(messages.Predict, lambda command, head: sessions[head].active_map.predict(command))
    service.handle(messages.ExportMap, lambda command, head: sessions[head].export_map(command))
    service.handle(messages.ImportMap, lambda command, head: sessions.open(head).replace_map(command.text))
    service.handle(messages.ResetMap, lambda _, head: sessions[head].replace_map(None))


def serve(settings: Settings) -> None:
    cv2.setNumThreads(1)
    service = SharedService("learner", settings)
    with contextlib.closing(Sessions(service, store.connect(settings), settings.learner)) as sessions:
        answer_commands(service, sessions)
        service.run(sessions.tend, period_s=0.5)
