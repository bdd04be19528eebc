"""The fixation report of SR Research's Data Viewer. Its sample report is a plain table of samples."""

import pandas as pd

from oculo_analysis.readers.axes import ORIGINS, Axes
from oculo_analysis.readers.formats import units
from oculo_analysis.readers.formats.rows import FIXATION, LABELS, GazeTable, number_trials
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import RecordedTrial

KIND = "EyeLink Data Viewer"
LAYOUT: Layout = {
    "participant": ("RECORDING_SESSION_LABEL", "DATA_FILE"),
    "trial": ("TRIAL_INDEX", "TRIAL_LABEL"),
    "stimulus": LABELS["stimulus"],
    "phase": (),  # An experiment's own variables of these names have their own meanings.
    "group": (),
    "eye": ("EYE_USED",),
    "index": ("CURRENT_FIX_INDEX",),
    "onset_ms": ("CURRENT_FIX_START",),
    "duration_ms": ("CURRENT_FIX_DURATION",),
    "x": ("CURRENT_FIX_X",),
    "y": ("CURRENT_FIX_Y",),
}


def recognises(table: GazeTable) -> bool:
    return table.has("CURRENT_FIX_X", "CURRENT_FIX_Y", "CURRENT_FIX_DURATION")


def read(table: GazeTable) -> list[RecordedTrial]:
    columns = table.columns(LAYOUT, "x", "y", "duration_ms")
    rows = table.rows(columns, "index")
    # A trial without fixations gets one row of dots.
    rows.data = data = rows.data.dropna(subset=rows.data.columns.intersection(FIXATION), how="all").copy()
    rows.need_values("participant", "trial")
    units.blank_lost(rows, "x", "y", (1e8,))
    rows.axes = Axes(origin=ORIGINS[table.options.origin or "top-left"])
    if "trial" not in data:
        if "index" not in data and "onset_ms" not in data:
            table.require(columns, LAYOUT, "trial")
        counter = "index" if "index" in data else "onset_ms"
        rows.note(
            f"With no TRIAL_INDEX, a trial starts wherever {rows.header(counter)} falls; "
            "--column trial=NAME names a column to use"
        )
        number_trials(data, (data[counter].diff() <= 0).to_numpy())
    if "trial" in columns and rows.header("trial").upper() == "TRIAL_INDEX":
        data["order"] = pd.to_numeric(data["trial"].astype(str), errors="coerce").astype(float)
    return rows.fixation_trials()
