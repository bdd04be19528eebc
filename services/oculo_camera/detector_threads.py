"""Runs each detector on a thread of its own for as long as it is asked, so that no answer waits for it."""

import logging
import threading
from dataclasses import dataclass, field

from oculo.errors import Code, OculoError
from oculo.messages.camera import Detect, Detections
from oculo_camera.camera import MAX_DETECTORS, Camera, Feed
from oculo_camera.detection import LatestDetections

UNASKED_S = 1.0
FIRST_ANSWER_S = 4.0

log = logging.getLogger(__name__)


@dataclass
class _Run:
    asked_s: float
    callers: int = 0
    finds: LatestDetections = field(default_factory=LatestDetections)
    fault: OculoError | None = None


class DetectorThreads:
    def __init__(self, camera: Camera, feed: Feed) -> None:
        self._camera, self._feed = camera, feed
        self._news = threading.Condition()
        self._runs: dict[str | None, _Run] = {}

    def detect(self, command: Detect) -> Detections:
        with self._news:
            run = self._runs.get(command.detector) or self._begin(command.detector)
            run.callers += 1
            self._news.wait_for(
                lambda: run.fault or run.finds.has_other_than(command.after),
                command.wait_s if run.finds.latest else FIRST_ANSWER_S,
            )
            run.callers -= 1
            run.asked_s = self._feed.now_s()
            if run.fault:
                raise OculoError(str(run.fault), run.fault.code)
            if run.finds.latest is None:
                raise OculoError("The detector has not finished its first frame.", Code.UNFINISHED)
            return run.finds.answer(command.after, self._feed.now_s())

    def _begin(self, name: str | None) -> _Run:
        if len(self._runs) >= MAX_DETECTORS:
            raise OculoError(f"The camera already runs {MAX_DETECTORS} detectors. Try again.", Code.BUSY)
        run = self._runs[name] = _Run(self._feed.now_s())
        threading.Thread(target=self._work, args=(name, run), name="detector", daemon=True).start()
        return run

    def _work(self, name: str | None, run: _Run) -> None:
        number = None
        while True:
            fault = None
            try:
                exposure = self._feed.newest(number)
                number = exposure.number
                self._camera.run_detector(run.finds, exposure, name)
            except OculoError as error:
                fault = error
            except Exception as error:
                log.exception("The detector %s failed", name)
                fault = OculoError(f"The detector failed with {type(error).__name__}; see the camera's log.")
            with self._news:
                run.fault = fault
                if fault or (run.finds.latest and run.finds.latest.number == number):
                    self._news.notify_all()
                if fault or (not run.callers and self._feed.now_s() - run.asked_s > UNASKED_S):
                    del self._runs[name]
                    return
