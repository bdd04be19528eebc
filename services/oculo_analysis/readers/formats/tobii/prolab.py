"""Tobii Pro Lab's data export."""

import re

import pandas as pd

from oculo_analysis.readers.axes import Axes
from oculo_analysis.readers.formats import samples, units
from oculo_analysis.readers.formats.rows import LABELS, ON_STIMULUS, PLACEMENT, GazeRows, GazeTable
from oculo_analysis.readers.formats.tobii import export
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import EYES, RecordedTrial

KIND = "Tobii Pro Lab"


def _named(*headers: str) -> tuple[str, ...]:
    """Units in the headers are an option of the export."""
    endings = ("", " [DACS px]", " [px]", " [ms]", " [us]", " [MCS norm]", " [MCS px]")
    return tuple(header + unit for header in headers for unit in endings)


LAYOUT: Layout = {
    **{name: LABELS[name] for name in ("phase", "group")},
    "trial": (),
    "participant": ("Participant name",),
    "session": ("Recording name",),
    "day": ("Recording date",),
    "time_of_day": ("Recording start time",),
    "time": _named("Recording timestamp"),
    "sensor": ("Sensor",),
    "event": ("Event",),
    "element": ("Presented Stimulus name",),
    "stimulus": ("Presented Media name",),
    "stimulus_left": _named("Presented Media position X"),
    "stimulus_top": _named("Presented Media position Y"),
    "shown_width": _named("Presented Media width"),
    "shown_height": _named("Presented Media height"),
    "screen_width": _named("Recording resolution width"),
    "screen_height": _named("Recording resolution height"),
    "movement": ("Eye movement type",),
    "index": ("Eye movement type index",),
    "duration_ms": _named("Eye movement event duration", "Gaze event duration"),
    **{axis: _named(f"Fixation point {axis.upper()}") for axis in "xy"},
    **{f"gaze_{axis}": _named(f"Gaze point {axis}") for axis in "xy"},
    **{f"{eye}_{axis}": _named(f"Gaze point {eye} {axis}") for eye in EYES for axis in "xy"},
    **{f"{eye}_validity": (f"Validity {eye}",) for eye in EYES},
}
_SCENE: Layout = {
    "stimulus": ("Recording media name",),
    "shown_width": _named("Recording media width"),
    "shown_height": _named("Recording media height"),
}
_OF_GLASSES = r"(?i)(gaze point 3D|gyro|accelerometer|pupil position left) X|recording media name"
_MAPPED = r"(?i)mapped (?:fixation|gaze data) X \[(.+?)\]"


def recognises(table: GazeTable) -> bool:
    spaced = any(header.lower().startswith("recording timestamp") for header in table.headers)
    return table.has("Eye movement type") or spaced  # Studio 3 writes the same words without the space.


def read(table: GazeTable) -> list[RecordedTrial]:
    columns = table.columns(LAYOUT, "time")
    if table.has(*_SCENE["stimulus"]):
        columns = {name: columns[name] for name in columns if name != "element"} | table.find(
            _SCENE, table.options.columns
        )
    if "x" in columns or not export.has_raw_gaze(columns):
        table.require(columns, LAYOUT, "x", "y", "duration_ms", "movement", "index")
        rows, is_sample = _read(table, export.choose_columns(table, columns, True))
        data = rows.data
        data["index"] = data["index"].where(data["movement"].str.casefold() == "fixation")
        data["duration_ms"] *= units.MS_PER[units.unit_in(rows.header("duration_ms")) or "ms"]
        fixated = data[is_sample & data["index"].notna()]
        if rows.axes.medium == "surface":  # A fixation's first samples may not be mapped.
            same = data.groupby(
                [data[name] for name in ("participant", "session", "index") if name in data], observed=True
            )
            data[["x", "y"]] = same[["x", "y"]].transform("first")
        # Pro Lab's Raw filter calls each sample a fixation.
        if not (len(fixated) > 20 and (fixated["index"].diff() != 0).all()):
            return export.read_trials(rows, is_sample)
        if not export.has_raw_gaze(columns):
            raise table.lacks("fixations, only the Raw filter's samples", "Export it with a fixation filter")
    return export.read_trials(*_read(table, export.choose_columns(table, columns, False)))


def _read(table: GazeTable, columns: dict[str, int]) -> tuple[GazeRows, "pd.Series[bool]"]:
    rows = table.rows(columns, *export.NUMBERS)
    data = rows.data
    _if_head_mounted(rows)
    export.to_screen_px(rows)
    is_sample = pd.Series(True, data.index)
    if "sensor" in data:
        is_sample = data["sensor"].str.casefold() == "eye tracker"
    elif "event" in data:
        is_sample = data["event"] == ""
    else:  # Only its empty stimulus marks an event's row, and it comes alone or in a few.
        for name in {"element", "stimulus"} & set(data):
            shown = data[name].astype(str).replace("", None)
            before, after = shown.ffill(limit=3), shown.bfill(limit=3)
            data[name] = shown.fillna(before.where(before == after)).fillna("").astype("category")
    unit = units.unit_in(rows.header("time")) or table.options.time_unit
    if not unit:
        step = samples.typical_step(data["time"][is_sample].to_numpy()[:1000])
        unit = units.time_unit(rows, "time", step, units.SAMPLE_STEP_MS, "step between samples")
    data["time"] *= units.MS_PER[unit]
    if "element" in data:
        if "stimulus" in data:
            data["no_media"] = data["stimulus"] == ""
        media = data["stimulus"].astype(str) if "stimulus" in data else pd.Series("", data.index)
        data["stimulus"] = media.where(media != "", data["element"].astype(str)).astype("category")
    if "day" in data and "time_of_day" in data:
        data["date"] = (data["day"].astype(str) + " " + data["time_of_day"].astype(str)).astype("category")
    return rows, is_sample


def _if_head_mounted(rows: GazeRows) -> None:
    """Gaze from glasses is in the scene video, unless --column names that mapped to a snapshot."""
    data, headers = rows.data, rows.table.headers
    moves = (
        "sensor" in data and data["sensor"].cat.categories.str.fullmatch("(?i)gyroscope|accelerometer").any()
    )
    if mapped := "x" in rows.columns and re.match(_MAPPED, rows.header("x")):
        rows.axes = Axes(medium="surface")
        for name in {"stimulus", "element", "gaze_x", "gaze_y", *PLACEMENT} & set(data):
            del data[name]
        rows.defaults |= ON_STIMULUS | {"stimulus": mapped[1]}
    elif moves or any(re.match(_OF_GLASSES, header) for header in headers):
        rows.axes = Axes(medium="scene")
        rows.defaults |= ON_STIMULUS | {"stimulus_onset_ms": 0.0}
        if any(re.match(_MAPPED, header) for header in headers):
            rows.note(
                "For gaze on a snapshot, name its Mapped fixation columns with --column x=NAME and y=NAME"
            )
