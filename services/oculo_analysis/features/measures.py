"""The gaze measures of Schlesinger, Johnson and Amso (2014), section III.A, and the habituation rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Points = NDArray[np.float64]
"""Rows of x and y, in pixels."""

TRIAL = ["participant", "trial"]
WINDOW_TRIALS = 3
"""Early and late habituation are this many trials each."""
EARLIEST_HABITUATION = 5


@dataclass(frozen=True)
class Measure:
    label: str
    decimals: int

    @property
    def name(self) -> str:
        """The label without its unit."""
        return self.label.partition(" (")[0]


PAPERS_MEASURES = {
    "looking_time_s": Measure("Looking time (s)", 2),
    "fixations": Measure("Fixations", 2),
    "fixation_duration_s": Measure("Fixation duration (s)", 3),
    "salience": Measure("Salience", 3),
    "revisit_rate": Measure("Revisit rate", 3),
    "dispersion_px": Measure("Dispersion (px)", 1),
    "gaze_shift_px": Measure("Gaze shift (px)", 1),
    "residual_error": Measure("Residual error", 4),
    "mean_patch_error": Measure("Mean-patch error", 4),
}
"""By column name: the paper's eight, and the yardstick that goes beside the last."""
HELD_OUT_MEASURES = {
    "place_bits": Measure("Place (bits)", 2),
    "step_bits": Measure("Step (bits)", 2),
    "route_bits": Measure("Route (bits)", 2),
    "held_out_skill": Measure("Regression’s skill", 3),
    "srn_held_out_skill": Measure("Network’s skill", 3),
}
MEASURES = PAPERS_MEASURES | HELD_OUT_MEASURES


def nearest_pixel(points: Points) -> NDArray[np.intp]:
    """Halves round up, where numpy's own rounding would send them to the even neighbour."""
    return np.floor(points + 0.5).astype(np.intp)


def revisit_rate(points: Points, window_px: int) -> float:
    """The largest share of the fixations whose windows all cover one pixel."""
    pixels = nearest_pixel(points)
    # Windows overlap most at a pixel on one's left edge and on one's top edge, so only those are counted.
    edges = [np.unique(column) for column in pixels.T]
    (left, right), (top, bottom) = (
        np.searchsorted(edge, [column, column + window_px])
        for edge, column in zip(edges, pixels.T, strict=True)
    )
    visits = np.zeros([len(edge) for edge in edges], np.int32)
    for x0, x1, y0, y1 in zip(left, right, top, bottom, strict=True):
        visits[x0:x1, y0:y1] += 1
    return int(visits.max()) / len(points)


def dispersion_px(points: Points) -> float:
    """The mean distance from the fixations' centroid."""
    return float(np.linalg.norm(points - points.mean(axis=0), axis=1).mean())


def gaze_shift_px(points: Points) -> float:
    """The mean distance between successive fixations; NaN if there is only one."""
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).mean()) if len(points) > 1 else np.nan


def measure_trials(trials: pd.DataFrame, fixations: pd.DataFrame, window_px: int | None) -> pd.DataFrame:
    """Adds the seven gaze measures to `trials`. A trial without fixations has a looking time of 0.

    `fixations` has duration_ms, salience, x and y. Without `window_px`, x and y are not stimulus pixels, and
    the measures that need them stay empty.
    """
    grouped = fixations.assign(duration_s=fixations.duration_ms / 1000).groupby(TRIAL, sort=False)
    measures = pd.DataFrame(
        {
            "looking_time_s": grouped.duration_s.sum(min_count=1),
            "fixations": grouped.size(),
            "fixation_duration_s": grouped.duration_s.mean(),
            "salience": grouped.salience.mean(),
        }
    )
    points = fixations[["x", "y"]].to_numpy(float)
    paths = [points[grouped.indices[trial]] for trial in measures.index]
    measures[["revisit_rate", "dispersion_px", "gaze_shift_px"]] = (
        [(revisit_rate(path, window_px), dispersion_px(path), gaze_shift_px(path)) for path in paths]
        if window_px
        else np.nan
    )
    trials = trials.join(measures, on=TRIAL)
    trials.loc[trials.fixations.isna(), ["looking_time_s", "fixations"]] = 0
    return trials.astype({"fixations": int})


def habituated_at(looking_times_s: Sequence[float]) -> int | None:
    """The first trial, counted from 1, that ends three whose sum is under half that of the first three."""
    criterion_s = sum(looking_times_s[:WINDOW_TRIALS]) / 2 - 1e-9  # Exactly half is not under half.
    for trial in range(EARLIEST_HABITUATION, len(looking_times_s) + 1):
        if sum(looking_times_s[trial - WINDOW_TRIALS : trial]) < criterion_s:
            return trial
    return None
