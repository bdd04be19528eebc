"""CSV that a spreadsheet opens without running any of it, and that reads back to the same text."""

import re

import pandas as pd

# Apostrophes count as a lead-in too, so that guarding can be undone whatever the text was.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def to_csv(table: pd.DataFrame, float_format: str | None = None) -> str:
    """The table without its index, as text with LF line ends. NaN is an empty cell.

    Text that a spreadsheet would take for a formula gets a leading apostrophe. Numbers stay as they are.
    """
    safe = table.rename(columns=_guard)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(_guard)
    return safe.to_csv(index=False, lineterminator="\n", float_format=float_format)


def unguard(text: str) -> str:
    """Takes off the apostrophe that `to_csv` put on."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _guard(cell: object) -> object:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
