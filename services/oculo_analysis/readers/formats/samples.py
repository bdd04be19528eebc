"""Gathers raw samples into trials, in time order and with their measured rate."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from oculo.errors import OculoError
from oculo_analysis.readers import quality
from oculo_analysis.readers.formats import units
from oculo_analysis.readers.formats.rows import GazeRows, Where
from oculo_analysis.readers.trials import EYES, Array, RecordedTrial, Samples, Span, Tracking, grouped

NUMBERS = ("time", "left_x", "left_y", "right_x", "right_y")


def gaze_columns(rows: GazeRows) -> dict[str, tuple[str, str]]:
    """Each eye's x and y column. A single gaze point serves unless --eye asks for what is here."""
    pairs = {eye: (f"{eye}_x", f"{eye}_y") for eye in EYES} | {"": ("x", "y")}
    pairs = {eye: pair for eye, pair in pairs.items() if set(pair) <= set(rows.columns)}
    asked = EYES if rows.options.eye == "both" else [rows.options.eye]
    if "" in pairs and not all(eye in pairs for eye in asked):
        return {"": pairs[""]}
    return {eye: pair for eye, pair in pairs.items() if eye}


def typical_step(time: Array) -> float:
    """The time between samples, whatever the gaps, jitter, rounding and order of rows. NaN if unknown."""
    time = np.unique(time) if time.size < 20 else np.sort(time)
    lag = 10 if time.size >= 20 else 1
    if time.size <= lag:
        return np.nan
    stride = time.size // 100_000 + 1
    rough = float(np.median(time[lag::stride] - time[:-lag:stride])) / lag
    steps = time[1::stride] - time[:-1:stride]
    single = float(np.median(steps))
    if single < (mean := _mean_step(time)) / 10:
        # Most rows came in bursts: count from one's end to the next.
        ends = np.flatnonzero(np.diff(time[:100_000]) > mean / 2)
        return float(np.median(np.diff(time[ends]) / np.diff(ends))) if len(ends) > 2 else rough
    return single if 0 < single < rough / 1.6 else rough  # Where rows are often left out, ten span too much.


def _mean_step(time: Array) -> float:
    """Over enough samples to span a few bursts, and too few to span the pauses between trials."""
    lag, time = min(60, time.size // 2), time[:100_000]
    return float(np.median(time[lag:] - time[:-lag])) / lag if lag >= 10 else np.nan


def tracking_from(time_ms: Array, x: Array, y: Array) -> Tracking:
    step_ms = typical_step(time_ms[:100_000])
    return quality.tracking_of(Samples(time_ms, ((x, y),), 1000 / step_ms if step_ms > 0 else 1000.0))


def sample_trials(rows: GazeRows, *, time_unit: str | None = None) -> list[RecordedTrial]:
    """Trials from rows of one sample each, with NaN for lost gaze. Without times, --rate spaces them."""
    data, pairs = rows.data, gaze_columns(rows)
    gathered = list(rows.trials())
    time = None
    if "time" in data and gathered:
        rows.need_values("time")
        if not time_unit:
            times = data["time"].to_numpy()
            longest = max((times[where] for _, by_eye in gathered for where in by_eye.values()), key=len)
            _check_clock(rows, longest[:1_000_000], np.nan)
            step = typical_step(longest[:1_000_000])
            time_unit = units.time_unit(rows, "time", step, units.SAMPLE_STEP_MS, "step between samples")
            del times, longest
        if time_unit != "ms":
            data["time"] *= units.MS_PER[time_unit]
        time = data["time"].to_numpy()
    gaze = {eye: (data[x].to_numpy(), data[y].to_numpy()) for eye, (x, y) in pairs.items()}
    trials = []
    for trial, by_eye in gathered:
        tracks: dict[str, Samples] = {}
        for row_eye, where in by_eye.items():
            time_ms, where, rate_hz = _in_order(rows, time, where)
            tracks |= {
                eye or row_eye: Samples(time_ms, ((x[where], y[where]),), rate_hz)
                for eye, (x, y) in gaze.items()
            }
        start_ms = min(each.time_ms[0] for each in tracks.values())
        end_ms = max(each.end_ms for each in tracks.values())
        trials.append(replace(trial, tracks=tracks, span=Span(start_ms, end_ms)))
    running = {key: _runs_on(mine) for key, mine in grouped(trials, lambda trial: trial.recording).items()}
    return [replace(t, span=t.span._replace(running_clock=running[t.recording])) for t in trials]


def _in_order(rows: GazeRows, time: Array | None, where: Where) -> tuple[Array, Where, float]:
    stated = rows.options.rate
    if time is None:
        assert stated
        count = len(rows.data.index[where])
        return np.arange(0, count, dtype=float) * (1000 / stated), where, stated
    time_ms = time[where]
    step_ms = typical_step(time_ms[:1_000_000])
    as_stated = bool(stated and abs(_mean_step(np.sort(time_ms[:100_000])) * stated / 1000 - 1) < 0.15)
    _check_clock(rows, time_ms, np.nan if as_stated else step_ms)
    if (time_ms[1:] < time_ms[:-1]).any():
        rows.note("Samples were out of time order, and are sorted")
        where = np.r_[where][time_ms.argsort(kind="stable")]
        time_ms = time[where]
        step_ms = typical_step(time_ms[:1_000_000])
    if stated and as_stated and step_ms < 500 / stated:
        step_ms = 1000 / stated
    if step_ms > 1 and (in_burst := np.diff(time_ms) < step_ms / 4).mean() > 0.02:
        rows.note(
            "Samples were stamped as they arrived, in bursts, and are spread back over the gaps before those"
        )
        time_ms = _spread(time_ms, in_burst, step_ms)
    rate_hz = 1000 / step_ms if step_ms > 0 else stated or 1000.0  # A lone sample holds no fixation anyway.
    if stated and abs(rate_hz / stated - 1) > 0.05:
        rows.note(f"The times show {rate_hz:.0f} Hz, which is used in place of --rate {stated:g}")
    return time_ms, where, rate_hz


def _spread(time_ms: Array, with_next: NDArray[np.bool_], step_ms: float) -> Array:
    """A burst's last sample is on time. The others go a step apart before it, as far as there is room."""
    lasts = np.flatnonzero(~np.append(with_next, False))
    counts = np.diff(lasts, prepend=-1)
    spacing_ms = np.minimum(step_ms, np.diff(time_ms[lasts], prepend=-np.inf) / counts)
    to_last = np.repeat(lasts, counts) - np.arange(len(time_ms))
    return np.asarray(np.repeat(time_ms[lasts], counts) - to_last * np.repeat(spacing_ms, counts))


def _check_clock(rows: GazeRows, time: Array, step_ms: float) -> None:
    """Sorting mends stray rows, but would weave together two recordings that share a clock."""
    woven = False
    if backward := np.count_nonzero(time[1:] < time[:-1]):
        order = time.argsort(kind="stable")
        time = time[order]
        woven = bool(backward < time.size / 50 and np.count_nonzero(np.diff(order) != 1) > 20 * backward)
    # At 2,000 Hz, times in whole milliseconds come in pairs.
    doubled = step_ms > 0.55 and np.count_nonzero(time[1:] == time[:-1]) > max(10, time.size / 4)
    if doubled or woven:
        raise OculoError(
            f"{rows.table.source}, column {rows.header('time')}: the same times come more than once in a "
            "trial. Name the column that tells those rows apart, with --column trial=NAME, participant=NAME "
            "or eye=NAME. If they are one eye's samples, stamped in bursts, give their rate with --rate HZ."
        )


def _runs_on(recording: list[RecordedTrial]) -> bool:
    """A clock runs on where no two of its trials overlap."""
    starts, ends, _ = np.array(sorted(trial.span for trial in recording)).T
    return bool((starts[1:] > ends[:-1] - units.SAMPLE_STEP_MS[1]).all())
