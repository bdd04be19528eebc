"""Drains the camera on a thread, keeps only the newest frame, and reopens the camera when it fails."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from prometheus_client import Counter, Gauge

from oculo.errors import Code, OculoError
from oculo_camera.camera import Exposure
from oculo_camera.picture import Picture

STALE_S = 2.0
REOPEN_S = 0.5
AFTER_WRONG_PASSWORD_S = 60.0
"""Some cameras lock the account after a few quick tries."""

log = logging.getLogger(__name__)

FRAMES = Counter("oculo_camera_frames", "Frames received.")
FAULTS = Counter("oculo_camera_faults", "Times that the stream failed, or could not be opened.")
FRAME_AGE = Gauge("oculo_camera_frame_age_seconds", "Since the newest frame, or since the start.")


class LiveFeed:
    def __init__(self, open_source: Callable[[], AbstractContextManager[Iterator[Picture]]]) -> None:
        self._open_source = open_source
        self._arrival = threading.Condition()
        self._newest: Exposure | None = None
        self._number = (1 + secrets.randbelow(2**20)) << 32
        self._arrived_s = time.monotonic()
        self._period_s = 0.05
        self.fault = ""
        self.size: tuple[int, int] | None = None
        FRAME_AGE.set_function(lambda: time.monotonic() - self._arrived_s)
        threading.Thread(target=self._drain, name="feed", daemon=True).start()

    @property
    def fps(self) -> float:
        return 1 / self._period_s

    @property
    def streaming(self) -> bool:
        return self._newest is not None and time.monotonic() - self._arrived_s < STALE_S

    def now_s(self) -> float:
        return time.monotonic()

    def newest(self, other_than: int | None = None) -> Exposure:
        with self._arrival:
            fresh = self._arrival.wait_for(lambda: self.streaming and self._number != other_than, STALE_S)
            if fresh and self._newest:
                return self._newest
        raise OculoError(f"The camera sends no frames. {self.fault or 'Try `oculo doctor`.'}", Code.NO_FRAMES)

    def _drain(self) -> None:
        while True:
            pause_s = REOPEN_S
            try:
                with self._open_source() as pictures:
                    for picture in pictures:
                        self._receive(picture)
            except Exception as error:
                # Another library's message may quote the URL, password and all.
                fault = (
                    str(error) if isinstance(error, OculoError) else f"It failed with {type(error).__name__}."
                )
                if fault != self.fault:
                    log.warning("%s", fault)
                self.fault = fault
                if isinstance(error, OculoError) and error.code == Code.LOGIN:
                    pause_s = AFTER_WRONG_PASSWORD_S
            FAULTS.inc()
            self._newest = None
            time.sleep(pause_s)

    def _receive(self, picture: Picture) -> None:
        now_s = time.monotonic()
        FRAMES.inc()
        with self._arrival:
            if self._newest:
                self._period_s += 0.1 * (now_s - self._arrived_s - self._period_s)
            self._number += 1
            self.size = picture.width, picture.height
            self._newest, self._arrived_s, self.fault = Exposure(self._number, now_s, picture), now_s, ""
            self._arrival.notify_all()
