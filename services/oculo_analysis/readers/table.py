"""Finds a table's header and its columns, and reads them, naming the line and column of any fault."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from oculo.errors import OculoError
from oculo_analysis.readers.cells import BadCell, NumberParser, to_names
from oculo_analysis.readers.parsing import parse_blocks
from oculo_analysis.readers.source import Source

MAX_ROWS = 50_000_000

Layout = Mapping[str, Sequence[str]]
"""For each of our column names, the headers that it goes by, best first."""


def key(header: str) -> str:
    """A header without its case, spacing and punctuation: "Duration (ms)" and "duration_ms" are one."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold().replace("μ", "u"))


@dataclass(frozen=True)
class Table:
    """A source read with one of its lines as the header."""

    source: Source
    header_line: int
    separator: str
    headers: tuple[str, ...]

    @cached_property
    def _keys(self) -> list[str]:
        return [key(header) for header in self.headers]

    def has(self, *headers: str) -> bool:
        """Whether any of these is a header."""
        return any(key(header) in self._keys for header in headers)

    def find(self, layout: Layout, chosen: Mapping[str, str] | None = None) -> dict[str, int]:
        """The position of each column of the layout that is here. `chosen` holds the --column pairs."""
        found = {}
        for ours, headers in layout.items():
            if theirs := (chosen or {}).get(ours):
                if not self.has(theirs, ours):
                    raise self.lacks(f"column {theirs!r}", f"Correct --column {ours}={theirs}")
                headers = (theirs, ours)
            if header := next(filter(self.has, headers), None):
                if self.headers.count(header) != 1 and self._keys.count(key(header)) > 1:
                    raise OculoError(f"{self.source} has two columns named {header!r}. Rename one.")
                exact = header in self.headers
                found[ours] = self.headers.index(header) if exact else self._keys.index(key(header))
        return found

    def require(self, found: Collection[str], layout: Layout, *needed: str) -> None:
        """Raises OculoError, naming the first needed column that was not found."""
        for ours in needed:
            if ours not in found:
                advice = f"Export it too, or name the one to use with --column {ours}=NAME"
                raise self.lacks(f"column {layout[ours][0]!r}", advice)

    def lacks(self, what: str, advice: str) -> OculoError:
        shown = ", ".join(header[:40] for header in self.headers[:20] if header)
        more = ", ..." if len(self.headers) > 20 else ""
        return OculoError(f"{self.source} has no {what}. Its columns are: {shown}{more}. {advice}.")

    def fault(self, line: int, column: int, problem: str) -> OculoError:
        return OculoError(f"{self.source}, line {line}, column {self.headers[column]}: {problem}.")

    def refuse(self, wrong: "pd.Series[bool]", column: int, problem: str) -> None:
        """Raises OculoError at the first of the rows marked wrong, if any is."""
        if wrong.any():
            raise self.fault(wrong.index[int(wrong.argmax())], column, problem)

    def preamble(self, *names: str) -> str:
        """The value of a "Name: value" line above the header, or ""."""
        for line in self.source.head[: self.header_line - 1]:
            name, _, value = line.partition(":")
            if key(name) in map(key, names):
                return value.strip(' \t,;"')
        return ""

    def read(
        self,
        columns: Mapping[str, int],
        numbers: Collection[str],
        *,
        only: str | None = None,
        keep_empty: bool = False,
    ) -> pd.DataFrame:
        """The columns under our names, indexed by line. Those in `numbers` are floats, the rest categories.

        `only` is a pattern that the start of a line must match, in files that mix several kinds of row.
        """
        parser = NumberParser(self.separator)
        lines = [np.empty(0, np.int32)]
        floats = {name: [np.empty(0)] for name in columns if name in numbers}
        texts: dict[str, list[pa.Array]] = {name: [] for name in columns if name not in numbers}
        for block_lines, cells in parse_blocks(self, columns, only, keep_empty):
            if block_lines.size and block_lines[-1] > MAX_ROWS:
                raise OculoError(f"{self.source} has over {MAX_ROWS:,} rows. Export it in several files.")
            lines.append(block_lines)
            try:
                for name, values in parser.parse({name: cells[name] for name in floats}).items():
                    floats[name].append(values)
            except BadCell as bad:
                problem = f"{cells[bad.column][bad.row].as_py()[:60]!r} {bad.problem}"
                raise self.fault(block_lines[bad.row], columns[bad.column], problem) from None
            for name, blocks in texts.items():
                blocks.append(cells[name].dictionary_encode())
        data: dict[str, object] = {}
        for name in columns:  # One at a time, so that only one column is ever held twice.
            if name in numbers:
                data[name] = np.concatenate(floats.pop(name))
            else:
                data[name] = to_names(
                    pa.chunked_array(texts.pop(name), pa.dictionary(pa.int32(), pa.string()))
                )
            pa.default_memory_pool().release_unused()
        return pd.DataFrame(data, index=pd.Index(np.concatenate(lines), copy=False), copy=False)


def candidate_tables(source: Source) -> Iterator[Table]:
    """Each way in which one of the first lines could be a header: top down, the likeliest separator first."""
    for number, line in enumerate(source.head, start=1):
        for separator in sorted("\t,;|", key=line.count, reverse=True):
            if separator in line and len(line) < csv.field_size_limit():
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                yield Table(source, number, separator, tuple(cell.strip() for cell in cells))
