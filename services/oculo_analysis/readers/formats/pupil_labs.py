"""Exports of Pupil Core's Player and of Pupil Cloud. The gaze is in the scene video, or on a surface."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from oculo.storage.inputs import FRAME_TIMES, recording_folder
from oculo_analysis.readers.axes import BOTTOM_LEFT, TOP_LEFT, Axes
from oculo_analysis.readers.formats import samples
from oculo_analysis.readers.formats.rows import (
    LABELS,
    ON_STIMULUS,
    GazeRows,
    GazeTable,
    changes,
    number_trials,
)
from oculo_analysis.readers.tabular.table import Layout, candidate_tables
from oculo_analysis.readers.tabular.text import open_sources
from oculo_analysis.readers.trials import RecordedTrial

KIND = "Pupil Labs"
LEAST_CONFIDENCE = 0.6
"""Pupil Player's own default, below which it takes a pupil for lost."""

_CORE: Layout = {
    **LABELS,
    "index": ("fixation_id", "id"),
    "onset_ms": ("start_timestamp",),
    "duration_ms": ("duration",),
    "time": ("gaze_timestamp", "timestamp"),
    "confidence": ("confidence",),
    **{axis: (f"norm_pos_{axis}", f"{axis}_norm") for axis in "xy"},
    **{f"scaled_{axis}": (f"{axis}_scaled",) for axis in "xy"},
}
_CLOUD_POSITIONS = (
    *("fixation {} [px]", "gaze {} [px]", "gaze position in reference image {} [px]"),
    *("fixation {} [normalized]", "gaze position on surface {} [normalized]"),
)
_CLOUD: Layout = {
    **LABELS,
    "participant": ("participant", "recording id"),
    "section": ("section id",),
    "onset_ms": ("start timestamp [ns]",),
    "duration_ms": ("duration [ms]",),
    "time": ("timestamp [ns]",),
    "confidence": ("worn",),
    **{axis: tuple(name.format(axis) for name in _CLOUD_POSITIONS) for axis in "xy"},
}
_MAPPED = [
    f"{kind} detected {where}"
    for kind in ("gaze", "fixation")
    for where in ("on surface", "in reference image")
]
_SURFACE_FILE = re.compile(r"(?:fixations|gaze_positions)_on_surface_(.+?)(?:_\d{9,}\.\d+)?")
_LEAST_SURFACE_PX = 200
"""A surface's size is whatever its user typed, and a small one is in centimetres, or is 1 by 1."""


def recognises(table: GazeTable) -> bool:
    cloud = table.has(*_CLOUD["x"]) and table.has(*_CLOUD["onset_ms"], *_CLOUD["time"])
    core = table.has(*_CORE["x"]) and table.has("on_surf", "on_srf", "base_data", "start_frame_index")
    return cloud or core


def read(table: GazeTable) -> list[RecordedTrial]:
    is_core = table.has(*_CORE["x"])
    layout = _CORE if is_core else _CLOUD
    fixations = table.has(*layout["onset_ms"])
    columns = table.columns(layout, "x", "y", *(["duration_ms"] if fixations else ["time"]))
    unused = ("time", "confidence") if fixations else ("index",)
    rows = table.rows(
        {name: place for name, place in columns.items() if name not in unused},
        *("index", "time", "confidence", "scaled_x", "scaled_y"),
    )
    (_as_core if is_core else _as_cloud)(rows)
    data = rows.data
    if not rows.axes.needs_size:
        rows.defaults |= ON_STIMULUS
    if rows.axes.medium == "scene":
        rows.defaults["stimulus_onset_ms"] = _first_frame_ms(table)
    if not fixations:
        if "confidence" in data:
            lost = data.pop("confidence") < LEAST_CONFIDENCE
            data["x"], data["y"] = data["x"].mask(lost), data["y"].mask(lost)
        return samples.sample_trials(rows, time_unit="s" if is_core else "ns")
    data["onset_ms"] *= 1000 if is_core else 1e-6
    rows.data["trial_start_ms"] = data["onset_ms"].groupby(rows.sequences()).transform("min")
    return [replace(trial, span=trial.span._replace(running_clock=True)) for trial in rows.fixation_trials()]


def _as_core(rows: GazeRows) -> None:
    table, data, path = rows.table, rows.data, rows.table.source.path
    rows.axes = Axes("fraction", BOTTOM_LEFT, "surface" if table.has("on_surf", "on_srf") else "scene")
    if folder := recording_folder(path):  # Recordings are numbered within a day or a session.
        rows.defaults["participant"] = "/".join(folder.parts[-1 - folder.name.isdecimal() :])
    if surface := _SURFACE_FILE.fullmatch(path.stem):
        rows.defaults["stimulus"] = surface[1]
    if {"scaled_x", "scaled_y"} <= set(data):
        width, height = (np.round((data.pop(f"scaled_{a}")[:1000] / data[a][:1000]).median()) for a in "xy")
        if min(width, height) >= _LEAST_SURFACE_PX and not rows.options.screen:
            rows.defaults |= {"screen_width": width, "screen_height": height}
            rows.defaults |= {"shown_width": width, "shown_height": height}
    if "onset_ms" in data and rows.axes.medium == "surface":  # A row for each frame that it lasted.
        same = data.groupby(
            [data[name] for name in ("participant", "onset_ms") if name in data], observed=True
        )
        data[["x", "y"]] = same[["x", "y"]].transform("mean")
        rows.data = data[same.cumcount().fillna(0) == 0].copy()
    elif "time" in data and rows.axes.medium == "surface":  # Two frames may share a sample.
        rows.data = data[changes(data, ["time"])].copy()


def _as_cloud(rows: GazeRows) -> None:
    fractions = "normalized" in rows.header("x").lower()
    mapped = fractions or rows.table.has(*_MAPPED)
    rows.axes = Axes("fraction" if fractions else "px", TOP_LEFT, "surface" if mapped else "scene")
    data = rows.data
    if (
        "participant" in data
        and not rows.table.has("participant")
        and "participant" not in rows.options.columns
    ):
        # A wearer's name is often the lab's. Pupil Cloud's folders are named by this much of the id.
        data["participant"] = pd.Categorical(data["participant"].map(lambda name: name[:8]))
        rows.note("Each recording is taken for a participant, named by the start of its id")
    if "trial" not in data and "section" in data and (starts := changes(data, ["section"])).sum() > 1:
        number_trials(data, starts)


def _first_frame_ms(table: GazeTable) -> float | None:
    """When the scene video starts, if the list of its frames is beside the export."""
    if (path := table.source.path.with_name(FRAME_TIMES)).is_file():
        for times in candidate_tables(open_sources(path, table.options.encoding)[0]):
            for header, ms_per_unit in [("timestamps [seconds]", 1000), ("timestamp [ns]", 1e-6)]:
                if columns := times.find({"time": (header,)}):
                    return float(times.read(columns, ["time"])["time"].min() * ms_per_unit)
    return None
