"""A plain table with one fixation in each row, which is also what `oculo fixations` writes."""

import numpy as np

from oculo_analysis.readers.axes import LISTED_AXES
from oculo_analysis.readers.formats import units
from oculo_analysis.readers.formats.rows import (
    FILE_FRAME,
    LABELS,
    ON_STIMULUS,
    GazeRows,
    GazeTable,
    changes,
    number_trials,
)
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import RecordedTrial, grouped, natural

KIND = "plain table"


def timed(*names: str) -> tuple[str, ...]:
    """The names, each with and without a unit of time."""
    return tuple(f"{name}{unit}" for name in names for unit in ("_ms", "", "_s", "_sec", "_us", "_ns"))


COMMON: Layout = {
    **LABELS,
    "participant": ("participant", "participant_id", "subject", "subject_id", "RECORDING_SESSION_LABEL"),
    "trial": ("trial", "trial_id", "trial_number", "trial_index"),
    "eye": ("eye",),
    "x": ("x", "x_px", "gaze_x", "fixation_x"),
    "y": ("y", "y_px", "gaze_y", "fixation_y"),
}
LAYOUT: Layout = {
    **COMMON,
    "duration_ms": timed("duration", "fixation_duration"),
    "onset_ms": timed("onset", "start", "start_time"),
}
_OUR_OUTPUT: Layout = {name: (name,) for name in ("coordinates", "time_from", "order", *FILE_FRAME)}


def recognises(table: GazeTable) -> bool:
    chosen = table.options.columns
    has_duration = "duration_ms" in chosen or table.has(*LAYOUT["duration_ms"])
    timed_as_samples = "time" in chosen or table.options.rate
    samples_meant = timed_as_samples and "duration_ms" not in chosen and not table.has("duration_ms")
    return has_duration and not samples_meant and any(table.has(chosen.get(n, n), *LAYOUT[n]) for n in "xy")


def read(table: GazeTable) -> list[RecordedTrial]:
    ours = table.has("coordinates") and table.has("time_from")
    columns = table.columns({**LAYOUT, **(_OUR_OUTPUT if ours else {})})
    table.require(columns, LAYOUT, "x", "y", "duration_ms")
    rows = table.rows(columns, "order", *FILE_FRAME)
    label_trials(rows)
    rows.need_values("duration_ms", "onset_ms")
    for name in "xy":
        if (empty := rows.data[name].isna()).any():
            where = f"{table.source.path.name}, line {empty.idxmax()}, column {rows.header(name)}"
            table.log.note("A position has no value, and is read as lost gaze; the first is named", where)
            break
    if ours:
        units.blank_lost(rows, "x", "y", ())
        _back_to_file_frame(rows)
    else:
        _to_milliseconds(rows)
        units.blank_lost(rows, "x", "y", units.lost_codes(rows))
        rows.axes = units.stated_axes(rows, "x", "y")
        take_as_on_stimulus(rows)
        rows.defaults["stimulus_onset_ms"] = 0.0
    refuse_pooled(rows)
    return _in_order(rows, rows.fixation_trials())


def label_trials(rows: GazeRows) -> None:
    """Refuses a row without its labels. With no trial column, each new stimulus is one."""
    rows.need_values("participant", "trial")
    data = rows.data
    if "trial" not in data and "stimulus" in data:
        rows.note(
            "With no trial column, each change of stimulus starts a trial; --column trial=NAME names one"
        )
        number_trials(data, changes(data, ["stimulus"]))


def take_as_on_stimulus(rows: GazeRows) -> None:
    """Pixels are the stimulus's, unless a design table places it. Fractions are the screen's."""
    if rows.axes.units == "px":
        rows.defaults |= {"fills": True} if rows.axes.needs_size else ON_STIMULUS


def _to_milliseconds(rows: GazeRows) -> None:
    data = rows.data
    unit = units.time_unit(rows, "duration_ms", data["duration_ms"].median(), units.FIXATION_MS, "fixation")
    data["duration_ms"] *= units.MS_PER[unit]
    if "onset_ms" in data:
        own = units.unit_in(rows.header("onset_ms"))
        same = own == units.unit_in(rows.header("duration_ms"))
        data["onset_ms"] *= units.MS_PER[own if own and not same else unit]


def _back_to_file_frame(rows: GazeRows) -> None:
    """Undoes the shifts that `oculo fixations` made, so that a design table means the same here as there."""
    rows.translate("coordinates", {name: name for name in LISTED_AXES})
    data = rows.data
    for name in FILE_FRAME:
        data[name] = data.get(name, np.nan)
    placed = data["coordinates"].isin(["stimulus_px", "scene_px"])
    for position, corner in [("x", "stimulus_left"), ("y", "stimulus_top")]:
        data[corner] = data[corner].fillna(0).where(placed)
        data[position] += data[corner].fillna(0)
    if "onset_ms" in data:
        data["onset_ms"] += data["stimulus_onset_ms"].fillna(data["trial_start_ms"]).fillna(0)


def refuse_pooled(rows: GazeRows) -> None:
    """Refuses rows that pool several sequences in one trial."""
    data, sequence = rows.data, rows.sequences()
    advice = "Name the column that tells them apart, with --column eye=NAME, participant=NAME or trial=NAME"
    if "onset_ms" not in data:
        if "trial" in rows.columns and "participant" not in data and "eye" not in data:
            again = (sequence.diff() != 0) & sequence.duplicated()
            rows.refuse("trial", again, f"this trial came earlier, too. {advice}")
        return
    times = data[["onset_ms", "duration_ms"]].assign(sequence=sequence)
    times = times.sort_values(["sequence", "onset_ms"], kind="stable")
    before = times.groupby("sequence").shift()
    since_ms = times["onset_ms"] - before["onset_ms"]
    rows.refuse("onset_ms", since_ms == 0, f"two fixations of one trial start at this time. {advice}")
    paces = since_ms / before["duration_ms"]
    early = paces < (0.75 if paces.count() > 2 and paces.median() < 0.75 else 0.25)
    rows.refuse(
        "onset_ms",
        early & (early.groupby(times["sequence"]).transform("mean") > 0.25),
        f"fixations overlap, as when two eyes are pooled or onsets and durations differ in unit. {advice}",
    )


def _in_order(rows: GazeRows, trials: list[RecordedTrial]) -> list[RecordedTrial]:
    """Keeps trials as they first appear, unless the rows were plainly sorted by something other than time."""
    keys = [name for name in ("participant", "trial") if name in rows.data]
    if "trial" not in keys or "order" in rows.data or not all(trial.name.isdecimal() for trial in trials):
        return trials
    own_rows = rows.data.sort_values(
        [name for name in ("participant", "eye") if name in rows.data], kind="stable"
    )
    eye_keys = keys + ["eye"] * ("eye" in rows.data)
    mixed = own_rows[eye_keys][changes(own_rows, eye_keys)].duplicated().any()
    names = [[trial.name for trial in own] for own in grouped(trials, lambda t: t.participant).values()]
    if all(mine == sorted(mine, key=natural) for mine in names):
        return trials
    if mixed or all(mine == sorted(mine) for mine in names):
        rows.note("The rows are shuffled or sorted as text, so trials are put in order of their numbers")
        return sorted(trials, key=lambda trial: natural(trial.name))
    rows.note("Trial numbers do not rise down the file, and the order of the rows is what counts")
    return trials
