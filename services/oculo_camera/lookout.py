"""Runs each detector on a thread of its own for as long as it is asked, so that no answer waits for it."""

import logging
import threading
from dataclasses import dataclass, field

from oculo.errors import Code, OculoError
from oculo.messages.camera import Detect, Detections
from oculo_camera.camera import MAX_DETECTORS, Camera, Feed
from oculo_camera.watch import Watch

UNASKED_S = 1.0
FIRST_ANSWER_S = 4.0

log = logging.getLogger(__name__)


@dataclass
class _Shift:
    asked_s: float
    callers: int = 0
    watch: Watch = field(default_factory=Watch)
    fault: OculoError | None = None


class Lookout:
    def __init__(self, camera: Camera, feed: Feed) -> None:
        self._camera, self._feed = camera, feed
        self._news = threading.Condition()
        self._shifts: dict[str | None, _Shift] = {}

    def detect(self, command: Detect) -> Detections:
        with self._news:
            shift = self._shifts.get(command.detector) or self._begin(command.detector)
            shift.callers += 1
            self._news.wait_for(
                lambda: shift.fault or shift.watch.has_other_than(command.after),
                command.wait_s if shift.watch.latest else FIRST_ANSWER_S,
            )
            shift.callers -= 1
            shift.asked_s = self._feed.now_s()
            if shift.fault:
                raise OculoError(str(shift.fault), shift.fault.code)
            if shift.watch.latest is None:
                raise OculoError("The detector has not finished its first frame.", Code.UNFINISHED)
            return shift.watch.answer(command.after, self._feed.now_s())

    def _begin(self, name: str | None) -> _Shift:
        if len(self._shifts) >= MAX_DETECTORS:
            raise OculoError(f"The camera already runs {MAX_DETECTORS} detectors. Try again.", Code.BUSY)
        shift = self._shifts[name] = _Shift(self._feed.now_s())
        threading.Thread(target=self._work, args=(name, shift), name="detector", daemon=True).start()
        return shift

    def _work(self, name: str | None, shift: _Shift) -> None:
        number = None
        while True:
            fault = None
            try:
                exposure = self._feed.newest(number)
                number = exposure.number
                self._camera.show(shift.watch, exposure, name)
            except OculoError as error:
                fault = error
            except Exception as error:
                log.exception("The detector %s failed", name)
                fault = OculoError(f"The detector failed with {type(error).__name__}; see the camera's log.")
            with self._news:
                shift.fault = fault
                if fault or (shift.watch.latest and shift.watch.latest.number == number):
                    self._news.notify_all()
                if fault or (not shift.callers and self._feed.now_s() - shift.asked_s > UNASKED_S):
                    del self._shifts[name]
                    return
