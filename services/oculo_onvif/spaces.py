"""ONVIF's coordinate spaces: which ones a head offers, and the numbers that are given in them."""

from typing import Any, NamedTuple

from oculo.client.status import Status
from oculo_onvif import soap
from oculo_onvif.soap import Element, Fault, tt

DEGREES = 180.0
"""What 1 stands for in the generic spaces of position and of translation."""
DEAD_MAN_S, LONGEST_DRIVE_S = 5, 60
"""How long a continuous move lasts unless it says, and the most that it may say."""


class PtzSpace(NamedTuple):
    listed_as: str
    path: str
    low: int = -1

    @property
    def uri(self) -> str:
        return f"http://www.onvif.org/ver10/tptz/{self.path}"

    @property
    def is_zoom(self) -> bool:
        return self.path.startswith("Zoom")

    def described(self, maker: Any) -> Any:
        bounds = [axis(tt.Min(self.low), tt.Max(1)) for axis in (tt.XRange, tt.YRange)]
        return maker(tt.URI(self.uri), *bounds[: 1 if self.is_zoom else 2])


POSITION = PtzSpace("AbsolutePanTiltPositionSpace", "PanTiltSpaces/PositionGenericSpace")
ZOOM_POSITION = PtzSpace("AbsoluteZoomPositionSpace", "ZoomSpaces/PositionGenericSpace", low=0)
PICTURE = PtzSpace("RelativePanTiltTranslationSpace", "PanTiltSpaces/TranslationSpaceFov")
TRANSLATION = PtzSpace("RelativePanTiltTranslationSpace", "PanTiltSpaces/TranslationGenericSpace")
ZOOM_TRANSLATION = PtzSpace("RelativeZoomTranslationSpace", "ZoomSpaces/TranslationGenericSpace")
VELOCITY = PtzSpace("ContinuousPanTiltVelocitySpace", "PanTiltSpaces/VelocityGenericSpace")
ZOOM_VELOCITY = PtzSpace("ContinuousZoomVelocitySpace", "ZoomSpaces/VelocityGenericSpace")

_IN_SCHEMA_ORDER = POSITION, ZOOM_POSITION, PICTURE, TRANSLATION, ZOOM_TRANSLATION, VELOCITY, ZOOM_VELOCITY


class PtzVector(NamedTuple):
    space: PtzSpace
    x: float
    y: float = 0.0


def read(arguments: Element, name: str, *spaces: PtzSpace) -> PtzVector | None:
    """The pan and tilt, or the zoom, of the argument with this name. The first space is the default."""
    part = soap.child(arguments, f"{name}/{'Zoom' if spaces[0].is_zoom else 'PanTilt'}")
    if part is None:
        return None
    axes = "x" if spaces[0].is_zoom else "xy"
    numbers = [soap.value(soap.NUMBER, part.get(axis), f"{name}'s {axis}") for axis in axes]
    # Clients reuse a status's position as a template, and leave its space on a part that they set to 0.
    unnamed = not part.get("space") or not any(numbers)
    if not (space := next((each for each in spaces if unnamed or each.uri == part.get("space")), None)):
        raise Fault(f"{name} is in a space that is not offered.", "InvalidArgVal", "SpaceNotSupported")
    if not all(space.low <= number <= 1 for number in numbers):
        raise Fault(f"{name} must lie between {space.low} and 1.", "InvalidArgVal", f"Invalid{name}")
    return PtzVector(space, *numbers)


def position(status: Status) -> Any:
    """A head that has learned nothing is where its home will be."""
    x, y = (min(max(degrees / DEGREES, -1.0), 1.0) for degrees in status.degrees or (0, 0))
    zoom = None if status.zoom is None else tt.Zoom(x=min(status.zoom, 1.0), space=ZOOM_POSITION.uri)
    return tt.Position(tt.PanTilt(x=x, y=y, space=POSITION.uri), zoom)


def listed(status: Status) -> list[Element]:
    return [space.described(getattr(tt, space.listed_as)) for space in _offered(status)]


def configuration(maker: Any, status: Status) -> Any:
    # The schema misspells the first.
    defaults = [
        tt(f"Default{space.listed_as}".replace("AbsolutePanTilt", "AbsolutePantTilt"), space.uri)
        for space in _offered(status)
        if space is not TRANSLATION
    ]
    return maker(
        tt.Name(status.head),
        tt.UseCount(1),
        tt.NodeToken(status.head),
        *defaults,
        tt.DefaultPTZTimeout(f"PT{DEAD_MAN_S}S"),
        None if status.zoom is None else tt.ZoomLimits(ZOOM_POSITION.described(tt.Range)),
        token=status.head,
    )


def _offered(status: Status) -> list[PtzSpace]:
    return [space for space in _IN_SCHEMA_ORDER if status.zoom is not None or not space.is_zoom]
