"""Track loss and precision, from raw samples.

Track loss is the share of a trial's time with no gaze, whether its rows are marked as lost or are missing.
Precision is the root-mean-square distance between successive samples. It is taken in short windows, whose
median leaves out the saccades.
"""

from collections.abc import Iterable, Iterator
from math import nan
from typing import NamedTuple

import numpy as np

from oculo_analysis.readers.trials import Array, Samples, Tracking, Trial

WINDOW_MS = 200
_MISSING_ROW_STEPS = 1.75
_PIECE = 1_000_000


def tracking_of(samples: Samples) -> Tracking:
    return joined(_in_pieces(samples))


def joined(parts: Iterable[Tracking]) -> Tracking:
    valid, windows, ends_ms = zip(*parts, strict=True)
    return Tracking(np.concatenate(valid), np.concatenate(windows), max(ends_ms))


def _in_pieces(samples: Samples) -> Iterator[Tracking]:
    for start in range(0, len(samples.time_ms), _PIECE):
        rows = slice(start, start + _PIECE)
        yield _of_piece(samples.time_ms[rows], *samples.gaze(rows), 1000 / samples.rate_hz)


def _of_piece(time_ms: Array, x: Array, y: Array, step_ms: float) -> Tracking:
    valid = ~np.isnan(x + y)
    adjacent = np.diff(time_ms) < max(_MISSING_ROW_STEPS * step_ms, 1.01)  # Times may be whole milliseconds.
    linked = valid[:-1] & valid[1:] & adjacent
    ends_ms = np.where(np.append(adjacent, False), np.roll(time_ms, -1), time_ms + step_ms)
    runs = np.c_[time_ms[valid & ~np.append(False, linked)], ends_ms[valid & ~np.append(linked, False)]]
    numbers, window, counts = np.unique(time_ms[1:][linked] // WINDOW_MS, False, True, True)
    squares = [np.bincount(window, np.diff(axis)[linked] ** 2) / counts for axis in (x, y)]
    windows = np.column_stack([(numbers + 0.5) * WINDOW_MS, *squares])
    return Tracking(runs, windows[counts >= WINDOW_MS / step_ms / 2], float(ends_ms[-1]))


class Quality(NamedTuple):
    """From the stimulus's onset to the trial's end. Without samples, each is NaN."""

    track_loss: float = nan
    precision_px: float = nan
    tracked_s: float = nan


def measure(trial: Trial) -> Quality:
    start_ms, end_ms, _ = trial.span
    start_ms = start_ms if trial.shown.onset_ms is None else max(start_ms, trial.shown.onset_ms)
    parts = list(trial.tracking)
    for samples in (track for track in trial.tracks if isinstance(track, Samples)):
        parts.append(Tracking(np.empty((0, 2)), np.empty((0, 3)), samples.end_ms))
        parts += _in_pieces(samples.between(start_ms, end_ms))
    if not parts:
        return Quality()
    valid, windows, recorded_to_ms = joined(parts)
    if (end_ms := min(end_ms, recorded_to_ms)) <= start_ms:
        return Quality()
    tracked_ms = float(np.diff(valid.clip(start_ms, end_ms)).sum())
    squares = windows[(windows[:, 0] >= start_ms) & (windows[:, 0] < end_ms), 1:]
    distances = np.sqrt(squares @ np.square(trial.recorded.axes.scale(trial.shown.screen)))
    loss = max(round(1 - tracked_ms / (end_ms - start_ms), 6), 0.0)
    return Quality(loss, float(np.median(distances)) if len(distances) else nan, tracked_ms / 1000)
