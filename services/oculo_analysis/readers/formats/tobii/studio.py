"""Tobii Studio's exports: All-Data and Fixation-Data from versions 1 and 2, and version 3's data export."""

import re

import pandas as pd

from oculo_analysis.readers.formats.rows import LABELS, GazeRows, GazeTable
from oculo_analysis.readers.formats.tobii import export
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import EYES, RecordedTrial

KIND = "Tobii Studio"
LAYOUT: Layout = {
    **{name: LABELS[name] for name in ("phase", "group")},
    "trial": (),
    "participant": ("ParticipantName",),
    "session": ("RecordingName",),
    "resolution": ("RecordingResolution",),
    "time": ("RecordingTimestamp", "Timestamp"),
    "event": ("Event", "StudioEvent"),
    "sample_number": ("Number", "EyeTrackerTimestamp", "ValidityLeft"),
    "stimulus": ("MediaName", "StimuliName"),
    "stimulus_left": ("MediaPosX", "MediaPosX (ADCSpx)"),
    "stimulus_top": ("MediaPosY", "MediaPosY (ADCSpx)"),
    "shown_width": ("MediaWidth",),
    "shown_height": ("MediaHeight",),
    "index": ("FixationIndex",),
    "duration_ms": ("FixationDuration", "GazeEventDuration"),
    **{axis: (f"MappedFixationPoint{axis.upper()}", f"FixationPoint{axis} (MCSpx)") for axis in "xy"},
    **{
        f"gaze_{axis}": (f"GazePoint{axis}", f"GazePoint{axis} (ADCSpx)", f"GazePoint{axis} (MCSpx)")
        for axis in "xy"
    },
    **{
        f"{eye}_{axis}": (f"GazePoint{axis}{eye}", f"GazePoint{eye}{axis} (ADCSpx)")
        for eye in EYES
        for axis in "xy"
    },
    **{f"{eye}_validity": (f"Validity{eye}",) for eye in EYES},
}


def recognises(table: GazeTable) -> bool:
    own = (*LAYOUT["x"], *LAYOUT["left_x"], *LAYOUT["right_x"], "GazePointX (ADCSpx)")
    return "x" not in table.options.columns and table.has(*own, "GazeEventType", "StimuliName")


def read(table: GazeTable) -> list[RecordedTrial]:
    columns = table.columns(LAYOUT)
    use_fixations = "x" in columns or not export.has_raw_gaze(columns)
    table.require(columns, LAYOUT, "time", *(["x", "y", "duration_ms", "index"] if use_fixations else []))
    rows = _read(table, columns, use_fixations)
    if (
        use_fixations
        and export.has_raw_gaze(columns)
        and rows.data["index"].count()
        and not rows.data["x"].count()
    ):
        rows = _read(table, columns, False)  # Fixations have positions only on media.
    data = rows.data
    is_sample = pd.Series(True, data.index)
    if "sample_number" in data:
        is_sample = data["sample_number"].notna()
    elif "event" in data:
        is_sample = data["event"] == ""
    export.to_screen_px(rows)
    time_of_day = re.sub(r"(:\d\d:\d\d):\d+.*", r"\1", table.preamble("Recording time"))
    rows.defaults["participant"] = table.preamble("Participant", "Subject")
    rows.defaults["date"] = f"{table.preamble('Recording date')} {time_of_day}".strip()
    resolutions = (
        list(data.pop("resolution").cat.categories.drop("", errors="ignore")) if "resolution" in data else []
    )
    rows.state_screen(
        resolutions[0]
        if len(resolutions) == 1
        else table.preamble("Screen resolution", "Recording resolution")
    )
    return export.read_trials(rows, is_sample)


def _read(table: GazeTable, columns: dict[str, int], use_fixations: bool) -> GazeRows:
    return table.rows(export.choose_columns(table, columns, use_fixations), *export.NUMBERS, "sample_number")
