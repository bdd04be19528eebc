"""Gathers raw samples into trials, in time order and with their measured rate."""

from dataclasses import replace

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.formats import units
from oculo_analysis.readers.formats.rows import GazeRows, Where
from oculo_analysis.readers.trials import EYES, Array, RecordedTrial, Samples, Span, grouped

NUMBERS = ("time", "left_x", "left_y", "right_x", "right_y")
LOST_CODES = (0.0, -1.0, -999.0, -9999.0, 9999.0, -32768.0, 1e8)


def gaze_columns(rows: GazeRows) -> dict[str, tuple[str, str]]:
    """Each eye's x and y column. A single gaze point serves unless --eye asks for one that is here."""
    pairs = {eye: (f"{eye}_x", f"{eye}_y") for eye in EYES} | {"": ("x", "y")}
    pairs = {eye: pair for eye, pair in pairs.items() if set(pair) <= set(rows.columns)}
    if "" in pairs and rows.options.eye not in pairs:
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
    return single if 0 < single < rough / 1.6 else rough  # Where rows are often left out, ten span too much.


def sample_trials(rows: GazeRows, *, fractions: bool, time_unit: str | None = None) -> list[RecordedTrial]:
    """Trials from rows of one sample each, with NaN for lost gaze. Without times, --rate spaces them."""
    data, pairs = rows.data, gaze_columns(rows)
    if fractions:
        _to_pixels(rows, pairs)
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
                eye or row_eye: Samples(time_ms, x[where], y[where], rate_hz) for eye, (x, y) in gaze.items()
            }
        start_ms = min(each.time_ms[0] for each in tracks.values())
        end_ms = max(each.time_ms[-1] + 1000 / each.rate_hz for each in tracks.values())
        trials.append(replace(trial, tracks=tracks, span=Span(start_ms, end_ms)))
    running = {key: _runs_on(mine) for key, mine in grouped(trials, lambda trial: trial.recording).items()}
    return [replace(t, span=t.span._replace(running_clock=running[t.recording])) for t in trials]


def _to_pixels(rows: GazeRows, pairs: dict[str, tuple[str, str]]) -> None:
    if not rows.options.screen:
        raise OculoError(
            f"{rows.table.source} gives gaze as fractions of the screen, and finding fixations needs pixels. "
            "Give the screen's size, as in --screen 1920x1080."
        )
    for pair in pairs.values():
        for name, pixels in zip(pair, rows.options.screen, strict=True):
            rows.data[name] *= pixels


def _in_order(rows: GazeRows, time: Array | None, where: Where) -> tuple[Array, Where, float]:
    stated = rows.options.rate
    if time is None:
        assert stated
        count = len(rows.data.index[where])
        return np.arange(0, count, dtype=float) * (1000 / stated), where, stated
    time_ms = time[where]
    step_ms = typical_step(time_ms[:1_000_000])
    _check_clock(rows, time_ms, step_ms)
    if (time_ms[1:] < time_ms[:-1]).any():
        rows.note("Samples were out of time order, and are sorted")
        where = np.r_[where][time_ms.argsort(kind="stable")]
        time_ms = time[where]
        step_ms = typical_step(time_ms[:1_000_000])
    rate_hz = 1000 / step_ms if step_ms > 0 else stated or 1000.0  # A lone sample holds no fixation anyway.
    if stated and abs(rate_hz / stated - 1) > 0.05:
        rows.note(f"The times show {rate_hz:.0f} Hz, which is used in place of --rate {stated:g}")
    return time_ms, where, rate_hz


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
            "or eye=NAME."
        )


def _runs_on(recording: list[RecordedTrial]) -> bool:
    """A clock runs on where no two of its trials overlap."""
    starts, ends, _ = np.array(sorted(trial.span for trial in recording)).T
    return bool((starts[1:] > ends[:-1] - units.SAMPLE_STEP_MS[1]).all())
