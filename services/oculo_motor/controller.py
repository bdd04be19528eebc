"""Carries out motor commands, from any thread: each passes the guard, and then goes to the device."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from oculo.errors import Code, OculoError
from oculo.messages.motor import MotorState, Move
from oculo_motor import guard, metrics
from oculo_motor.connection import Connection, Interrupted
from oculo_motor.driver import Driver, distance
from oculo_motor.state_file import StateFile

MAX_MOVE_S = 25.0


class MotorController:
    def __init__(
        self, driver: Driver[Any], file: StateFile, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._file, self._clock = file, clock
        self._home = driver.options.home
        self._connection = Connection(driver, file)
        self._guard = guard.Guard(secrets.token_hex(8), driver.options.rate, file.record.stopped)
        self._device = threading.Lock()
        self._mover = threading.Lock()
        self._switching = threading.Lock()
        self._interrupt = threading.Event()
        self._rest_s: float | None = clock()
        """When the last move ended; None during one."""
        metrics.STOPPED.set(file.record.stopped)

    def state(self) -> MotorState:
        """Never waits for the device. Raises OculoError while that does not answer."""
        # In this order, so that a state never pairs the end of a move with the pose before it.
        moves, rest_s, now_s = self._guard.moves, self._rest_s, self._clock()
        reading = self._connection.reading
        return MotorState(
            pose=reading.pose,
            units=reading.units,
            axes=reading.axes,
            home=self._home,
            boot=self._guard.boot,
            moves=moves,
            clock_s=now_s,
            idle_s=0 if rest_s is None else now_s - rest_s,
            stopped=self._guard.stopped,
            stops=self._file.record.stops,
        )

    def poll(self) -> None:
        """Reads the pose, unless a move is doing so. A failure shows in `state`."""
        if self._device.acquire(blocking=False):
            try:
                with suppress(OculoError):
                    self._connection.refresh()
            finally:
                self._device.release()

    def move(self, command: Move) -> MotorState:
        try:
            self._guard.check(command, self._clock())
            if not self._mover.acquire(blocking=False):
                raise OculoError("The head is still making another move. Try again.", Code.BUSY)
            try:
                self._move(command)
            finally:
                self._mover.release()
        except OculoError as error:
            if error.code in metrics.REASONS:
                metrics.REFUSALS.labels(error.code).inc()
            raise
        return self.state()

    def stop(self) -> MotorState:
        """Latches the stop whatever else fails. Raises OculoError unless both disk and head confirm it."""
        with self._switching:
            self._guard.stop()
            self._interrupt.set()
            metrics.STOPPED.set(1)
            try:
                self._file.keep(stopped=True, stops=self._file.record.stops + 1)
            finally:
                self._halt()
        return self.state()

    def resume(self) -> MotorState:
        with self._switching:
            if self._guard.stopped:
                with self._mover:  # A move that was waiting its turn when the stop came must see it first.
                    self._file.keep(stopped=False)
                    self._interrupt.clear()
                    self._guard.resume(self._clock())
                metrics.STOPPED.set(0)
        try:
            return self.state()
        except OculoError as error:
            raise OculoError(f"The stop is released. {error}", error.code) from None

    def close(self) -> None:
        """Halts any move in progress, and refuses all later ones. It latches nothing."""
        self._guard.stop()
        self._interrupt.set()
        with self._device:
            self._connection.close()

    def _move(self, command: Move) -> None:
        self._interrupt.wait(self._guard.delay_s(self._clock()))
        with self._device:
            before, start_s = self._connection.reading, self._clock()
            goal = self._guard.begin(command, before.pose, before.axes, start_s)
            self._rest_s = None
            metrics.MOVES.inc()
            try:
                self._connection.move(goal, lambda seconds: self._wait(seconds, start_s))
            finally:
                self._rest_s = self._clock()
            metrics.MOVE_SECONDS.observe(self._rest_s - start_s)
            metrics.SHORT_MOVES.inc(distance(self._connection.reading.pose, goal) > before.axes[0].probe / 2)

    def _wait(self, seconds: float, start_s: float) -> None:
        due_s = self._clock() + seconds
        if self._interrupt.wait(seconds):
            raise Interrupted(str(guard.stopped()), Code.STOPPED)
        if self._clock() > due_s + guard.MAX_AGE_S:
            raise Interrupted("The motor service froze during the move, and has ended it.", Code.EXPIRED)
        if self._clock() > start_s + MAX_MOVE_S:
            raise Interrupted(
                f"The head was still moving after {MAX_MOVE_S:g} s, and has been halted. "
                "Turn off the camera's own patrol or tracking, or raise its speed.",
                Code.TIMEOUT,
            )

    def _halt(self) -> None:
        with self._device:
            try:
                self._connection.halt()
            except OculoError as error:
                raise OculoError(
                    f"No further move will begin, but the head has not confirmed that it is still. {error}",
                    error.code,
                ) from None
