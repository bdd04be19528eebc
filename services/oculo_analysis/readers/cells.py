"""Cells as people and trackers write them, turned into numbers and names."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculo_analysis.readers.model import Floats
from oculo_analysis.readers.spreadsheet import unguard

_NO_VALUE = pa.array(
    ["", ".", "-", "nan", "NaN", "NAN", "NA", "na", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
)
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_COULD_BE_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


class BadCell(Exception):
    def __init__(self, column: str, row: int, problem: str) -> None:
        self.column, self.row, self.problem = column, row, problem


class NumberParser:
    """Reads one table's numbers, block by block, with a decimal point or a decimal comma.

    "1,234" is a fraction only in a table whose other cells show decimal commas, and "1.234" is then in doubt.
    """

    def __init__(self, separator: str) -> None:
        self._semicolons = separator == ";"
        self._decimal_comma = False

    def parse(self, columns: dict[str, pa.Array]) -> dict[str, Floats]:
        """Trimmed cells to floats, NaN where there is no value. Raises BadCell."""
        columns = {
            name: pc.if_else(pc.is_in(cells, _NO_VALUE), None, cells) for name, cells in columns.items()
        }
        if self._decimal_comma or any(_any(pc.match_substring(cells, ",")) for cells in columns.values()):
            self._check_marks(columns)
            columns = {name: pc.replace_substring(cells, ",", ".") for name, cells in columns.items()}
        return {name: _floats(name, cells) for name, cells in columns.items()}

    def _check_marks(self, columns: dict[str, pa.Array]) -> None:
        decimal_point = _shows_decimal(columns, ".")
        self._decimal_comma = (
            self._decimal_comma or _shows_decimal(columns, ",") or (self._semicolons and not decimal_point)
        )
        if self._decimal_comma and decimal_point:
            return
        doubtful = "." if self._decimal_comma else ","
        for name, cells in columns.items():
            if _any(marked := pc.match_substring(cells, doubtful)):
                problem = (
                    f"may use '{doubtful}' for thousands or for decimals. Write it without thousands marks"
                )
                raise BadCell(name, pc.index(marked, True).as_py(), problem)


def to_names(cells: pa.ChunkedArray) -> "pd.Categorical[str]":
    """Dictionary-encoded cells as names. "007" stays "007"; a column of 1.0, 2.0, ... becomes 1, 2, ..."""
    raw = cells.to_pandas().cat
    names = [unicodedata.normalize("NFC", unguard(name)) for name in raw.categories]
    if all(re.fullmatch(r"(\d+([.,]0)?)?", name) for name in names):
        names = [re.sub(r"[.,]0$", "", name) for name in names]
    codes, distinct = pd.factorize(pd.Index(names, dtype="str"))
    return pd.Categorical.from_codes(codes.astype(raw.codes.dtype)[raw.codes], distinct)


def _any(flags: pa.Array) -> bool:
    return bool(pc.any(flags).as_py())


def _shows_decimal(columns: dict[str, pa.Array], mark: str) -> bool:
    marked = (cells.filter(pc.match_substring(cells, mark)) for cells in columns.values())
    return any(_any(pc.invert(pc.match_substring_regex(cells, _COULD_BE_THOUSANDS))) for cells in marked)


def _floats(name: str, cells: pa.Array) -> Floats:
    try:
        numbers = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
        cells = pc.replace_substring_regex(cells, r"(\d) (\d{3})", r"\1\2")
        if (row := pc.index(pc.match_substring_regex(cells, _NUMBER), False).as_py()) >= 0:
            raise BadCell(
                name, row, "is not a number. Write it in digits, with no unit or thousands mark"
            ) from None
        numbers = pc.cast(cells, pa.float64())
    floats: Floats = numbers.to_numpy(zero_copy_only=False)
    if (huge := np.abs(floats) > 1e20).any():
        raise BadCell(name, int(huge.argmax()), "is not a finite number. Correct it")
    return floats
