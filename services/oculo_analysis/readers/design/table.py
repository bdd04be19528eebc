"""Reads the design table, in which a researcher writes down what the tracker's files lack."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from oculo.errors import OculoError
from oculo_analysis.formatting import listed
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.tabular.rows import Rows
from oculo_analysis.readers.tabular.source import HeaderLine
from oculo_analysis.readers.tabular.table import Layout, Table, candidate_tables, key
from oculo_analysis.readers.tabular.text import open_sources
from oculo_analysis.readers.trials import PHASES, grouped

MAX_ROWS = 200_000
KEYS = ("file", "participant", "trial")
LAYOUT: Layout = {
    **{name: (name,) for name in (*KEYS, "order", "phase", "group", "stimulus", "position")},
    "left": ("left", "stimulus_left", "stimulus_x", "x"),
    "top": ("top", "stimulus_top", "stimulus_y", "y"),
    "width": ("width", "shown_width", "stimulus_width"),
    "height": ("height", "shown_height", "stimulus_height"),
    "onset_ms": ("onset_ms", "stimulus_onset_ms"),
    "start_ms": ("start_ms",),
    "end_ms": ("end_ms",),
}
FOR_REFERENCE = ("recorded_from_ms", "recorded_to_ms")
"""Columns that a draft holds to help the user choose times, and that say nothing."""
COVARIATE = "covariate:"
"""Comes before the header of any other numeric column, in a row's values."""

_NUMBERS = ("order", "left", "top", "width", "height", "onset_ms", "start_ms", "end_ms")
_NUMBER = r"[-+−]?[\d.,]+|(?i:n/?a|nan|-)"
_POSITIONS = {"": "", "centre": "centre", "center": "centre", "fill": "fill"}


@dataclass(eq=False)
class DesignRow:
    """What one line says of the trials that it matches. A key that is "" matches all."""

    line: int
    file: str
    participant: str
    trial: str
    values: dict[str, Any] = field(default_factory=dict)

    @property
    def keys(self) -> tuple[bool, bool, bool]:
        return bool(self.file), bool(self.participant), bool(self.trial)

    @property
    def cuts(self) -> bool:
        return "start_ms" in self.values or "end_ms" in self.values


def read_design(given: Path | pd.DataFrame, log: ReadingLog) -> tuple[str, list[DesignRow]]:
    """The table's name, for messages, and its rows. Raises OculoError, naming the cell at fault."""
    table = _find_table(given)
    columns = table.find(LAYOUT)
    covariates = _covariates(table, columns, log)
    rows = Rows(table, columns, table.read(columns | covariates, [*_NUMBERS, *covariates]))
    if rows.data.empty:
        raise OculoError(f"{table.source} has a header but no rows. Fill it in, or leave out --design.")
    if len(rows.data) > MAX_ROWS:
        raise OculoError(f"{table.source} has over {MAX_ROWS:,} rows. Let blank cells match many trials.")
    _check_values(rows)
    design = []
    for line, cells in zip(rows.data.index, rows.data.to_dict("records"), strict=True):
        values = {str(name): cell for name, cell in cells.items() if cell != "" and not pd.isna(cell)}
        file, participant, trial = (values.pop(name, "") for name in KEYS)
        design.append(DesignRow(line, file, participant, trial, values))
    _number_cuts(design)
    return str(table.source), design


def read_cells(given: Path) -> pd.DataFrame:
    """Every column as text, unchecked, for someone to correct. Line 2 is the first row, blank or not."""
    table = _find_table(given)
    headers = {str(place): place for place, header in enumerate(table.headers) if header}
    cells = table.read(headers, []).astype(str)
    cells = cells.reindex(range(2, max(cells.index, default=1) + 1), fill_value="")
    return cells.set_axis([table.headers[place] for place in headers.values()], axis=1)


def _find_table(given: Path | pd.DataFrame) -> Table:
    sources = open_sources(given)
    for source in sources:
        tables = list(candidate_tables(source))
        for table in tables:
            if sum(table.has(*headers) for headers in LAYOUT.values()) >= 2:
                return table
        for table in tables:
            if table.has("participant"):  # With covariates alone.
                return table
        lines = (HeaderLine(number, ",", (line.strip(),)) for number, line in enumerate(source.head, start=1))
        for header in [*lines, *source.headers()]:  # A table of one column has no separator.
            if key("".join(header.names)) in ("stimulus", "position", "onsetms"):
                return Table(source, header)
    raise OculoError(
        f"{sources[0]} is no design table: no line holds two of the headers {', '.join(LAYOUT)}. "
        "`oculo design FILE...` drafts one."
    )


def _covariates(table: Table, columns: dict[str, int], log: ReadingLog) -> dict[str, int]:
    """The other columns that hold numbers. Refuses a header that looks like one of ours, mistyped."""
    if table.has("duration_ms"):
        raise OculoError(
            f"{table.source} holds fixations, and is no design table. `oculo design` drafts one."
        )
    unused = [header for i, header in enumerate(table.headers) if header and i not in columns.values()]
    unused = [header for header in unused if key(header) not in map(key, FOR_REFERENCE)]
    absent = [name for name in LAYOUT if name not in columns]
    for header in unused:
        if meant := difflib.get_close_matches(header.casefold(), absent, n=1, cutoff=0.66):
            raise OculoError(
                f"{table.source} has a column {header!r}, which Oculo does not read. Rename it {meant[0]!r} "
                "if that is what it holds, and otherwise to something less alike."
            )
    found = {COVARIATE + header: place for header in unused for place in table.find({"": [header]}).values()}
    # One slip among numbers must be an error, and not turn the column into text.
    cells = table.read(found, []) if found else pd.DataFrame()
    numeric = [name for name in found if cells[name][cells[name] != ""].str.fullmatch(_NUMBER).mean() >= 0.5]
    if text := [name.removeprefix(COVARIATE) for name in found if name not in numeric]:
        log.note(f"These columns of the design table hold no numbers, and are not read: {listed(text)}")
    return {name: found[name] for name in numeric}


def _check_values(rows: Rows) -> None:
    rows.translate("phase", {phase: phase for phase in ("", *PHASES)})
    rows.translate("position", _POSITIONS)
    data = rows.data.reindex(columns=list(LAYOUT))
    faults = [
        *((name, data[name] <= 0, "a size must be above 0") for name in ("width", "height")),
        ("end_ms", data["end_ms"] <= data["start_ms"], "the trial must end after it starts"),
        (
            "left",
            data["left"].notna() & data["position"].isin(["centre", "fill"]),
            "give this or a position, not both",
        ),
    ]
    for one, other in [("left", "top"), ("top", "left"), ("width", "height"), ("height", "width")]:
        alone = data[one].notna() & data[other].isna()
        faults += [(other, alone, f"it is empty, but {one} is not"), (one, alone, f"add a column {other}")]
    for name, wrong, problem in faults:
        if name in rows.columns:
            rows.refuse(name, wrong, problem)


def _number_cuts(design: list[DesignRow]) -> None:
    """Several unnamed cuts of the same recordings are trials 1, 2, ... in time order."""
    unnamed = [row for row in design if "start_ms" in row.values and not row.trial]
    for cuts in grouped(unnamed, lambda row: (row.file, row.participant)).values():
        if len(cuts) > 1:
            for number, row in enumerate(sorted(cuts, key=lambda row: row.values["start_ms"]), start=1):
                row.trial = str(number)
