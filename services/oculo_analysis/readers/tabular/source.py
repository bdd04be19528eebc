"""Where a table's cells come from."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oculo.errors import OculoError

Block = tuple[NDArray[np.int32], dict[str, pa.Array]]
"""Line numbers, and each column's cells: trimmed text, or floats where the source has numbers already."""


class HeaderLine(NamedTuple):
    line: int
    separator: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Source(ABC):
    path: Path
    sheet: str = ""
    """Named only in a workbook that has several."""

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    @property
    def head(self) -> list[str]:
        """The first lines of text, if it is text."""
        return []

    @abstractmethod
    def headers(self) -> Iterator[HeaderLine]:
        """Each way to read one of the first lines as a header: top down, the likeliest separator first."""

    @abstractmethod
    def cells(
        self, header: HeaderLine, columns: Mapping[str, int], numbers: Collection[str], only: str | None
    ) -> Iterator[Block]:
        """The rows below the header. `only` is a pattern that the start of a line must match."""

    def refuse_totals(self, before: str, last: str, line: int) -> None:
        """Takes the last two rows' first cells. A row of totals would pass for a fixation."""
        totals = r'(?i)[ "]*(grand total|totals?|sum|mean|average)[ :"]*'
        if re.fullmatch(totals, last) and not re.fullmatch(totals, before):
            raise OculoError(f"{self}, line {line} is a row of totals, not of data. Remove it.")


class FrameSource(Source):
    """A DataFrame. In messages its header is line 1, as if it had been saved."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(Path("DataFrame"))
        self._frame = frame.reset_index(drop=not any(frame.index.names))

    def headers(self) -> Iterator[HeaderLine]:
        yield HeaderLine(1, ",", tuple(str(name).strip() for name in self._frame.columns))

    def cells(
        self, header: HeaderLine, columns: Mapping[str, int], numbers: Collection[str], only: str | None
    ) -> Iterator[Block]:
        frame = self._frame
        *_, before, last = ["", "", *map(str, frame.iloc[-2:, 0])]
        self.refuse_totals(before, last, len(frame) + 1)
        if only:
            frame = frame[frame.iloc[:, 0].astype(str).str.match(only, case=False)]
        cells = {name: _as_cells(frame.iloc[:, place], name in numbers) for name, place in columns.items()}
        yield frame.index.to_numpy(np.int32) + np.int32(2), cells


def _as_cells(column: "pd.Series[float]", is_number: bool) -> pa.Array:
    if is_number and pd.api.types.is_any_real_numeric_dtype(column):
        return pa.array(column.to_numpy(float, na_value=np.nan), from_pandas=True)
    text = column.astype(object).where(column.notna(), "").map(str).to_numpy(object)
    return pc.utf8_trim_whitespace(pa.array(text, pa.string()))
