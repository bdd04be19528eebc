"""The map that one head is using: loads it, saves it after each move, and replaces it."""

import logging
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import FieldMap, LearnerName, MapFile, Pointing, Predict, Prediction
from oculo.messages.motor import MotorState, Pose
from oculo_learner.control import pointing
from oculo_learner.control.saccade import HeadLink, Saccade, SaccadeController
from oculo_learner.maps import file as map_file
from oculo_learner.maps.base import SaccadeMap
from oculo_learner.maps.file import StoredMap
from oculo_learner.maps.observations import Stance, StoredView
from oculo_learner.store import HeadStore, StoredDynamics, StoredTravel
from oculo_learner.telemetry import Telemetry
from oculo_learner.vision.coordinates import Retina

T = TypeVar("T")

log = logging.getLogger(__name__)


class ActiveMap:
    """Readers get `stored` and `snapshot`, and so never wait for a move."""

    stored: StoredMap
    snapshot: SaccadeMap
    _stored_from: SaccadeMap | None
    """The map that `stored` is up to date with."""

    def __init__(
        self, head: HeadLink, store: HeadStore, telemetry: Telemetry, learner: LearnerName, text: bytes | None
    ) -> None:
        self._head, self._store, self._telemetry, self._learner = head, store, telemetry, learner
        self._device = ""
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
            self.expect(self._head.state())
            try:
                return action(self.controller)
            except OculoError as error:
                if error.code != Code.NEW_UNITS:
                    raise
                self.replace(None)
            finally:
                if self._controller.map is not self._stored_from and not self._unreadable:
                    self._keep()

    def expect(self, motor: MotorState) -> None:
        """Puts aside what was learned in other units, and the limits that were found on another device."""
        units, known = motor.units, self._store.travel
        before, self._device = self._device, f"{motor.device} {units}"
        if self._device != before or not self._controller.dynamics:
            kept = self._store.dynamics
            self._controller.dynamics = kept.dynamics if kept and kept.device == self._device else None
        if known and known.device == self._device and not self._controller.travel.limits:
            self._controller.travel.limits = known.limits
        elif known and known.device != self._device:
            self._controller.travel.limits = []
        if self.stored.units not in (None, units):
            log.warning(
                "The map is in %s and the motor in %s, so the map is set aside", self.stored.units, units
            )
            self.replace(None)

    def replace(self, text: str | None) -> None:
        """With this map, or a blank one."""
        new = None if text is None else map_file.parse(text, self._learner)
        # The stance belongs to this head, not to the map.
        new = new and new.model_copy(update={"stance": self.stored.stance, "zoom": self.stored.zoom})
        self._store.replace_map(new)
        if text is None:
            self._store.keep_travel(None)
            self._store.keep_dynamics(None)
        self._load(new or map_file.blank(self._learner))

    def export(self, earlier: int) -> MapFile:
        raw = self._store.earlier(earlier) if earlier else self._unreadable and self._unreadable[0]
        return MapFile(text=raw.decode(errors="replace") if raw else self.stored.text)

    def keep_dynamics(self) -> None:
        kept, dynamics = self._store.dynamics, self._controller.dynamics
        if dynamics is not (kept and kept.dynamics):
            self._store.keep_dynamics(
                StoredDynamics(device=self._device, dynamics=dynamics) if dynamics else None
            )

    def note_target(self) -> None:
        if self._controller.still_target != self.stored.still_target:
            self.stored = self.stored.model_copy(update={"still_target": self._controller.still_target})
            self._store.keep_map(self.stored)

    def fields(self) -> FieldMap:
        return self.snapshot.drawn(Retina(*self.stored.size), _stance(self.stored))

    def stance_at(self, pose: Pose, zoom: float | None) -> Stance:
        """The head's, now that the motor reads so."""
        return (_stance(self.stored).moved_to(pose) if self.stored.stance else Stance.at(pose)).zoomed_to(
            zoom or 0
        )

    def describe(self, stance: Stance, home: Stance | None) -> Pointing:
        return pointing.describe(self.snapshot, Retina(*self.stored.size), stance, home)

    def predict(self, command: Predict) -> Prediction:
        stored = self.stored
        picture, start = Retina(*stored.size), _stance(stored)
        point = picture.point([(command.x, command.y)])
        after = self.snapshot.predict(point, start, start.moved_to(start.pose + command.move))
        return Prediction(pixel=None if after is None else picture.pixel(after[0]))

    def _load(self, stored: StoredMap) -> None:
        stance = _stance(stored) if stored.stance else None
        self._controller = controller = SaccadeController(self._head, stored.restore(), stance)
        controller.still_target = stored.still_target
        controller.on_saccade, controller.on_look = self._on_saccade, self._telemetry.looked
        self.stored, self._stored_from, self._unreadable = stored, controller.map, None
        self._sum_up()

    def _on_saccade(self, step: Saccade) -> None:
        controller, stored = self._controller, self.stored
        moved = {"units": step.end.motor.units, "size": tuple(step.end.retina), "moves": stored.moves + 1}
        first_view = stored.first_view or StoredView.of(step.start.stance)
        self.stored = stored.model_copy(update=moved | {"first_view": first_view})
        # While a command may yet fail, the usable map from before it is the one that a crash should leave.
        self._keep(with_map=not (controller.fallback and controller.fallback.usable))
        self._telemetry.saccade_made(step, controller.map)
        known = self._store.travel
        if (limits := controller.travel.limits) and not (known and known.limits == limits):
            log.warning("%s", controller.travel)
            self._store.keep_travel(StoredTravel(device=self._device, limits=limits))

    def _keep(self, with_map: bool = True) -> None:
        controller = self._controller
        changes: dict[str, object] = {
            "stance": controller.stance and list(map(tuple, controller.stance.turns.tolist())),
            "zoom": controller.stance.zoom if controller.stance else 0.0,
        }
        if with_map:
            changes["map"] = controller.map.stored()
        self.stored, self._stored_from = (
            self.stored.model_copy(update=changes),
            controller.map if with_map else None,
        )
        self._store.keep_map(self.stored)
        if with_map:
            self._sum_up()

    def _sum_up(self) -> None:
        self.snapshot = saccade_map = self._controller.map.snapshot()
        miss_px = saccade_map.expected_miss_px
        self.expected_miss_px = miss_px and round(miss_px * Retina(*self.stored.size).scale, 1)
        self.field_count = len(saccade_map.sites)
        self._telemetry.map_changed(self.field_count, miss_px)


def _stance(stored: StoredMap) -> Stance:
    return Stance(np.array(stored.stance), stored.zoom) if stored.stance else Stance.at((0, 0))
