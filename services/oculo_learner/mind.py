"""One head's map, between the eye that uses it and the store that keeps it."""

import logging
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from oculo.errors import OculoError
from oculo.messages.learner import FieldMap, LearnerName, Predict, Prediction
from oculo_learner import map_file
from oculo_learner.evidence import Stance
from oculo_learner.eye import Eye, Head, Step
from oculo_learner.map_file import StoredMap
from oculo_learner.memory import Memory
from oculo_learner.reporting import Reporter
from oculo_learner.retina import Retina

T = TypeVar("T")

log = logging.getLogger(__name__)


class Mind:
    """Readers get `stored`, a snapshot taken after each move, and so never wait for one."""

    stored: StoredMap

    def __init__(
        self, head: Head, memory: Memory, reporter: Reporter, learner: LearnerName, text: bytes | None
    ) -> None:
        self._head, self._memory, self._reporter, self._learner = head, memory, reporter, learner
        self._unreadable: tuple[bytes, str] | None = None
        try:
            self._adopt(map_file.parse(text, learner) if text else map_file.blank(learner))
        except OculoError as error:
            log.error("%s It is left as it is.", error)
            self._adopt(map_file.blank(learner))
            self._unreadable = text or b"", str(error)

    @property
    def eye(self) -> Eye:
        self.require_readable()
        return self._eye

    def require_readable(self) -> None:
        """Refuses while the stored map can't be read, since using the eye would overwrite it."""
        if self._unreadable:
            raise OculoError(
                f"{self._unreadable[1]} `oculo map reset` sets it aside and starts afresh.", "bad_map"
            )

    def using_eye(self, action: Callable[[Eye], T]) -> T:
        """Starts again if the driver finds that its camera obeys only another kind of command."""
        while True:
            self.expect_units(self._head.state().units)
            try:
                return action(self.eye)
            except OculoError as error:
                if error.code != "new_units":
                    raise
                self.replace(None)

    def expect_units(self, units: str) -> None:
        if self.stored.units not in (None, units):
            log.warning(
                "The map is in %s and the motor in %s, so the map is set aside", self.stored.units, units
            )
            self.replace(None)

    def replace(self, text: str | None) -> None:
        """With this map, or a blank one."""
        new = None if text is None else map_file.parse(text, self._learner)
        # The stance belongs to this head, not to the map.
        new = new and new.model_copy(update={"stance": self.stored.stance})
        self._memory.replace_map(new)
        self._adopt(new or map_file.blank(self._learner))

    def export(self, earlier: int) -> str:
        if earlier:
            return self._memory.earlier(earlier).decode(errors="replace")
        return (
            self._unreadable[0].decode(errors="replace")
            if self._unreadable
            else self.stored.model_dump_json()
        )

    def note_target(self) -> None:
        if self._eye.still_target != self.stored.still_target:
            self.stored = self.stored.model_copy(update={"still_target": self._eye.still_target})
            self._memory.keep_map(self.stored)

    def fields(self) -> FieldMap:
        stored = self.stored
        return stored.restore().drawn(Retina(*stored.size), _stance(stored))

    def predict(self, command: Predict) -> Prediction:
        stored = self.stored
        picture, start = Retina(*stored.size), _stance(stored)
        point = picture.point([(command.x, command.y)])
        after = stored.restore().predict(point, start, start.moved_to(start.pose + command.move))
        return Prediction(pixel=None if after is None else picture.pixel(after[0]))

    def _adopt(self, stored: StoredMap) -> None:
        self._map = stored.restore()
        self._eye = Eye(self._head, self._map, _stance(stored) if stored.stance else None)
        self._eye.still_target = stored.still_target
        self._eye.on_step, self._eye.on_look = self._stepped, self._reporter.looked
        self.stored, self._unreadable = stored, None
        self._sum_up()
        self._reporter.map_changed(self._map)

    def _stepped(self, step: Step) -> None:
        self.stored = StoredMap(
            units=step.end.motor.units,
            size=step.end.retina,
            stance=step.end.stance.turns.tolist(),
            still_target=self.stored.still_target,
            moves=self.stored.moves + 1,
            map=self._map.stored(),
        )
        self._memory.keep_map(self.stored)
        self._sum_up()
        self._reporter.stepped(step, self._map)

    def _sum_up(self) -> None:
        miss_px = self._map.expected_miss_px
        self.expected_miss_px = miss_px and round(miss_px * Retina(*self.stored.size).scale, 1)
        self.field_count = len(self._map.sites)


def _stance(stored: StoredMap) -> Stance:
    return Stance(np.array(stored.stance)) if stored.stance else Stance.at((0, 0))
