"""Carries out motor commands, from any thread: each passes the guard, and then goes to the device."""

import hashlib
import secrets
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from oculo.errors import Code, OculoError
from oculo.messages.motor import Drive, MotorState, Move, Zoom
from oculo.storage.stops import Latch
from oculo_motor import guard, metrics
from oculo_motor.connection import Connection
from oculo_motor.driver import LONGEST_REPLY_S, Driver, Interrupted, Wait, distance
from oculo_motor.driving import Driving
from oculo_motor.state_file import StateFile
from oculo_motor.watchdog import Watchdog
from oculo_motor.zoom import ZoomWatch

MAX_MOVE_S = 25.0
WATCH_S = 0.05
"""During a move, how often the disk is asked for a stop."""
FRESH_S = 0.25
"""The longest that a fresh state waits for the device."""


class MotorController:
    def __init__(
        self,
        driver: Driver[Any],
        file: StateFile,
        latch: Latch,
        clock: Callable[[], float] = time.monotonic,
        watchdog: Watchdog | None = None,
    ) -> None:
        self._file, self._latch, self._clock = file, latch, clock
        self._device_id = hashlib.sha256(f"{file.record.id} {driver.identity}".encode()).hexdigest()[:16]
        self._home = driver.options.home
        self._connection = Connection(driver, file, clock, watchdog)
        self._guard = guard.Guard(secrets.token_hex(8), driver.options.rate)
        self._device = threading.Lock()
        self._mover = threading.Lock()
        self._saving = threading.Lock()
        """Held while the latch is written."""
        self._switching = threading.Lock()
        """Held for an instant, while the guard is stopped or released."""
        self._stops_heard = 0
        self._unsaved = False
        self._reads_s: deque[float] = deque([0.0], maxlen=3)
        self._interrupt = threading.Event()
        self._cut_short = False
        self._rest_s: float | None = clock()
        """When the last move ended; None during one."""
        self._zoom_watch = ZoomWatch()
        self._driving = Driving(
            self._connection, self._guard, self._device, clock, lambda: self.stopped, self._watch_zoom
        )
        metrics.STOPPED.set(0)

    @property
    def stopped(self) -> bool:
        """Also by a stop that another process has written to the disk."""
        if not self._guard.stopped and (self._latch.engaged or self._latch.halt_asked):
            self._forbid_moves()
        return self._guard.stopped

    def state(self) -> MotorState:
        """Never waits for the device. Raises OculoError while that does not answer."""
        # In this order, so that a state never pairs the end of a move with the pose before it.
        moves, moved_s, driven_s = self._guard.moves, self._rest_s, self._driving.rest_s
        reading, now_s, stopped = self._connection.reading, self._clock(), self.stopped
        return MotorState(
            pose=reading.pose,
            units=reading.units,
            axes=reading.axes,
            home=self._home,
            boot=self._guard.boot,
            moves=moves,
            clock_s=now_s,
            idle_s=0 if moved_s is None or driven_s is None else now_s - max(moved_s, driven_s),
            stopped=stopped,
            stops=self._file.record.releases + stopped,
            device=self._device_id,
            zoom=reading.zoom,
            speeds=reading.speeds,
            read_s=reading.read_s,
            braked=self._driving.braked,
        )

    def fresh_state(self) -> MotorState:
        """With pose and zoom as they are now, if the device is free and tells them promptly."""
        prompt = statistics.median_low(self._reads_s) < 2 * FRESH_S  # A poll may be two inquiries.
        if prompt and self._rest_s is not None and not (self.stopped or self._driving.active):
            reader = threading.Thread(target=self._read_briefly, args=(self._clock() + FRESH_S,), daemon=True)
            reader.start()
            reader.join(FRESH_S)
        return self.state()

    def poll(self) -> None:
        """Reads the pose, unless a move or a drive is doing so. A failure shows in `state`."""
        if self.stopped:
            with suppress(OculoError):
                self._save_stop()
        if (self._latch.halt_asked or not self._driving.active) and self._device.acquire(blocking=False):
            try:
                with suppress(OculoError):
                    self._refresh()
            finally:
                self._device.release()

    def move(self, command: Move | Zoom) -> MotorState:
        with self._admitting():
            self._guard.check(command, self._clock())
            if not self._mover.acquire(blocking=False):
                raise guard.busy()
            self._cut_short = False
            try:
                with self._driving.suspended():
                    self._move(command)
            finally:
                self._mover.release()
        return self.state()

    def drive(self, command: Drive) -> MotorState:
        """Never waits for the device."""
        with self._admitting():
            self._driving.take(command)
        return self.state()

    def halt(self) -> None:
        """Ends the move in progress. Unlike a stop, it forbids nothing."""
        self._cut_short = True

    def begin_stop(self) -> Callable[[], MotorState]:
        """Forbids moves at once. What it gives raises OculoError unless both disk and head confirm."""
        self._forbid_moves()
        self._connection.halt_owed = True
        return self._confirm_stop

    def begin_resume(self) -> Callable[[], MotorState]:
        """What it gives releases the stop, unless another has come since this call."""
        _ = self.stopped
        return partial(self._resume, self._stops_heard)

    def stop(self) -> MotorState:
        return self.begin_stop()()

    def resume(self) -> MotorState:
        return self.begin_resume()()

    def close(self) -> None:
        """Halts any move in progress, and refuses all later ones. It latches nothing."""
        self._guard.stop()
        self._interrupt.set()
        with self._device:
            with suppress(OculoError):
                self._driving.hand_over()
            self._driving.close()
            self._connection.close()

    @contextmanager
    def _admitting(self) -> Iterator[None]:
        try:
            if self.stopped:
                raise guard.stopped()
            yield
        except OculoError as error:
            if error.code in metrics.REASONS:
                metrics.REFUSALS.labels(error.code).inc()
            raise

    def _forbid_moves(self) -> None:
        with self._switching:
            self._guard.stop()
            self._interrupt.set()
            self._driving.wake()
            self._stops_heard += 1
            self._unsaved = True
            metrics.STOPPED.set(1)

    def _save_stop(self) -> None:
        with self._saving:
            if self._unsaved:
                try:
                    self._latch.engage()
                except OSError as error:
                    raise OculoError(
                        f"Can't write {error.filename} ({error.strerror}), so only the broker would remember "
                        "the stop after a restart. Check that disk."
                    ) from None
                self._unsaved = False

    def _confirm_stop(self) -> MotorState:
        try:
            self._save_stop()
        finally:
            self._halt()
        return self.state()

    def _resume(self, stops_heard: int) -> MotorState:
        overtaken = OculoError("Another stop came meanwhile, so the head stays stopped.", Code.STOPPED)
        if self._guard.stopped:
            # A move that was waiting its turn when the stop came must see it first.
            with self._mover, self._saving:
                if stops_heard != self._stops_heard:
                    raise overtaken
                if self._guard.stopped:
                    self._release_on_disk()
                with self._switching:
                    if stops_heard != self._stops_heard:
                        raise overtaken
                    self._unsaved = False
                    self._interrupt.clear()
                    self._guard.resume(self._clock())
                    metrics.STOPPED.set(0)
        try:
            return self.state()
        except OculoError as error:
            raise OculoError(f"The stop is released. {error}", error.code) from None

    def _release_on_disk(self) -> None:
        self._unsaved = True  # If this fails half-way, the next poll engages the whole latch again.
        self._file.keep(releases=self._file.record.releases + 1)
        try:
            self._latch.release()
        except OSError as error:
            raise OculoError(f"The head stays stopped, since its disk refuses ({error.strerror}).") from None

    def _refresh(self) -> None:
        asked, start_s = self._latch.halt_asked, self._clock()
        if asked:
            self._connection.halt_owed = True
        self._connection.refresh()
        self._watch_zoom()
        self._reads_s.append(min(self._clock() - start_s, LONGEST_REPLY_S))
        if asked and self.stopped:
            self._save_stop()
            with suppress(OSError):
                self._latch.note_halted()

    def _read_briefly(self, due_s: float) -> None:
        def wait(seconds: float) -> None:
            if self._interrupt.wait(seconds) or self._clock() > due_s:
                raise Interrupted("The last reading will do.")

        if self._device.acquire(timeout=FRESH_S):
            try:
                with suppress(OculoError):
                    wait(0)
                    self._connection.refresh_briefly(wait)
                    self._watch_zoom()
            finally:
                self._device.release()

    def _watch_zoom(self) -> None:
        """After a reading. A zoom that somebody else made counts as a move."""
        if self._driving.zooming:
            self._zoom_watch.note_ours(self._connection.reading.zoom, self._clock())
        elif self._zoom_watch.changed(self._connection.reading.zoom, self._clock()):
            self._rest_s = self._clock()
            self._guard.outdate_plans()

    def _move(self, command: Move | Zoom) -> None:
        self._interrupt.wait(self._guard.delay_s(self._clock()))
        with self._device:
            self._driving.hand_over()
            before, start_s = self._connection.reading, self._clock()
            # It may have waited for a poll, which takes as long as the device does to answer.
            grace_s = 1.5 * statistics.median_low(self._reads_s)
            wait = partial(self._wait, start_s=start_s)
            if isinstance(command, Zoom):
                self._zoom(self._guard.begin_zoom(command, before.zoom, start_s, grace_s), wait)
                return
            goal = self._guard.begin(command, before.pose, before.axes, start_s, grace_s)
            with self._moving():
                self._connection.move(goal, wait, command.last_unseen)
            self._watch_zoom()
            metrics.SHORT_MOVES.inc(distance(self._connection.reading.pose, goal) > before.axes[0].probe / 2)

    def _zoom(self, goal: float, wait: Wait) -> None:
        try:
            with self._moving():
                self._connection.zoom(goal, wait)
        finally:
            with suppress(OculoError):
                self._zoom_watch.note_ours(self._connection.reading.zoom, self._clock())

    @contextmanager
    def _moving(self) -> Iterator[None]:
        start_s, self._rest_s = self._clock(), None
        metrics.MOVES.inc()
        try:
            yield
        finally:
            self._rest_s = self._clock()
        metrics.MOVE_SECONDS.observe(self._rest_s - start_s)

    def _wait(self, seconds: float, start_s: float) -> None:
        due_s = self._clock() + seconds
        while not (self.stopped or self._cut_short) and (left_s := due_s - self._clock()) > 0:
            self._interrupt.wait(min(left_s, WATCH_S))
        if self._guard.stopped:
            raise Interrupted(str(guard.stopped()), Code.STOPPED)
        if self._cut_short:
            raise Interrupted("The move was halted.", Code.CANCELLED)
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
                if self._connection.halt_owed:  # Or else it was delivered meanwhile.
                    self._refresh()
            except OculoError as error:
                raise OculoError(
                    f"No further move will begin, but the head has not confirmed that it is still. {error}",
                    error.code,
                ) from None
