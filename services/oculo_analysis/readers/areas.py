"""Reads the table of areas of interest. docs/areas.md describes it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo_analysis.readers.tabular.rows import Rows
from oculo_analysis.readers.tabular.table import Layout, candidate_tables
from oculo_analysis.readers.tabular.text import open_sources
from oculo_analysis.readers.trials import Array

BACKGROUND = "background"
MAX_NAMES = 100
MAX_ROWS = 1_000_000
LAYOUT: Layout = {
    "stimulus": ("stimulus",),
    "area": ("area", "aoi", "name"),
    "shape": ("shape",),
    "time_ms": ("time_ms",),
    **{name: (name,) for name in ("left", "top", "width", "height")},
}
_BOX = ["left", "top", "width", "height"]
_SHAPES = {
    "": "rectangle",
    "rectangle": "rectangle",
    "rect": "rectangle",
    "ellipse": "ellipse",
    "circle": "ellipse",
}


@dataclass(frozen=True, eq=False)
class Area:
    stimulus: str
    """Empty for every stimulus."""
    name: str
    ellipse: bool
    boxes: Array
    """[key frames, 4]: left, top, width and height, in the stimulus's pixels as shown."""
    times_ms: Array | None
    """Of the key frames, between which it moves evenly. None if it is always there, and still."""

    def holds(self, points: Array, times_ms: Array) -> np.ndarray:
        box, present = self.boxes[0], np.True_
        if self.times_ms is not None:
            box = np.column_stack([np.interp(times_ms, self.times_ms, side) for side in self.boxes.T])
            present = (times_ms >= self.times_ms[0]) & (times_ms <= self.times_ms[-1])
        across = 2 * (points + 0.5 - box[..., :2]) / box[..., 2:] - 1
        inside = np.hypot(*across.T) <= 1 if self.ellipse else ((across >= -1) & (across < 1)).all(axis=1)
        return np.asarray(present & inside)


def read_areas(given: Path | pd.DataFrame) -> list[Area]:
    """In the table's order. Raises OculoError, naming the cell at fault."""
    rows = _read(given)
    rows.need_values("area", *_BOX)
    rows.translate("shape", _SHAPES)
    for name in ("width", "height"):
        rows.refuse(name, rows.data[name] <= 0, "a size must be above 0")
    data = rows.data.assign(
        stimulus=rows.data.get("stimulus", ""),
        shape=rows.data.get("shape", "rectangle"),
        time_ms=rows.data.get("time_ms", np.nan),
    )
    spellings = {name.casefold(): name for name in data["area"].unique()[::-1]}
    data["area"] = data["area"].astype(str).str.casefold().map(spellings)
    if data.empty or len(data) > MAX_ROWS or len(spellings) > MAX_NAMES:
        raise OculoError(
            f"{rows.table.source} has {len(data):,} rows and {len(spellings):,} names of areas. It needs "
            f"at least one, and may have {MAX_ROWS:,} and {MAX_NAMES}. Give like areas one name."
        )
    # Each row without a time is a piece of its own. Rows with times are the key frames of one piece.
    data["piece"] = data.index.where(data["time_ms"].isna(), 0)
    keys = ["stimulus", "area", "piece"]
    if "time_ms" in rows.columns:
        rows.refuse("time_ms", data.duplicated([*keys, "time_ms"]), "this area has two rows for this time")
        alone = data["time_ms"].notna() & ~data.duplicated(keys, keep=False)
        rows.refuse("time_ms", alone, "add a row for the time at which this area ends, or give it no time")
    areas = []
    for (stimulus, area, piece), own in data.groupby(keys, observed=True, sort=False):
        own = own.sort_values("time_ms")
        times_ms = None if piece else own["time_ms"].to_numpy(float)
        ellipse = own["shape"].iloc[0] == "ellipse"
        areas.append(Area(str(stimulus), str(area), ellipse, own[_BOX].to_numpy(float), times_ms))
    return areas


def _read(given: Path | pd.DataFrame) -> Rows:
    sources = open_sources(given)
    for table in (table for source in sources for table in candidate_tables(source)):
        if sum(table.has(*headers) for headers in LAYOUT.values()) >= 3:
            columns = table.find(LAYOUT)
            for name in {"area", *_BOX} - set(columns):
                raise table.lacks(f"column {name!r}", f"An area needs {', '.join(['area', *_BOX])}")
            timed = (
                each
                for each in table.headers
                if each.casefold().startswith(("time", "start", "onset", "frame"))
            )
            if "time_ms" not in columns and (header := next(timed, None)):
                raise OculoError(
                    f"{table.source} has a column {header!r}. Give times as time_ms, in milliseconds."
                )
            return Rows(table, columns, table.read(columns, [*_BOX, "time_ms"]))
    raise OculoError(f"{sources[0]} is no table of areas, whose headers are {', '.join(LAYOUT)}.")
