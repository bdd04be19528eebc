"""Finds targets in a picture. docs/detectors.md says how to add a detector."""

import functools
from importlib.metadata import entry_points

from oculo.errors import Code, OculoError
from oculo.messages.camera import Target
from oculo_camera.detectors.base import Detector
from oculo_camera.detectors.colour import NAMED_COLOURS, ColourBlobs
from oculo_camera.detectors.motion import Change
from oculo_camera.detectors.people import Faces, People
from oculo_camera.detectors.tags import Tags
from oculo_camera.detectors.weights import ModelFolder

__all__ = ["Detector", "Target", "create", "names"]

BUILT_IN: dict[str, type[Detector]] = {
    "colour": ColourBlobs,
    "color": ColourBlobs,
    "motion": Change,
    "tag": Tags,
}
NETWORKS: dict[str, type[People | Faces]] = {"person": People, "face": Faces}


@functools.cache
def names() -> list[str]:
    """Those that need no argument."""
    added = sorted(entry_points(group="oculo.detectors").names)
    return [*NETWORKS, "motion", "tag", *NAMED_COLOURS, *added]


def create(description: str, models: ModelFolder | None = None) -> Detector:
    """From NAME or NAME:ARGUMENT, such as `tag:7`. A colour needs no name before it."""
    name, _, argument = description.strip().partition(":")
    name = name.lower()
    if name in NAMED_COLOURS or name.startswith("#"):
        return ColourBlobs(name)
    if name in BUILT_IN:
        return BUILT_IN[name](argument)
    if name in NETWORKS:
        return NETWORKS[name](argument, models)
    added = entry_points(group="oculo.detectors")
    if name not in added.names:
        choices = ", ".join([*names(), "colour:RRGGBB", "tag:ID"])
        raise OculoError(f"There is no detector '{name}'. Choose from: {choices}.", Code.INVALID)
    detector: Detector = added[name].load()(argument)
    return detector
