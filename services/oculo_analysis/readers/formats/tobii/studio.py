"""Tobii Studio's exports: All-Data and Fixation-Data from versions 1 and 2, and version 3's data export."""

import re

import pandas as pd

from oculo_analysis.readers.formats.rows import LABELS, GazeTable
from oculo_analysis.readers.formats.tobii import export
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import EYES, RecordedTrial

KIND = "Tobii Studio"
LAYOUT: Layout = {
    **{name: LABELS[name] for name in ("phase", "group")},
    "trial": (),
    "participant": ("ParticipantName",),
    "session": ("RecordingName",),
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
    **{f"gaze_{axis}": (f"GazePoint{axis}", f"GazePoint{axis} (ADCSpx)") for axis in "xy"},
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
    rows = table.rows(export.choose_columns(columns, use_fixations), *export.NUMBERS, "sample_number")
    data = rows.data
    is_sample = pd.Series(True, data.index)
    if "sample_number" in data:
        is_sample = data["sample_number"].notna()
    elif "event" in data:
        is_sample = data["event"] == ""
    if use_fixations:  # Studio measures these from the media's corner, and raw gaze from the screen's.
        for position, corner in [("x", "stimulus_left"), ("y", "stimulus_top")]:
            data[corner] = data.get(corner, 0.0)
            data[position] += data[corner].fillna(0)
    time_of_day = re.sub(r"(:\d\d:\d\d):\d+.*", r"\1", table.preamble("Recording time"))
    rows.defaults["participant"] = table.preamble("Participant", "Subject")
    rows.defaults["date"] = f"{table.preamble('Recording date')} {time_of_day}".strip()
    if screen := re.fullmatch(
        r"(\d+) ?x ?(\d+)", table.preamble("Screen resolution", "Recording resolution")
    ):
        rows.defaults |= {"screen_width": float(screen[1]), "screen_height": float(screen[2])}
    return export.read_trials(rows, is_sample)
