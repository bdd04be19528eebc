"""One head's named views, and which view is its home."""

import threading

import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import MOST_PRESETS
from oculo.messages.motor import MotorState, Pose
from oculo_learner.maps.observations import Stance, StoredView
from oculo_learner.store import HeadStore, StoredPreset, StoredPresets

HOME = "home"


class PresetBook:
    """Names are told apart without regard to case, or to spaces around them."""

    def __init__(self, store: HeadStore) -> None:
        self._store = store
        self._changing = threading.Lock()

    @property
    def all(self) -> list[StoredPreset]:
        if self._store.presets is None:
            raise OculoError(
                "This head's presets are damaged, or from a newer Oculo. They are left as they are."
            )
        return self._store.presets.presets

    def home(self, declared: Pose | None, first_view: StoredView | None, units: str | None) -> Stance | None:
        """The preset of that name; or else the pose in the motor's URL; or else where learning began."""
        saved = self._store.presets and self._named(HOME)
        if saved and saved.units == (units or saved.units):
            return saved.view.restore()
        return Stance.at(declared) if declared else first_view.restore() if first_view else None

    def view(self, name: str, units: str) -> Stance:
        if (preset := self._require(name)).units != units:
            raise OculoError(
                f"'{preset.name}' is in {preset.units}, and this head counts in {units}. Save it again.",
                Code.INVALID,
            )
        return preset.view.restore()

    def between(self, names: tuple[str, str], motor: MotorState) -> tuple[Pose, Pose]:
        """The least pose and the most. An axis on which the two presets hardly differ is left free."""
        poses = np.sort([self.view(name, motor.units).pose for name in names], axis=0)
        free = np.ptp(poses, axis=0) < [axis.probe / 2 for axis in motor.axes]
        if free.all():
            raise OculoError(
                "Those two presets point the same way. Give opposite corners of the stage.", Code.INVALID
            )
        least, most = np.where(
            free, np.transpose([(axis.low, axis.high) for axis in motor.axes]), poses
        ).tolist()
        return tuple(least), tuple(most)

    def save(self, name: str, stance: Stance, units: str) -> None:
        with self._changing:
            others = [preset for preset in self.all if preset is not self._named(name)]
            if len(others) >= MOST_PRESETS:
                raise OculoError(f"A head has at most {MOST_PRESETS} presets. Delete one.", Code.FULL)
            self._keep([*others, StoredPreset(name=name.strip(), view=StoredView.of(stance), units=units)])

    def delete(self, name: str) -> None:
        with self._changing:
            gone = self._require(name)
            self._keep([preset for preset in self.all if preset is not gone])

    def _keep(self, presets: list[StoredPreset]) -> None:
        self._store.replace_presets(StoredPresets(presets=sorted(presets, key=lambda each: _key(each.name))))

    def _named(self, name: str) -> StoredPreset | None:
        key = _key(name)
        return next((preset for preset in self.all if _key(preset.name) == key), None)

    def _require(self, name: str) -> StoredPreset:
        if preset := self._named(name):
            return preset
        raise OculoError(f"There is no preset '{name.strip()}'. See `oculo preset list`.", Code.NOT_FOUND)


def is_home(name: str) -> bool:
    return _key(name) == HOME


def _key(name: str) -> str:
    return name.strip().casefold()
