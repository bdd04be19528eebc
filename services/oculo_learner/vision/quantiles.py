"""Quantiles of a few dozen values, in a tenth of numpy's time. A saccade needs thirty of them."""

import numpy as np
from numpy.typing import ArrayLike

from oculo_learner.vision.coordinates import Array


def quantile(values: ArrayLike, share: float) -> Array:
    """Along the first axis, which must not be empty."""
    ordered = np.sort(values, axis=0)
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[int(below) + (part > 0)]
    return np.asarray(low + part * (high - low))


def median(values: ArrayLike) -> Array:
    return quantile(values, 0.5)
