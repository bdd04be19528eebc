"""The logs of psychopy_tobii_controller and psychopy_tobii_infant. Positions are in the window's units."""

import numpy as np

from oculo_analysis.readers.formats import samples, units
from oculo_analysis.readers.formats.rows import GazeTable, number_trials
from oculo_analysis.readers.tabular.table import Aside, Layout
from oculo_analysis.readers.trials import EYES, RecordedTrial

KIND = "PsychoPy with Tobii"
LAYOUT: Layout = {
    "time": ("TimeStamp",),
    **{f"{eye}_{axis}": (f"GazePoint{axis}{eye}",) for eye in EYES for axis in "xy"},
}


def recognises(table: GazeTable) -> bool:
    above = table.source.head[: table.header.line - 1]
    return table.has("GazePointXLeft") and any(line.lstrip('"').startswith("Session Start") for line in above)


def read(table: GazeTable) -> list[RecordedTrial]:
    """Each session is a trial, with a header and a clock of its own. Its events have no validity."""
    columns = table.columns(LAYOUT, *LAYOUT)
    validity = table.columns({"mark": ("ValidityLeft",)}, "mark")
    aside = Aside(validity | {"text": 0}, r"^\D*$")
    rows = table.rows(columns, *samples.NUMBERS, aside=aside)
    sessions = np.searchsorted(
        [row.line for row in aside.rows if row.text == "Session Start"], rows.data.index
    )
    number_trials(rows.data, np.diff(sessions, prepend=0) > 0)
    for pair in samples.gaze_columns(rows).values():
        units.blank_lost(rows, *pair, (0.0,))
    rows.axes = units.stated_axes(rows, "left_x", "left_y", "centre")
    rows.state_screen(table.preamble("Recording resolution"))
    rows.defaults["date"] = f"{table.preamble('Recording date')} {table.preamble('Recording time')}".strip()
    return samples.sample_trials(rows, time_unit="ms")
