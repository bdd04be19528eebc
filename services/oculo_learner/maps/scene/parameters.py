"""The numbers of the camera model, in named blocks, with what is known of each before a camera is seen.

Angles are in radians. Each name is stored in a map, so changing what one means takes a new format.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oculo_learner.vision.coordinates import Array

PAN_KNOTS = np.radians(np.arange(0, 360, 30))
TILT_KNOTS = np.radians(np.arange(-90, 91, 15))
SAG_KNOTS = np.radians(np.arange(0, 360, 45))
"""Where the bumps of each smooth correction lie, from the geometry's origin."""
ZOOM_KNOTS = np.array([0, 0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.53, 0.65, 0.75, 0.83, 0.9, 0.95, 1, 1.3, 2])
"""Close together at both ends: some lenses do most of their zooming at one, and some at the other."""
_ZOOM_SPREAD = 10, 7, 5, 3.5, 2.5, 1.8, 1.5, 1.5, 1.5, 1.6, 1.9, 2.3, 2.8, 3.5, 2.5, 2.5


class ParameterBlock(NamedTuple):
    size: int
    usual: float
    spread: ArrayLike
    lowest: ArrayLike
    highest: ArrayLike


BLOCKS = {
    "log_focal": ParameterBlock(1, np.log(550), 1.0, 4.5, 11.5),
    "perspective": ParameterBlock(1, 0.7, 0.5, 1e-3, 1.5),  # 1 is a pinhole, and 0 an equidistant fisheye.
    "distortion": ParameterBlock(2, 0, (0.1, 0.02), (-0.4, -0.2), (1.0, 0.5)),
    "log_aspect": ParameterBlock(1, 0, 0.1, -0.7, 0.7),
    "centre": ParameterBlock(2, 0, 12, -200, 200),
    "roll": ParameterBlock(1, 0, 3, -1e3, 1e3),
    "yaw": ParameterBlock(1, 0, 0.08, -1, 1),
    "skew": ParameterBlock(1, 0, 0.04, -0.5, 0.5),
    "pitch": ParameterBlock(1, 0, 0.7, -1e3, 1e3),
    "log_gain": ParameterBlock(2, 0, 1.5, -30, 10),  # Radians for each motor unit.
    "backlash": ParameterBlock(2, 0, 0.02, 0, 0.3),
    "pan_correction": ParameterBlock(len(PAN_KNOTS), 0, 0.03, -0.2, 0.2),
    "tilt_correction": ParameterBlock(len(TILT_KNOTS), 0, 0.014, -0.1, 0.1),
    "sag": ParameterBlock(len(SAG_KNOTS), 0, 0.008, -0.1, 0.1),  # Of the tilt, along the pan.
    "zoom_slope": ParameterBlock(
        len(ZOOM_KNOTS), 2.3, _ZOOM_SPREAD, -50, 200
    ),  # Of the log of the magnification.
    "wander_x": ParameterBlock(3, 0, 15, -400, 400),  # Of the centre, by each power of the zoom.
    "wander_y": ParameterBlock(3, 0, 15, -400, 400),
}

_ENDS = np.cumsum([block.size for block in BLOCKS.values()]).tolist()
PLACES = {name: slice(end - BLOCKS[name].size, end) for name, end in zip(BLOCKS, _ENDS, strict=True)}
COUNT: int = _ENDS[-1]
USUAL, SPREAD, LOWEST, HIGHEST = (
    np.concatenate([np.full(block.size, block[column], float) for block in BLOCKS.values()])
    for column in range(1, 5)
)

LOG_FOCAL, PERSPECTIVE, LOG_ASPECT, ROLL, YAW, SKEW, PITCH = (
    PLACES[name].start for name in ("log_focal", "perspective", "log_aspect", "roll", "yaw", "skew", "pitch")
)
DISTORTION, CENTRE, LOG_GAIN, BACKLASH, ZOOM_SLOPE = (
    PLACES[name] for name in ("distortion", "centre", "log_gain", "backlash", "zoom_slope")
)
OPTICS, GEARS, CURVES = slice(PITCH), slice(PITCH, BACKLASH.stop), slice(BACKLASH.stop, COUNT)
"""What acts on each ray; what turns motor values into angles; and the weights of the smooth curves."""

FLAWS = PLACES["skew"], slice(BACKLASH.stop, ZOOM_SLOPE.start)
FLAW_SCALES = 0.001, 0.2, 1.0
"""A flaw's spread is its block's times one of these. It is the first until the evidence asks for more."""

_APART = np.subtract.outer(*[np.arange(len(ZOOM_KNOTS))] * 2)
_UNCORRELATE = np.eye(COUNT)
_UNCORRELATE[ZOOM_SLOPE, ZOOM_SLOPE] = np.linalg.inv(
    0.3 + 0.7 * np.exp(-((_APART / 3) ** 2) / 2) + 0.002 * (_APART == 0)
)


class Prior(NamedTuple):
    mean: Array
    spread: Array

    @property
    def precision(self) -> Array:
        return _UNCORRELATE / np.outer(self.spread, self.spread)

    def flaw_scale(self, flaw: slice) -> float:
        return float(self.spread[flaw.start] / SPREAD[flaw.start])

    def with_flaws(self, scale: float, *flaws: slice) -> "Prior":
        """With the spread of these flaws, or of all, at this scale."""
        spread = self.spread.copy()
        for flaw in flaws or FLAWS:
            spread[flaw] = scale * SPREAD[flaw]
        return Prior(self.mean, spread)


def flawless(mean: Array) -> Prior:
    return Prior(mean, SPREAD).with_flaws(FLAW_SCALES[0])
