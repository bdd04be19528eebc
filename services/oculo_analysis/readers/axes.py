"""What a file's positions measure, and how they become pixels from the top left."""

from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Along = TypeVar("Along", float, NDArray[np.float64])


class Origin(NamedTuple):
    """Where (0, 0) is, as shares of the width and height from the top left."""

    x: float
    y: float
    y_up: bool


TOP_LEFT, CENTRE, BOTTOM_LEFT = Origin(0, 0, False), Origin(0.5, 0.5, True), Origin(0, 1, True)
ORIGINS = {"top-left": TOP_LEFT, "centre": CENTRE, "bottom-left": BOTTOM_LEFT}


class Axes(NamedTuple):
    units: Literal["px", "fraction", "norm", "height"] = "px"
    """A fraction is 0..1 across each side. The last two are PsychoPy's: ±1 across each side, and heights."""
    origin: Origin = TOP_LEFT
    medium: Literal["screen", "surface", "scene"] = "screen"
    """Head-mounted gaze is in its scene video, or mapped from there to a surface."""
    px_per_unit: float = 1.0
    """For degrees, which are counted as pixels of another size."""

    @property
    def needs_size(self) -> bool:
        return self.units != "px" or self.origin != TOP_LEFT

    def scale(self, size: tuple[float, float] | None) -> tuple[float, float]:
        """Pixels to a unit, across and down."""
        width, height = size or (1, 1)
        scales = {"fraction": (width, height), "norm": (width / 2, height / 2), "height": (height, height)}
        return scales.get(self.units, (self.px_per_unit, self.px_per_unit))

    def to_px(self, x: Along, y: Along, size: tuple[float, float] | None) -> tuple[Along, Along]:
        """Without the medium's size, fractions and norm give fractions from the top left."""
        (width, height), (across, down) = size or (1, 1), self.scale(size)
        down = -down if self.origin.y_up else down
        return self.origin.x * width + across * x, self.origin.y * height + down * y


LISTED_AXES = {
    "stimulus_px": Axes(),
    "screen_px": Axes(),
    "screen_fraction": Axes("fraction"),
    "surface_px": Axes(medium="surface"),
    "surface_fraction": Axes("fraction", medium="surface"),
    "scene_px": Axes(medium="scene"),
    "scene_fraction": Axes("fraction", medium="scene"),
}
"""By the word in the `coordinates` column of `oculo fixations`."""
