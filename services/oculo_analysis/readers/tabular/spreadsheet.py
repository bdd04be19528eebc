"""CSV that a spreadsheet opens without running any of it, and that reads back to the same text."""

import pandas as pd

from oculo.storage.cell_text import guard


def to_csv(table: pd.DataFrame, float_format: str | None = None) -> str:
    """The table without its index, as text with LF line ends. NaN is an empty cell."""
    safe = table.rename(columns=_guarded)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(_guarded)
    return safe.to_csv(index=False, lineterminator="\n", float_format=float_format)


def _guarded(cell: object) -> object:
    return guard(cell) if isinstance(cell, str) else cell
