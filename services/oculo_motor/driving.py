"""Carries out drives on a thread of their own, so that no caller waits for the device."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from oculo.errors import Code, OculoError
from oculo.messages.motor import LEASE_S, Drive
from oculo_motor import guard, metrics
from oculo_motor.brake import Brake
from oculo_motor.connection import Connection, Reading
from oculo_motor.driver import LONGEST_START_S, STILL, Interrupted, Levels
from oculo_motor.zoom import FLICKER

TICK_S = 0.04
TOP_PROBES_S, TOP_ZOOMS_S = 100, 1.0
"""The fastest that an unknown head is taken to be. A probe is about 3°."""
STILL_S = 0.15
RUNS_ON_S = 1.5
"""A head that still moves this long after its drive is halted once more."""
BLIND_S = 1.0
"""How long a driven head may decline to tell its position."""

log = logging.getLogger(__name__)


class Driving:
    def __init__(
        self,
        connection: Connection,
        head_guard: guard.Guard,
        device: AbstractContextManager[object],
        clock: Callable[[], float],
        is_stopped: Callable[[], bool],
        on_reading: Callable[[], None],
    ) -> None:
        """`device` is the connection's lock."""
        self._connection, self._guard, self._device, self._clock = connection, head_guard, device, clock
        self._is_stopped, self._on_reading = is_stopped, on_reading
        self._deciding = threading.Lock()
        """Held for an instant, while the lease or the thread's life is decided."""
        self._wake = threading.Event()
        self.active = False
        """Whether its thread is reading the head."""
        self.rest_s: float | None = -float("inf")
        """When the head came to rest after the last drive; None until then."""
        self.braked = False
        self.zooming = False
        """Whether a change of zoom is a drive's doing."""
        self._suspended = self._halted_again = self._closed = False
        self._asked_s = self._driven_s = self._told_s = 0.0
        self._cycles_s = deque([TICK_S], maxlen=8)
        self._lapses = 0
        self._fault: OculoError | None = None
        self._brakes: list[Brake] = []
        self._units = ""

    def take(self, command: Drive) -> None:
        """Returns at once. Raises OculoError if the guard refuses, or if the drive so far has failed."""
        speeds = self._connection.reading.speeds
        with self._deciding:
            if self._suspended and (any(command.velocity) or command.zoom):
                raise guard.busy()
            fault, self._fault = self._fault, None
            if fault and self._clock() < self._asked_s + guard.MAX_DRIVE_AGE_S:
                raise fault
            now_s, moves = self._clock(), self._guard.moves
            try:
                self._guard.lease(command, speeds, now_s)
            finally:
                self._wake.set()
            if self._guard.moves != moves:
                self.rest_s, self._driven_s, self._told_s = None, now_s, now_s
                metrics.MOVES.inc()
            self._asked_s = now_s
            if not self.active:
                self.active = True
                threading.Thread(target=self._run, name="drive", daemon=True).start()

    def wake(self) -> None:
        """After a stop."""
        self._wake.set()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Ends any drive, and refuses new ones meanwhile."""
        with self._deciding:
            self._suspended = True
            self._guard.end_lease()
        self._wake.set()
        try:
            yield
        finally:
            self._suspended = False

    def hand_over(self) -> None:
        """To a move, which holds the device."""
        if any(self._connection.levels):
            self._send(STILL)
        self._let_go()

    def close(self) -> None:
        """With the device held."""
        self._closed = True

    def _let_go(self) -> None:
        self._connection.driven = False
        for brake in self._brakes:
            brake.note_level(0, self._clock())
            brake.forget_motion()
        if self.rest_s is None:
            self.rest_s = self._clock()

    def _run(self) -> None:
        due_s = self._clock()
        while True:
            self._wake.clear()
            with self._device:
                if self._closed:
                    return
                failed = True
                try:
                    self._steer()
                    if (begun_s := self._clock()) >= due_s:
                        self._read()
                        self._steer()
                        self._cycles_s.append(max(self._clock() - begun_s, TICK_S))
                        due_s = max(due_s + TICK_S, begun_s + TICK_S / 2)
                    failed = False
                except Interrupted:
                    failed = False
                except OculoError:
                    pass  # The state tells it, and the next poll delivers any halt that is owed.
                except Exception:
                    log.exception("The drive failed")
                if self._is_over(failed):
                    return
            self._wake.wait(max(due_s - self._clock(), 0.001))

    def _is_over(self, failed: bool) -> bool:
        with self._deciding:
            if failed:
                self._guard.end_lease()
                self._connection.halt_owed |= any(self._connection.levels)
            elif self.rest_s is None or self._clock() < self._asked_s + LEASE_S:
                return False
            self._let_go()
            self.active = self.zooming = False
            return True

    def _steer(self) -> None:
        self._is_stopped()
        self._observe(self._connection.reading)
        levels = self._allowed()
        if self._lapses != self._guard.lapses:  # The watchdog may have halted the head meanwhile.
            self._lapses = self._guard.lapses
            self._send(STILL)
        self._send(levels)

    def _allowed(self) -> Levels:
        reading = self._connection.reading
        with self._deciding:
            wanted = self._guard.levels(now_s := self._clock())
        if not (speeds := reading.speeds):
            return STILL
        tops, cycle_s = (speeds.pan, speeds.tilt, speeds.zoom), max(self._cycles_s)
        pan, tilt, zoom = (
            brake.allow(max(min(level, top), -top), top, limits, now_s, cycle_s)
            for brake, level, top, limits in zip(self._brakes, wanted, tops, reading.limits, strict=True)
        )
        self.braked = (pan, tilt, zoom) != wanted
        if any(wanted):
            self._driven_s, self._halted_again = now_s, False
        return pan, tilt, zoom

    def _send(self, levels: Levels) -> None:
        before, sent_s = self._connection.levels, self._clock()
        try:
            if levels != before:
                self.zooming |= bool(levels[2])
                self._connection.drive(levels, self._yield_to_end if any(levels) else lambda _: None)
        except OculoError as error:
            with self._deciding:
                self._guard.end_lease()
                if any(levels) and error.code not in (Code.STOPPED, Code.NO_MOTOR):
                    self._fault = error
            raise
        finally:
            for brake, level in zip(self._brakes, self._connection.levels, strict=False):
                brake.note_level(level, sent_s)

    def _read(self) -> None:
        connection, asked_s = self._connection, self._clock()
        if connection.glance(self._yield_to_halt) or not any(connection.levels):
            self._told_s = asked_s
        elif asked_s > self._told_s + BLIND_S:
            connection.give_up_driving("does not tell its position while it turns")
        self._observe(connection.reading)
        self._on_reading()
        self.zooming &= not self._brakes[2].rests(STILL_S)
        with self._deciding:
            if self.rest_s is not None or self._guard.leased:
                return
            since_s = self._clock() - self._driven_s
            if all(brake.rests(STILL_S) for brake in self._brakes) or since_s > LONGEST_START_S:
                self.rest_s = self._clock()
        if self.rest_s is None and since_s > RUNS_ON_S and not self._halted_again:
            self._halted_again = connection.halt_owed = True

    def _observe(self, reading: Reading) -> None:
        if reading.units != self._units or not self._brakes:
            self._units = reading.units
            self._brakes = [Brake(TOP_PROBES_S * axis.probe, axis.probe / 30) for axis in reading.axes]
            self._brakes.append(Brake(TOP_ZOOMS_S, FLICKER))
        zoom = reading.zoom or 0.0
        for brake, place in zip(self._brakes, (*reading.pose, zoom), strict=True):
            brake.note_reading(place, reading.read_s, zoom)

    def _yield_to_end(self, seconds: float) -> None:
        self._pause(seconds)
        with self._deciding:
            if not any(self._guard.levels(self._clock())):
                raise Interrupted("The drive is over.", Code.STOPPED)

    def _yield_to_halt(self, seconds: float) -> None:
        self._pause(seconds)
        if any(self._connection.levels) and not any(self._allowed()):
            raise Interrupted("A halt comes first.")

    def _pause(self, seconds: float) -> None:
        if seconds:
            threading.Event().wait(seconds)
