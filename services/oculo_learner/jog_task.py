"""A head's jog: the lease on it, and the thread that carries it out."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress

from oculo.errors import OculoError
from oculo.messages.learner import JOG_LEASE_S, Jog
from oculo_learner.control.jog import Jogger

STILL = Jog(pan=0, tilt=0)


class JogTask:
    """Any thread may use it."""

    def __init__(self, take_head: Callable[[threading.Event], AbstractContextManager[Jogger]]) -> None:
        self._take_head = take_head
        self._change = threading.Condition()
        self._jog, self._heard_s = STILL, -math.inf
        self._jogger: Jogger | None = None
        self._cancelled = threading.Event()
        self._failure: OculoError | None = None

    def renew(self, jog: Jog, heard_s: float) -> None:
        """`heard_s` is when the command came, since threads may overtake one another."""
        with self._change:
            if heard_s < self._heard_s:
                return
            # A held button must not start the head again after a stop, even one that has been released.
            if self._failure and jog != STILL and heard_s < self._heard_s + JOG_LEASE_S:
                self._heard_s = heard_s
                raise self._failure
            if self._jogger:
                self._jogger.check(jog)
            elif jog != STILL:
                self._start(jog)
            self._jog, self._heard_s, self._failure = jog, heard_s, None
            self._change.notify_all()
            self._change.wait_for(lambda: self._jog != STILL or not self._jogger, Jog.timeout_s / 2)

    def cancel(self) -> None:
        """Never blocks."""
        self._cancelled.set()

    def _start(self, jog: Jog) -> None:
        self._cancelled = threading.Event()
        with ExitStack() as taken:
            (jogger := taken.enter_context(self._take_head(self._cancelled))).check(jog)
            self._jogger = jogger
            threading.Thread(
                target=self._run, args=(jogger, taken.pop_all()), name="jog", daemon=True
            ).start()

    def _run(self, jogger: Jogger, taken: ExitStack) -> None:
        """Holds the lock except while it moves or waits, so that no renewal finds it half ended."""
        with self._change:
            try:
                while (jog := self._jog) != STILL and (
                    began_s := time.monotonic()
                ) < self._heard_s + JOG_LEASE_S:
                    self._change.release()
                    try:
                        lasts_s = jogger.tick(jog)
                    finally:
                        self._change.acquire()
                    self._change.wait_for(lambda: self._jog == STILL, began_s + lasts_s - time.monotonic())
            except OculoError as error:
                self._failure = error
            finally:
                with taken, suppress(OculoError):
                    self._jogger = None
                    self._change.notify_all()
                    jogger.halt()
