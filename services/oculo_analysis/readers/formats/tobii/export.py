"""What Tobii Studio and Pro Lab exports share: a row for each sample, with events in between.

Each sample's row repeats the stimulus on show and the fixation that the sample is part of.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
import pandas as pd

from oculo_analysis.readers.formats import samples, units
from oculo_analysis.readers.formats.rows import FIXATION, PLACEMENT, GazeRows, changes
from oculo_analysis.readers.trials import Array, RecordedTrial, Span

NUMBERS = (*samples.NUMBERS, "index", "screen_width", "screen_height")
NO_STIMULUS = r"(?i)|no media|eye ?tracker calibration|instruction element"
_STIMULUS_STARTS = r"(?i)(image|movie|video)(stimulus)?start"
_EVENT_TO_SAMPLE_MS = 100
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
        _label(mine, starts.get(tuple(mine[_RECORDING].iloc[0]), np.empty(0)))
        for mine in _recordings(rows.data if is_sample.all() else rows.data[is_sample])
    )
    trials = _with_fixations(rows) if "index" in rows.data else _with_samples(rows)
    return [_as_showing(trial, names_stimuli="stimulus" in rows.data) for trial in trials]


def _as_showing(trial: RecordedTrial, *, names_stimuli: bool) -> RecordedTrial:
    """A trial starts with its stimulus, or with the recording if the export names no stimuli."""
    start_ms, end_ms, _ = trial.span
    if trial.shown.onset_ms is not None:
        start_ms = min(start_ms, trial.shown.onset_ms)
    if trial.name.startswith("gap "):
        trial = replace(trial, phase="skip", shown=replace(trial.shown, onset_ms=None))
    return replace(trial, span=Span(start_ms if names_stimuli else 0.0, end_ms, running_clock=True))


def _recordings(data: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Each recording's samples in time order. Exports are large, so rows are copied only if out of place."""
    if data[_RECORDING][changes(data, _RECORDING)].duplicated().any():
        data = data.sort_values(_RECORDING, kind="stable")
    for start, stop in pairwise([*np.flatnonzero(changes(data, _RECORDING)), len(data)]):
        mine = data.iloc[start:stop]
        yield mine if mine["time"].is_monotonic_increasing else mine.sort_values("time", kind="stable")


def _label(session: pd.DataFrame, start_events: Array) -> pd.DataFrame:
    """Adds to one recording's samples each one's trial, and the onset of its stimulus."""
    if "trial" in session or "stimulus" not in session:
        return session
    time = session["time"].to_numpy()
    new = changes(session, [name for name in ("stimulus", "element") if name in session])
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
    idle = shown["stimulus"].astype(str).str.fullmatch(NO_STIMULUS) | shown.get("no_media", False)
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
    trials = []
    for trial, by_eye in rows.trials():
        mine = fixations[by_eye[""]]
        trials.append(
            replace(trial, tracks={"": mine[is_first[by_eye[""]]]}, span=Span(mine[0, 0], mine[-1, 0]))
        )
    return trials


def _with_samples(rows: GazeRows) -> list[RecordedTrial]:
    for eye, (x, y) in samples.gaze_columns(rows).items():
        if f"{eye}_validity" in rows.data:
            lost = rows.data[f"{eye}_validity"].isin(["2", "3", "4", "Invalid"])
            rows.data[x] = rows.data[x].mask(lost)
        units.blank_lost(rows, x, y, samples.LOST_CODES)
    return samples.sample_trials(rows, fractions=False, time_unit="ms")


def choose_columns(columns: dict[str, int], use_fixations: bool) -> dict[str, int]:
    """Keeps the columns of the vendor's fixations or those of raw gaze, so that only one set is read."""
    raw = ("left_", "right_", "gaze_")
    if use_fixations:
        return {name: place for name, place in columns.items() if not name.startswith(raw)}
    kept = {name: place for name, place in columns.items() if name not in ("index", "duration_ms", "x", "y")}
    if "left_x" in kept or "right_x" in kept:
        return {name: place for name, place in kept.items() if not name.startswith("gaze_")}
    return {name.removeprefix("gaze_"): place for name, place in kept.items()}


def has_raw_gaze(columns: dict[str, int]) -> bool:
    return any({f"{point}_x", f"{point}_y"} <= set(columns) for point in ("left", "right", "gaze"))
