"""Gazepoint Analysis's fixations and all_gaze exports."""

import re
from dataclasses import replace

import numpy as np

from oculo_analysis.readers.axes import Axes
from oculo_analysis.readers.formats.rows import LABELS, GazeRows, GazeTable, changes, number_trials
from oculo_analysis.readers.formats.samples import tracking_from
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import RecordedTrial, Tracking

KIND = "Gazepoint"
LAYOUT: Layout = {
    **LABELS,
    "stimulus": ("MEDIA_NAME",),
    "media": ("MEDIA_ID",),
    "time": ("TIME",),
    "index": ("FPOGID",),
    "valid": ("FPOGV",),
    "onset_ms": ("FPOGS",),
    "duration_ms": ("FPOGD",),
    "x": ("FPOGX",),
    "y": ("FPOGY",),
}
_SAMPLES: Layout = {"gaze_x": ("BPOGX",), "gaze_y": ("BPOGY",), "gaze_valid": ("BPOGV",)}
_DATED_TIME = re.compile(r"TIME ?\((.*)\)", re.IGNORECASE)


def recognises(table: GazeTable) -> bool:
    return "x" not in table.options.columns and table.has("FPOGX", "FPOGY")


def read(table: GazeTable) -> list[RecordedTrial]:
    date = next((match[1] for header in table.headers if (match := _DATED_TIME.fullmatch(header))), "")
    undated = tuple(_DATED_TIME.sub("TIME", header) for header in table.headers)
    table = replace(table, header=table.header._replace(names=undated))
    columns = table.columns(LAYOUT, "x", "y", "duration_ms", "valid")
    table.require(columns, LAYOUT, "onset_ms" if "time" not in columns else "time")
    rows = table.rows(
        columns | table.find(_SAMPLES if table.with_tracking else {}), "time", "index", "valid", *_SAMPLES
    )
    rows.need_values("index", "valid")
    data = rows.data
    if "onset_ms" not in data:  # Each row is written as long after the fixation's start as it has lasted.
        data["onset_ms"] = (data["time"] - data["duration_ms"]).where(data["valid"] == 1).ffill().bfill()
    if "index" not in data:
        data["index"] = (data["onset_ms"].diff().abs() > 0.03).cumsum()
    media = [name for name in ("media", "stimulus") if name in data]
    if media and "trial" not in data:
        # The clock restarts with each showing, while the fixations go on counting.
        restarts = (data.get("time", data["onset_ms"]).diff() < 0) & (data["index"].diff() >= 0)
        number_trials(data, changes(data, media) | restarts.to_numpy())
    # A fixation's position and duration are running values, final in its last valid row.
    keys = [name for name in ("participant", "trial", "index") if name in data]
    valid = data[data["valid"] == 1]
    last = valid.sort_values("duration_ms", kind="stable").drop_duplicates(keys, keep="last").sort_index()
    tracking = _tracking(rows) if {"time", *_SAMPLES} <= set(data) and len(data) > 2 * len(last) else {}
    rows.data = last.assign(onset_ms=last["onset_ms"] * 1000, duration_ms=last["duration_ms"] * 1000)
    rows.axes, rows.defaults = Axes("fraction"), {"date": date}
    rows.defaults["stimulus_onset_ms"] = 0.0 if media else None
    trials = rows.fixation_trials()
    for place, trial in enumerate(trials):
        if own := tracking.get((trial.participant, trial.name)):
            trials[place] = replace(trial, tracking={"": own}, span=trial.span._replace(end_ms=own.end_ms))
    return trials


def _tracking(rows: GazeRows) -> dict[tuple[str, str], Tracking]:
    data = rows.data
    gaze = np.c_[data["time"] * 1000, data[["gaze_x", "gaze_y"]].where(data["gaze_valid"] == 1)]
    return {(trial.participant, trial.name): tracking_from(*gaze[own[""]].T) for trial, own in rows.trials()}
