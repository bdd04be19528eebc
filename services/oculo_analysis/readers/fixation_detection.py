"""Finds fixations in raw samples with I2MC, which is made for noisy data with gaps, such as infants'.

Hessels, Niehorster, Kemner and Hooge (2017), Behavior Research Methods 49, 1802-1823.
"""

import math
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from oculo_analysis.readers.axes import Axes
from oculo_analysis.readers.trials import XY, Array, Samples

SEED = 0
WINDOW_S = 0.2
PIECE_S = 60
"""Longer recordings are taken in pieces, which keeps time linear and lets progress show."""

_GLOBAL_RANDOM_STATE = threading.Lock()


def settings(rate_hz: float) -> dict[str, Any]:
    """I2MC's published defaults, with the downsampling cut to what a window at this rate can bear."""
    factors = next(
        f for least, f in [(195, [2, 5, 10]), (95, [2, 3, 5]), (45, [2, 3]), (0, [])] if rate_hz >= least
    )
    multiple = math.lcm(*factors)
    freq = max(20, round(rate_hz / multiple) * multiple)  # I2MC insists that each factor divides the rate.
    window_samples = int(WINDOW_S * freq)
    return {
        "freq": freq,
        "windowtime": WINDOW_S,
        "downsamples": factors,
        "downsampFilter": window_samples > 25,
    }


def detect(samples: Samples, axes: Axes, screen: XY | None) -> Iterator[tuple[Array, int]]:
    """Yields each piece's fixations (rows of onset_ms, duration_ms, x and y in pixels), and its length.

    The result depends on these samples alone, and numpy's global random state is left as it was.
    """
    start, most = 0, int(PIECE_S * samples.rate_hz)
    while start < len(samples.time_ms):
        stop = len(samples.time_ms)
        if stop - start > most * 1.25:
            stop = _cut_between_fixations(samples, start + most * 3 // 4, start + most, axes, screen)
        yield _detect_piece(samples, slice(start, stop), axes, screen), stop - start
        start = stop


def _cut_between_fixations(samples: Samples, first: int, last: int, axes: Axes, screen: XY | None) -> int:
    """The middle of the largest movement in a range, or of lost gaze where there is some that long."""
    reach = max(1, round(0.02 * samples.rate_hz))
    x, y = axes.to_px(*samples.gaze(slice(first, last)), screen)
    span = max(2, round(0.12 * samples.rate_hz))
    lost = np.convolve(np.isnan(x), np.ones(span), "same")
    if lost.max() >= span:
        return first + int(lost.argmax())
    moved = np.nan_to_num(np.hypot(x[reach:] - x[:-reach], y[reach:] - y[:-reach]))
    return first + int(moved.argmax()) + (reach + 1) // 2


def _detect_piece(samples: Samples, piece: slice, axes: Axes, screen: XY | None) -> Array:
    import I2MC

    time_ms, eyes = _evenly_spaced(samples, piece)
    width, height = screen or (1920, 1080)  # I2MC uses it only to bound the jump that it bridges in a gap.
    eyes = [axes.to_px(x, y, screen) for x, y in eyes]
    for x, y in eyes if screen else ():
        wild = (np.abs(x / width - 0.5) > 1.5) | (np.abs(y / height - 0.5) > 1.5)
        x[wild] = y[wild] = np.nan
    if not (eyes := [(x, y) for x, y in eyes if np.count_nonzero(~np.isnan(x)) > WINDOW_S * samples.rate_hz]):
        return np.empty((0, 4))
    names = ["average"] if len(eyes) == 1 else ["L", "R"]
    gaze = {
        f"{name}_{axis}": eye[i] for name, eye in zip(names, eyes, strict=True) for i, axis in enumerate("XY")
    }
    options = {
        "xres": width,
        "yres": height,
        "missingx": np.nan,
        "missingy": np.nan,
        "maxerrors": len(time_ms),
    }
    with _GLOBAL_RANDOM_STATE, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(SEED)  # noqa: NPY002
        try:
            found, _, _ = I2MC.I2MC(
                {"time": time_ms} | gaze, options | settings(samples.rate_hz), logging=False
            )
        finally:
            np.random.set_state(state)  # noqa: NPY002
    return np.column_stack([found[name] for name in ("startT", "dur", "xpos", "ypos")]).astype(float)


def _evenly_spaced(samples: Samples, piece: slice) -> tuple[Array, list[tuple[Array, Array]]]:
    """Puts lost samples where the file leaves rows out, as I2MC counts samples and never looks at times."""
    time_ms = samples.time_ms[piece]
    steps = np.rint(np.diff(time_ms) * samples.rate_hz / 1000).clip(1, samples.rate_hz * WINDOW_S)
    places = np.concatenate([[0], steps.astype(int).cumsum()])
    eyes = []
    for own_x, own_y in samples.eyes:
        x, y = np.full((2, places[-1] + 1), np.nan)
        x[places], y[places] = own_x[piece], own_y[piece]
        eyes.append((x, y))
    every = np.arange(places[-1] + 1)
    last_real = np.searchsorted(places, every, "right") - 1
    return time_ms[last_real] + (every - places[last_real]) * 1000 / samples.rate_hz, eyes
