"""The seam of a pan that wraps round, where a camera's number leaps from one end to the other."""

import math

from oculo.messages.motor import Axis, Pose
from oculo_motor.drivers.onvif_session import Space


class Seam:
    """Counts the crossings, so that the pan which Oculo sees runs on without a leap."""

    def __init__(self) -> None:
        self.is_end_stop = False
        """Whether the pan has been found to end at the edge of its range, and not to wrap round."""
        self.offset = 0.0
        """What our crossings add to the camera's own pan."""
        self.driven_pan: float | None = None
        """The camera's last pan, from a drive until the next move."""

    def unwrap(self, position: Pose, space: Space) -> Pose:
        """A driven pan that leaps by most of its range has crossed."""
        if self.driven_pan is not None:
            if abs(leap := position[0] - self.driven_pan) > 0.75 * space.span:
                self.offset -= math.copysign(space.span, leap)
            self.driven_pan = position[0]
        return position[0] + self.offset, position[1]

    def axes(self, position: Pose, space: Space) -> tuple[Axis, Axis]:
        """Near the edge of the pan's range, a goal may lie beyond it, in case that is only a seam."""
        (low, bottom), (high, top) = space.low, space.high
        if not self.is_end_stop:
            low, high = min(low, position[0] - space.span / 4), max(high, position[0] + space.span / 4)
        common = {"probe": space.probe, "max_step": 100 * space.probe, "resolution": 0}
        return Axis(low=low + self.offset, high=high + self.offset, **common), Axis(
            low=bottom, high=top, **common
        )
