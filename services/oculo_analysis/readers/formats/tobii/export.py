"""What Tobii Studio and Pro Lab exports share: a row for each sample, with events in between.

Each sample's row repeats the stimulus on show and the fixation that the sample is part of.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
import pandas as pd

from oculo_analysis.readers.formats import samples, units
from oculo_analysis.readers.formats.rows import FIXATION, PLACEMENT, GazeRows, GazeTable, changes
from oculo_analysis.readers.tabular.table import key
from oculo_analysis.readers.trials import EYES, Array, RecordedTrial, Span

NUMBERS = (*samples.NUMBERS, "gaze_x", "gaze_y", "index", "screen_width", "screen_height")
NO_STIMULUS = r"(?i)|no media|eye ?tracker calibration|instruction element"
_STIMULUS_STARTS = r"(?i)(image|movie|video)(stimulus)?start"
_EVENT_TO_SAMPLE_MS = 100
_LATE_START_MS = 2000
_RECORDING = ["participant", "session"]


def read_trials(rows: GazeRows, is_sample: "pd.Series[bool]") -> list[RecordedTrial]:
    """One trial for each showing of a stimulus; the stretches in between are trials to skip.

    `rows` holds `time` in ms, and either each fixation's `index`, `duration_ms`, `x` and `y` (screen pixels
    wherever the stimulus's corner is given), or raw gaze.
    """
    rows.need_values("time")
    for name in (*_RECORDING, "event"):
        if name not in rows.data:
            rows.data[name] = pd.Categorical.from_codes(np.zeros(len(rows.data), np.int8), pd.Index([""]))
    events = rows.data[~is_sample]
    events = events[events["event"].str.fullmatch(_STIMULUS_STARTS)]
    starts = {key: np.sort(mine["time"]) for key, mine in events.groupby(_RECORDING, observed=True)}
    if not is_sample.any():
        return []
    rows.data = pd.concat(
        _label(mine, starts.get(tuple(mine[_RECORDING].iloc[0]), np.empty(0)), rows.axes.medium == "screen")
        for mine in _recordings(rows.data if is_sample.all() else rows.data[is_sample])
    )
    trials = _with_fixations(rows) if "index" in rows.data else _with_samples(rows)
    by_fixation = "index" in rows.data and rows.data["index"].iloc[:1000].is_unique
    return [_as_showing(trial, by_fixation=by_fixation) for trial in trials]


def _as_showing(trial: RecordedTrial, *, by_fixation: bool) -> RecordedTrial:
    """A trial starts with its stimulus. Without one it is the recording, unless its samples start late."""
    start_ms, end_ms, _ = trial.span
    if trial.shown.onset_ms is not None and trial.axes.medium == "screen":
        start_ms = min(start_ms, trial.shown.onset_ms)
    elif not trial.name and (by_fixation or start_ms < _LATE_START_MS):
        start_ms = 0.0
    if trial.name.startswith("gap "):
        trial = replace(trial, phase="skip", shown=replace(trial.shown, onset_ms=None))
    return replace(trial, span=Span(start_ms, end_ms, running_clock=True))


def _recordings(data: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Each recording's samples in time order. Exports are large, so rows are copied only if out of place."""
    if data[_RECORDING][changes(data, _RECORDING)].duplicated().any():
        data = data.sort_values(_RECORDING, kind="stable")
    for start, stop in pairwise([*np.flatnonzero(changes(data, _RECORDING)), len(data)]):
        mine = data.iloc[start:stop]
        yield mine if mine["time"].is_monotonic_increasing else mine.sort_values("time", kind="stable")


def _label(session: pd.DataFrame, start_events: Array, on_screen: bool) -> pd.DataFrame:
    """Adds to one recording's samples each one's trial, and the onset of its stimulus."""
    showing = [name for name in ("stimulus", "element") if name in session]
    if not showing and "shown_width" in session and session["shown_width"].count():
        # With no names, only the media's size tells one showing from the next.
        showing = [name for name in ("shown_width", "shown_height") if name in session]
    if "trial" in session or not showing or not on_screen:
        return session
    time = session["time"].to_numpy()
    new = changes(session, showing)
    onsets = {}
    firsts = np.flatnonzero(new)
    for event in start_events:
        nearest = firsts[np.abs(time[firsts] - event).argmin()]
        if abs(time[nearest] - event) > _EVENT_TO_SAMPLE_MS:  # The same stimulus again, or no samples.
            if (nearest := np.searchsorted(time, event)) == len(time):
                continue
            new[nearest] = True
        onsets[nearest] = event
    shown = session[new]
    if "stimulus" in shown:
        idle = shown["stimulus"].astype(str).str.fullmatch(NO_STIMULUS) | shown.get("no_media", False)
    else:
        idle = shown["shown_width"].isna()
    trial_numbers, gap_numbers = count(1), count(1)
    names = [f"gap {next(gap_numbers)}" if gap else str(next(trial_numbers)) for gap in idle]
    run = new.cumsum(dtype=np.int32) - 1
    session["trial"] = pd.Categorical.from_codes(run, pd.Index(names))
    onset_ms = np.array([onsets.get(first, time[first]) for first in np.flatnonzero(new)])
    session["stimulus_onset_ms"] = onset_ms[run]
    for name in set(PLACEMENT) & set(session):  # Media may move or scroll. Its first place is used.
        session[name] = session[name].groupby(run).transform("first")
    return session


def _with_fixations(rows: GazeRows) -> list[RecordedTrial]:
    data = rows.data
    first = data["index"].notna() & ~data.duplicated([*_RECORDING, "index"])
    rows.refuse("duration_ms", first & ~(data["duration_ms"] >= 0), "the fixation's duration is missing")
    fixations = data.assign(onset_ms=data["time"])[FIXATION].to_numpy(float)
    is_first = first.to_numpy()
    sampled = {"gaze_x", "gaze_y"} <= set(data) and len(data) > 2 * is_first.sum()
    gaze = _blanked(rows, "gaze") if sampled else None
    trials = []
    for trial, by_eye in rows.trials():
        mine = fixations[own := by_eye[""]]
        trial = replace(trial, tracks={"": mine[is_first[own]]}, span=Span(mine[0, 0], mine[-1, 0]))
        if gaze:
            trial = replace(
                trial, tracking={"": samples.tracking_from(mine[:, 0], gaze[0][own], gaze[1][own])}
            )
        trials.append(trial)
    return trials


def _blanked(rows: GazeRows, point: str) -> tuple[Array, Array]:
    """The point's x and y, with NaN where it was lost. That of both eyes is lost if each is."""
    x, y = (f"{point}_{axis}".lstrip("_") for axis in "xy")
    grades = [
        name
        for name in rows.data
        if str(name).endswith("_validity") and (point not in EYES or point in str(name))
    ]
    if grades:
        rows.data[x] = rows.data[x].mask(rows.data[grades].isin(["2", "3", "4", "Invalid"]).all(axis=1))
    units.blank_lost(rows, x, y, units.LOST_CODES)
    return rows.data[x].to_numpy(), rows.data[y].to_numpy()


def _with_samples(rows: GazeRows) -> list[RecordedTrial]:
    for eye in samples.gaze_columns(rows):
        _blanked(rows, eye)
    return samples.sample_trials(rows, time_unit="ms")


def choose_columns(table: GazeTable, columns: dict[str, int], use_fixations: bool) -> dict[str, int]:
    """Keeps the columns of the vendor's fixations or of raw gaze, so as to read no more than needed."""
    if use_fixations:
        raw = r"(left|right)_[xy]" if table.with_tracking else r"(left|right|gaze)_.*"
        return {name: place for name, place in columns.items() if not re.fullmatch(raw, name)}
    kept = {name: place for name, place in columns.items() if name not in ("index", "duration_ms", "x", "y")}
    if "left_x" in kept or "right_x" in kept:
        return {name: place for name, place in kept.items() if not name.startswith("gaze_")}
    return {name.removeprefix("gaze_"): place for name, place in kept.items()}


def to_screen_px(rows: GazeRows) -> None:
    """Tobii's MCS is measured from the media's corner, in its pixels or, as MCSnorm, in fractions of it."""
    data = rows.data
    for name in rows.columns:
        if name not in data or not re.fullmatch(r"(\w+_)?[xy]", name):
            continue
        units.refuse_other_units(rows, name)
        header = key(rows.header(name))
        corner, side = (
            ("stimulus_left", "shown_width") if name.endswith("x") else ("stimulus_top", "shown_height")
        )
        if header.endswith("mcsnorm"):
            if side not in data:
                raise rows.table.lacks("size of the media, which MCSnorm is a fraction of", "Export that too")
            data[name] *= data[side]
        if re.search(r"mcs(px|norm)$|^mappedfixationpoint", header):
            data[corner] = data.get(corner, 0.0)
            data[name] += data[corner].fillna(0)


def has_raw_gaze(columns: dict[str, int]) -> bool:
    return any({f"{point}_x", f"{point}_y"} <= set(columns) for point in ("left", "right", "gaze"))
