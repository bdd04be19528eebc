"""Drains a source on a thread of its own, so that no frame waits in a buffer and no read can hang us."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Self

from oculo.errors import Code, OculoError
from oculo_camera.picture import Picture

STALL_S = 3.0
FIRST_FRAME_S = 35.0
"""A compressed stream shows nothing until its next key frame, which may be 15 to 30 s away."""


class Unreadable(Exception):
    """What a source found, and what to try. It must not quote the URL."""


class LoginRefused(Unreadable):
    """Its code is "login", so that callers can pause: cameras lock an account after a few wrong tries."""

    def __init__(self, advice: str = "Check the user and the password.") -> None:
        super().__init__(f"it refuses the login. {advice}")


class Newest:
    def __init__(self, name: str, read: Callable[[], Generator[Picture]]) -> None:
        self._name, self._read = name, read
        self._changed = threading.Condition()
        self._picture: Picture | None = None
        self._fault: Exception | None = None
        self._patience_s = FIRST_FRAME_S
        self._closing = False
        self._thread = threading.Thread(target=self._drain, name="source", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._thread.join(1.0)  # A local camera can't be opened again until it has been let go.

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Picture:
        with self._changed:
            self._changed.wait_for(lambda: self._picture or self._fault, self._patience_s)
            picture, self._picture = self._picture, None
        if picture:
            self._patience_s = STALL_S
            return picture
        fault = self._fault or Unreadable(f"nothing came for {self._patience_s:g} s. Check its link.")
        if isinstance(fault, Unreadable):
            code = Code.LOGIN if isinstance(fault, LoginRefused) else Code.NO_FRAMES
            raise OculoError(f"No frames from the camera at {self._name}: {fault}", code)
        raise fault

    def _drain(self) -> None:
        fault: Exception = Unreadable("the stream ended. Check its power and its link.")
        try:
            with closing(self._read()) as pictures:
                for picture in pictures:
                    if self._closing:
                        break
                    with self._changed:
                        self._picture = picture
                        self._changed.notify()
        except Exception as error:
            fault = error
        with self._changed:
            self._fault = fault
            self._changed.notify()
