"""The map that one head is using: loads it, saves it after each move, and replaces it."""

import logging
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import FieldMap, LearnerName, MapFile, Predict, Prediction
from oculo_learner.control.saccade import Head, Saccade, SaccadeController
from oculo_learner.maps import file as map_file
from oculo_learner.maps.file import StoredMap
from oculo_learner.maps.observations import Stance
from oculo_learner.store import HeadStore
from oculo_learner.telemetry import Telemetry
from oculo_learner.vision.coordinates import Retina

T = TypeVar("T")

log = logging.getLogger(__name__)


class ActiveMap:
    """Readers get `stored`, a snapshot taken after each move, and so never wait for one."""

    stored: StoredMap

    def __init__(
        self, head: Head, store: HeadStore, telemetry: Telemetry, learner: LearnerName, text: bytes | None
    ) -> None:
        self._head, self._store, self._telemetry, self._learner = head, store, telemetry, learner
        self._unreadable: tuple[bytes, str] | None = None
        try:
            self._load(map_file.parse(text, learner) if text else map_file.blank(learner))
        except OculoError as error:
            log.error("%s It is left as it is.", error)
            self._load(map_file.blank(learner))
            self._unreadable = text or b"", str(error)

    @property
    def controller(self) -> SaccadeController:
        self.require_readable()
        return self._controller

    def require_readable(self) -> None:
        """Refuses while the stored map can't be read, since using the controller would overwrite it."""
        if self._unreadable:
            raise OculoError(
                f"{self._unreadable[1]} `oculo map reset` sets it aside and starts afresh.", Code.BAD_MAP
            )

    def with_controller(self, action: Callable[[SaccadeController], T]) -> T:
        """Starts again if the driver finds that its camera obeys only another kind of command."""
        while True:
            self.expect_units(self._head.state().units)
            try:
                return action(self.controller)
            except OculoError as error:
                if error.code != Code.NEW_UNITS:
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
        self._store.replace_map(new)
        self._load(new or map_file.blank(self._learner))

    def export(self, earlier: int) -> MapFile:
        raw = self._store.earlier(earlier) if earlier else self._unreadable and self._unreadable[0]
        return MapFile(text=raw.decode(errors="replace") if raw else self.stored.model_dump_json())

    def note_target(self) -> None:
        if self._controller.still_target != self.stored.still_target:
            self.stored = self.stored.model_copy(update={"still_target": self._controller.still_target})
            self._store.keep_map(self.stored)

    def fields(self) -> FieldMap:
        stored = self.stored
        return stored.restore().drawn(Retina(*stored.size), _stance(stored))

    def predict(self, command: Predict) -> Prediction:
        stored = self.stored
        picture, start = Retina(*stored.size), _stance(stored)
        point = picture.point([(command.x, command.y)])
        after = stored.restore().predict(point, start, start.moved_to(start.pose + command.move))
        return Prediction(pixel=None if after is None else picture.pixel(after[0]))

    def _load(self, stored: StoredMap) -> None:
        self._map = stored.restore()
        self._controller = SaccadeController(
            self._head, self._map, _stance(stored) if stored.stance else None
        )
        self._controller.still_target = stored.still_target
        self._controller.on_saccade, self._controller.on_look = self._on_saccade, self._telemetry.looked
        self.stored, self._unreadable = stored, None
        self._sum_up()
        self._telemetry.map_changed(self._map)

    def _on_saccade(self, step: Saccade) -> None:
        self.stored = StoredMap(
            units=step.end.motor.units,
            size=step.end.retina,
            stance=step.end.stance.turns.tolist(),
            still_target=self.stored.still_target,
            moves=self.stored.moves + 1,
            map=self._map.stored(),
        )
        self._store.keep_map(self.stored)
        self._sum_up()
        self._telemetry.saccade_made(step, self._map)

    def _sum_up(self) -> None:
        miss_px = self._map.expected_miss_px
        self.expected_miss_px = miss_px and round(miss_px * Retina(*self.stored.size).scale, 1)
        self.field_count = len(self._map.sites)


def _stance(stored: StoredMap) -> Stance:
    return Stance(np.array(stored.stance)) if stored.stance else Stance.at((0, 0))
