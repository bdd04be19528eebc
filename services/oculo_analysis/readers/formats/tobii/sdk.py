"""Raw samples as scripts dump them from Tobii's Analytics SDK and Pro SDK (and so from Titta)."""

from oculo_analysis.readers.axes import Axes
from oculo_analysis.readers.formats import plain, samples, units
from oculo_analysis.readers.formats.rows import LABELS, GazeTable
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import RecordedTrial

KIND = "Tobii SDK"
LAYOUT: Layout = {
    **LABELS,
    "time": ("RelTimestamp", "system_time_stamp", "device_time_stamp", "Time", "Timestamp"),
    "left_x": ("LGazePos2dx", "left_gaze_point_on_display_area_x"),
    "left_y": ("LGazePos2dy", "left_gaze_point_on_display_area_y"),
    "right_x": ("RGazePos2dx", "right_gaze_point_on_display_area_x"),
    "right_y": ("RGazePos2dy", "right_gaze_point_on_display_area_y"),
    "left_doubt": ("LValidity",),
    "right_doubt": ("RValidity",),
    "left_valid": ("left_gaze_point_validity", "left_gaze_point_valid"),
    "right_valid": ("right_gaze_point_validity", "right_gaze_point_valid"),
}


def recognises(table: GazeTable) -> bool:
    return "x" not in table.options.columns and table.has(*LAYOUT["left_x"], *LAYOUT["right_x"])


def read(table: GazeTable) -> list[RecordedTrial]:
    columns = table.columns(LAYOUT, *["time"] * (not table.options.rate))
    table.require(columns, LAYOUT, "left_y" if "left_x" in columns else "right_y")
    rows = table.rows(columns, *samples.NUMBERS, "left_doubt", "right_doubt")
    plain.label_trials(rows)
    data = rows.data
    for eye, (x, y) in samples.gaze_columns(rows).items():
        if f"{eye}_doubt" in data:  # The older SDK grades from 0, certainly this eye, to 4, not found.
            data[x] = data[x].mask(data[f"{eye}_doubt"] > 1)
        if f"{eye}_valid" in data:
            data[x] = data[x].mask(data[f"{eye}_valid"].isin(["0", "False", "FALSE", "false"]))
        units.blank_lost(rows, x, y, (-1.0,))
    known_unit = {"RelTimestamp": "ms", "system_time_stamp": "us", "device_time_stamp": "us"}
    unit = known_unit.get(rows.header("time")) if "time" in columns and not table.options.time_unit else None
    rows.axes = Axes("px" if table.options.units == "px" else "fraction")
    return samples.sample_trials(rows, time_unit=unit)
