"""Cells as people and trackers write them, turned into numbers and names."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oculo.storage.cell_text import unguard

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

    "1,234" and "1.234" can each be a thousand or a fraction. The table's other cells must settle which.
    """

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._decimal_marks: set[str] = set()

    def parse(self, columns: dict[str, pa.Array]) -> dict[str, NDArray[np.float64]]:
        """Trimmed cells to floats, NaN where there is no value. Raises BadCell."""
        numeric = {name: cells for name, cells in columns.items() if cells.type != pa.string()}
        columns = {
            name: pc.if_else(pc.is_in(cells, _NO_VALUE), None, cells)
            for name, cells in columns.items()
            if name not in numeric
        }
        marks = [mark for mark in ".," if any(_any(pc.match_substring(c, mark)) for c in columns.values())]
        for mark in set(marks) - self._decimal_marks:
            if any(_shows_decimal(cells, mark) for cells in columns.values()):
                self._decimal_marks.add(mark)
        for mark in sorted(set(marks) - self._decimal_marks):
            for name, cells in columns.items():
                self._refuse_doubtful(name, cells, mark)
        numeric |= {name: _numbers(name, cells, "," in marks) for name, cells in columns.items()}
        return {name: _finite(name, numbers) for name, numbers in numeric.items()}

    def _refuse_doubtful(self, name: str, cells: pa.Array, mark: str) -> None:
        """For a mark that no cell has shown to be decimal."""
        if not self._decimal_marks:
            if (mark, self._separator) in [(".", ","), (",", ";")]:
                return
            whole = _any(pc.match_substring_regex(cells, r"^-?[0-9]+$"))
            if mark == "." and self._separator != ";" and not whole:
                return  # Every value has three decimals.
        doubtful = pc.and_(
            pc.match_substring(cells, mark), pc.match_substring_regex(cells, _COULD_BE_THOUSANDS)
        )
        if _any(doubtful):
            problem = f"may use '{mark}' for thousands or for decimals. Write it without thousands marks"
            raise BadCell(name, pc.index(doubtful, True).as_py(), problem)


def to_names(cells: pa.ChunkedArray) -> "pd.Categorical[str]":
    """Dictionary-encoded cells as names. "007" stays "007"; a column of 1.0, 2.0, ... becomes 1, 2, ..."""
    raw = cells.to_pandas().cat
    names = [unicodedata.normalize("NFC", unguard(name)).replace("\xa0", " ") for name in raw.categories]
    if all(re.fullmatch(r"(\d+([.,]0)?)?", name) for name in names):
        names = [re.sub(r"[.,]0$", "", name) for name in names]
    codes, distinct = pd.factorize(pd.Index(names, dtype="str"))
    return pd.Categorical.from_codes(codes.astype(raw.codes.dtype)[raw.codes], distinct)


def _any(flags: pa.Array) -> bool:
    return bool(pc.any(flags).as_py())


def _shows_decimal(cells: pa.Array, mark: str) -> bool:
    once = pc.match_substring_regex(cells, rf"^[^{mark}]*[{mark}][^.,]*$")
    return _any(pc.and_not(once, pc.match_substring_regex(cells, _COULD_BE_THOUSANDS)))


def _numbers(name: str, cells: pa.Array, commas: bool) -> pa.Array:
    try:
        return pc.cast(pc.replace_substring(cells, ",", ".") if commas else cells, pa.float64())
    except pa.ArrowInvalid:
        cells = _as_digits(cells)
        if (row := pc.index(pc.match_substring_regex(cells, _NUMBER), False).as_py()) >= 0:
            raise BadCell(name, row, "is not a number. Write it in digits alone, with no unit") from None
        return pc.cast(cells, pa.float64())


def _finite(name: str, numbers: pa.Array) -> NDArray[np.float64]:
    floats: NDArray[np.float64] = numbers.to_numpy(zero_copy_only=False)
    if (huge := np.abs(floats) > 1e20).any():
        raise BadCell(name, int(huge.argmax()), "is not a finite number. Correct it")
    return floats


def _as_digits(cells: pa.Array) -> pa.Array:
    """Undoes typography, and the thousands marks that can't be mistaken: 1,234.5 and 1.234,5 and 1 234."""
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    for thousands, ending in [(",", r"\.\d+"), (".", r",\d+"), (" ", r"([.,]\d+)?")]:
        grouped = pc.match_substring_regex(cells, rf"^-?\d{{1,3}}([{thousands}]\d{{3}})+{ending}$")
        cells = pc.if_else(grouped, pc.replace_substring(cells, thousands, ""), cells)
    return pc.replace_substring(cells, ",", ".")
