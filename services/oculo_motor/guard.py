"""Decides which moves may be made, and when. It has no clock, socket or thread of its own."""

import math
from collections import deque

from oculo.errors import Code, OculoError
from oculo.messages.motor import LEASE_S, Axis, Drive, Motion, Move, Pose, SpeedLevels, Zoom
from oculo_motor.driver import STILL, Levels, Options

MAX_AGE_S, MAX_DRIVE_AGE_S = 2.0, 1.0
AXIS_NAMES = ("pan", "tilt")


def travel(
    whole: tuple[Axis, Axis], options: Options, cautious: float | None, centre: Pose
) -> tuple[Axis, Axis]:
    """The device's `whole` range, cut to the limits in the URL or else to `cautious` about `centre`."""
    axes = []
    for name, axis, limits, middle in zip(
        AXIS_NAMES, whole, (options.pan, options.tilt), centre, strict=True
    ):
        reach = cautious or math.inf
        low, high = sorted(limits or (middle - reach, middle + reach))
        low, high = max(low, axis.low), min(high, axis.high)
        if high - low <= axis.resolution:
            raise OculoError(
                f"The limits leave no room to {name}: this head's range is {axis.low:g} to {axis.high:g}. "
                f"Give {name}=LOW,HIGH in the motor's URL.",
                Code.INVALID,
            )
        if options.home and not low <= middle <= high:
            raise OculoError(f"Home's {name} must lie between {low:g} and {high:g}.", Code.INVALID)
        max_step = options.max_step or axis.max_step
        probe = min(options.probe or axis.probe, max_step, (high - low) / 2)
        axes.append(Axis(low=low, high=high, probe=probe, max_step=max_step, resolution=axis.resolution))
    return axes[0], axes[1]


def bound(goal: Pose, pose: Pose, axes: tuple[Axis, Axis]) -> Pose:
    """`goal` as the device will take it. Raises OculoError ("limits") if it is not allowed from `pose`.

    A head that was left beyond its travel may stay there or come nearer, but never go further out.
    """
    rounded = []
    for name, wanted, now, axis in zip(AXIS_NAMES, goal, pose, axes, strict=True):
        low = max(min(axis.low, now), now - axis.max_step)
        high = min(max(axis.high, now), now + axis.max_step)
        slack = 1e-9 * (axis.high - axis.low)  # For the rounding errors of a planner that clips its goals.
        if not low - slack <= wanted <= high + slack:
            raise OculoError(
                f"A {name} from {now:g} to {wanted:g} is beyond the limits: the travel is {axis.low:g} to "
                f"{axis.high:g}, and a step at most {axis.max_step:g}. The motor's URL sets them.",
                Code.LIMITS,
            )
        if grain := axis.resolution:
            first, last = math.ceil((low - slack) / grain), math.floor((high + slack) / grain)
            wanted = grain * min(max(round(wanted / grain), first), last) if first <= last else now
        rounded.append(min(max(wanted, low), high))
    return rounded[0], rounded[1]


class Guard:
    """Lets each planned move begin at most once, while its plan is fresh and no stop is in force."""

    def __init__(self, boot: str, moves_per_s: int) -> None:
        self.boot = boot
        self.moves = 0
        self.stopped = False
        self._resumed_s = -math.inf
        self._starts_s = deque([-math.inf] * moves_per_s, maxlen=moves_per_s)
        self.lapses = 0
        """Leases that ran out."""
        self._levels, self._until_s, self._planned_s, self._begun = STILL, -math.inf, -math.inf, False

    def stop(self) -> None:
        self.stopped = True
        self.end_lease()

    def resume(self, now_s: float) -> None:
        self.end_lease()
        self.stopped, self._resumed_s = False, now_s

    def delay_s(self, now_s: float) -> float:
        """How long the next move must wait, to keep within the rate."""
        return max(self._starts_s[0] + 1 - now_s, 0)

    def check(self, move: Motion, now_s: float, grace_s: float = 0.0) -> None:
        """`grace_s` is how long a move that came in time may then wait for a slow device."""
        if self.stopped:
            raise stopped()
        fresh = max(now_s - MAX_AGE_S - grace_s, self._resumed_s) <= move.clock_s <= now_s
        if not fresh or (move.boot, move.moves) != (self.boot, self.moves):
            raise _expired()

    def begin(self, move: Move, pose: Pose, axes: tuple[Axis, Axis], now_s: float, grace_s: float) -> Pose:
        """Counts the move as begun and gives its goal, or raises OculoError."""
        self.check(move, now_s, grace_s)
        goal = bound(move.goal, pose, axes)
        self._count(now_s)
        return goal

    def begin_zoom(self, command: Zoom, zoom: float | None, now_s: float, grace_s: float) -> float:
        """As `begin`. `zoom` is the head's reading."""
        self.check(command, now_s, grace_s)
        if zoom is None:
            raise OculoError(
                "This head has no zoom, does not tell it, or has zoom=off in its URL.", Code.INVALID
            )
        self._count(now_s)
        return command.goal

    def lease(self, drive: Drive, speeds: SpeedLevels | None, now_s: float) -> None:
        """Begins, renews or ends a drive, or raises OculoError. Zeros end it even if they are refused."""
        self._lapse(now_s)
        if not (any(drive.velocity) or drive.zoom):
            self.end_lease()
            self.check(drive, now_s)
            return
        self.check(drive, now_s)
        if drive.clock_s < max(now_s - MAX_DRIVE_AGE_S, self._planned_s):
            raise _expired()
        if not speeds or (drive.zoom and not speeds.zoom):
            self.end_lease()
            part = "This head's zoom" if speeds else "This head"
            raise OculoError(f"{part} can't be driven at a speed.", Code.INVALID)
        (pan, tilt), was_leased = drive.velocity, self.leased
        self._levels = round(pan * speeds.pan), round(tilt * speeds.tilt), round(drive.zoom * speeds.zoom)
        self._until_s, self._planned_s = now_s + LEASE_S, drive.clock_s
        if self.leased and not was_leased:
            self.moves += 1
            self._begun = False

    @property
    def leased(self) -> bool:
        return any(self._levels)

    def end_lease(self) -> None:
        self._levels = STILL

    def levels(self, now_s: float) -> Levels:
        """What the lease allows now. A drive's start waits for the rate, and its renewals don't."""
        self._lapse(now_s)
        if self.leased and not self._begun and not self.delay_s(now_s):
            self._begun = True
            self._starts_s.append(now_s)
        return self._levels if self._begun and not self.stopped else STILL

    def outdate_plans(self) -> None:
        """Somebody else has changed the view."""
        self.moves += 1

    def _lapse(self, now_s: float) -> None:
        if self.leased and now_s >= self._until_s:
            self.end_lease()
            self.lapses += 1

    def _count(self, now_s: float) -> None:
        self.moves += 1
        self._starts_s.append(now_s)


def _expired() -> OculoError:
    return OculoError("The move was planned from a state that no longer holds. Try again.", Code.EXPIRED)


def busy() -> OculoError:
    return OculoError("The head is still making another move. Try again.", Code.BUSY)


def stopped() -> OculoError:
    return OculoError("The head is stopped. `oculo resume` releases it.", Code.STOPPED)
