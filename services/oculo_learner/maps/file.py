"""A map as JSON: the same text in the store and in an exported file."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt, ValidationError

from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Message
from oculo.messages.camera import DetectorName
from oculo.messages.learner import LearnerName
from oculo_learner.maps.observations import StoredStance, StoredView, ZoomShare
from oculo_learner.maps.paper import PaperMap, StoredPaperMap
from oculo_learner.maps.scene.map import SceneMap
from oculo_learner.maps.scene.stored import Format1Belief, StoredSceneMap

FORMAT = 2


class _Cover(Message):
    oculo_map: int


class _Format1Map(Message, extra="allow"):
    belief: Format1Belief | None = None


class _Format1(Message, extra="allow"):
    map: _Format1Map


class StoredMap(Message):
    oculo_map: Literal[2] = 2
    """The format's version."""
    units: str | None = None
    size: tuple[PositiveInt, PositiveInt] = (640, 480)
    """Of the latest picture."""
    stance: StoredStance | None = None
    zoom: ZoomShare = 0.0
    first_view: StoredView | None = None
    """Where the head was before its first move."""
    still_target: DetectorName | None = None
    moves: Annotated[int, Field(ge=0)] = 0
    map: Annotated[StoredSceneMap | StoredPaperMap, Field(discriminator="learner")]

    @property
    def text(self) -> str:
        """It is saved after every move. Nearly all of it is pairs, and each is written out only once."""
        belief = self.map.belief if isinstance(self.map, StoredSceneMap) else None
        pairs = ",".join(pair.text for pair in belief.pairs) if belief else ""
        rest = self.model_dump_json(exclude={"map": {"belief": {"pairs"}}})
        return rest.replace('"belief":{', f'"belief":{{"pairs":[{pairs}],')

    def restore(self) -> SceneMap | PaperMap:
        return SceneMap(self.map) if isinstance(self.map, StoredSceneMap) else PaperMap(self.map)


def blank(learner: LearnerName) -> StoredMap:
    return StoredMap(map=StoredSceneMap() if learner == "scene" else StoredPaperMap())


def parse(text: str | bytes, learner: LearnerName) -> StoredMap:
    try:
        if (version := _Cover.model_validate_json(text).oculo_map) > FORMAT:
            raise OculoError(
                f"The map has format {version}, from a newer Oculo; this one reads {FORMAT}.", Code.BAD_MAP
            )
        stored = (
            StoredMap.model_validate(_from_format_1(text))
            if version == 1
            else StoredMap.model_validate_json(text)
        )
    except ValidationError as error:
        raise OculoError(f"The map is damaged, or is no map ({explain(error)}).", Code.BAD_MAP) from None
    if stored.map.learner != learner:
        raise OculoError(
            f"The map is the {stored.map.learner} learner's, and the {learner} learner is running. "
            f"Start Oculo with --learner {stored.map.learner}.",
            Code.BAD_MAP,
        )
    return stored


def _from_format_1(text: str | bytes) -> dict[str, object]:
    old = _Format1.model_validate_json(text)
    belief = old.map.belief and old.map.belief.migrated()
    return dict(old) | {"oculo_map": 2, "map": dict(old.map) | {"belief": belief}}
