"""The stops that the broker enforces: each from when it hears of it until a motor confirms a resume."""

import logging

from oculo.errors import Code, OculoError
from oculo.storage.stops import StopMarks

MAX_HELD = 4096

log = logging.getLogger(__name__)


class HeldStops:
    """The disk is asked each time, since `oculo stop` writes there when the broker does not answer."""

    def __init__(self, marks: StopMarks) -> None:
        self._marks = marks
        self._unsaved: set[str] = set()
        marks.create()

    def __contains__(self, head: str) -> bool:
        return head in self._unsaved or head in self._marks

    def check_room(self) -> None:
        """For the stop of a head that has never been seen, and may be only a mistyped name."""
        if len(self._marks) + len(self._unsaved) >= MAX_HELD:
            raise OculoError(f"There is no such head, and {MAX_HELD} stops are already kept.", Code.FULL)

    def hold(self, head: str) -> None:
        try:
            if head not in self._marks:
                self._marks.add(head)
            self._unsaved.discard(head)
        except OSError as error:
            log.error("Can't save the stop of '%s' in %s: %s", head, self._marks.folder, error.strerror)
            self._unsaved.add(head)

    def release(self, head: str) -> None:
        self._unsaved.discard(head)
        try:
            self._marks.discard(head)
        except OSError as error:
            raise OculoError(
                f"The broker can't clear the stop in {self._marks.folder}: {error.strerror}."
            ) from None

    def unconfirmed(self, head: str) -> OculoError:
        """The answer to a stop whose motor is away."""
        away = f"The motor of '{head}' can't be reached, so a move that is under way may run to its end."
        if head in self._unsaved:
            return OculoError(
                f"{away} The broker holds the stop, but can't save it in {self._marks.folder}.",
                Code.UNAVAILABLE,
            )
        return OculoError(
            "The stop is kept, but NOT CONFIRMED. Following has ended, and no move will begin until "
            f"`oculo resume`. {away}",
            Code.STOP_KEPT,
        )
