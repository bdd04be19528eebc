"""Gazepoint Analysis's fixations and all_gaze exports."""

import re
from dataclasses import replace

from oculo_analysis.readers.formats.rows import LABELS, GazeTable, changes, number_trials
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import RecordedTrial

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
_DATED_TIME = re.compile(r"TIME ?\((.*)\)", re.IGNORECASE)


def recognises(table: GazeTable) -> bool:
    return "x" not in table.options.columns and table.has("FPOGX", "FPOGY")


def read(table: GazeTable) -> list[RecordedTrial]:
    date = next((match[1] for header in table.headers if (match := _DATED_TIME.fullmatch(header))), "")
    undated = tuple(_DATED_TIME.sub("TIME", header) for header in table.headers)
    table = replace(table, header=table.header._replace(names=undated))
    columns = table.columns(LAYOUT, "x", "y", "onset_ms", "duration_ms", "index", "valid")
    rows = table.rows(columns, "time", "index", "valid")
    rows.need_values("index", "valid")
    data = rows.data
    media = [name for name in ("media", "stimulus") if name in data]
    if media and "trial" not in data:
        # The clock restarts with each showing, while the fixations go on counting.
        restarts = (data.get("time", data["onset_ms"]).diff() < 0) & (data["index"].diff() >= 0)
        number_trials(data, changes(data, media) | restarts.to_numpy())
    # A fixation's position and duration are running values, final in its last valid row.
    keys = [name for name in ("participant", "trial", "index") if name in data]
    valid = data[data["valid"] == 1]
    last = valid.sort_values("duration_ms", kind="stable").drop_duplicates(keys, keep="last").sort_index()
    rows.data = last.assign(onset_ms=last["onset_ms"] * 1000, duration_ms=last["duration_ms"] * 1000)
    rows.defaults = {"coordinates": "screen_fraction", "date": date}
    rows.defaults["stimulus_onset_ms"] = 0.0 if media else None
    return rows.fixation_trials()
