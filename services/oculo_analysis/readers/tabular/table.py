"""Finds a table's header and its columns, and reads them, naming the line and column of any fault."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import repeat
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oculo.errors import OculoError
from oculo_analysis.readers.tabular.cells import BadCell, NumberParser, to_names
from oculo_analysis.readers.tabular.source import Block, HeaderLine, Source

MAX_ROWS = 50_000_000

Layout = Mapping[str, Sequence[str]]
"""For each of our column names, the headers that it goes by, best first."""


def key(header: str) -> str:
    """A header without its case, spacing and punctuation: "Duration (ms)" and "duration_ms" are one."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold().replace("μ", "u"))


class TextRow(NamedTuple):
    line: int
    time: float
    text: str


@dataclass
class Aside:
    """Gathers the rows of another kind that lie among a table's own, such as messages among samples."""

    columns: Mapping[str, int]
    """The positions of their `mark`, their `text` and perhaps their `time`."""
    pattern: str
    """What the mark of such a row matches."""
    rows: list[TextRow] = field(default_factory=list)

    def split(self, block: Block) -> tuple[Block, Block]:
        """The table's own rows, and these."""
        lines, cells = block
        others = {name: cells.pop(f"aside {name}") for name in self.columns}
        marked = pc.match_substring_regex(others["mark"], self.pattern)
        is_marked = marked.to_numpy(zero_copy_only=False)
        if marked.true_count:
            cells = {name: column.filter(pc.invert(marked)) for name, column in cells.items()}
        return (lines[~is_marked], cells), (
            lines[is_marked],
            {n: c.filter(marked) for n, c in others.items()},
        )


@dataclass(frozen=True)
class Table:
    """A source read with one of its lines as the header."""

    source: Source
    header: HeaderLine

    @property
    def headers(self) -> tuple[str, ...]:
        return self.header.names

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

    def preamble(self, *names: str) -> str:
        """The value of a "Name: value" line above the header, or ""."""
        for line in self.source.head[: max(self.header.line - 1, 0)]:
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
        aside: Aside | None = None,
    ) -> pd.DataFrame:
        """The columns under our names, indexed by line. Those in `numbers` are floats, the rest categories.

        `only` is a pattern that the start of a line must match, in files that mix several kinds of row.
        """
        parser = NumberParser(self.header.separator)
        lines = [np.empty(0, np.int32)]
        floats = {name: [np.empty(0)] for name in columns if name in numbers}
        texts: dict[str, list[pa.Array]] = {name: [] for name in columns if name not in numbers}
        others = {f"aside {name}": place for name, place in aside.columns.items()} if aside else {}
        for block in self.source.cells(self.header, {**columns, **others}, numbers, only):
            if block[0].size and block[0][-1] > MAX_ROWS:
                raise OculoError(f"{self.source} has over {MAX_ROWS:,} rows. Export it in several files.")
            block, set_aside = aside.split(block) if aside else (block, None)
            block_lines, cells = block = self._rows_of_data(block, columns, keep_empty)
            lines.append(block_lines)
            for name, values in self._numbers(parser, block, columns, floats).items():
                floats[name].append(values)
            if aside and set_aside:
                times = self._numbers(parser, set_aside, aside.columns, {"time"} & set(aside.columns))
                own_lines, own = set_aside
                aside.rows += map(TextRow, own_lines, times.get("time", repeat(nan)), own["text"].to_pylist())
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

    def _numbers(
        self, parser: NumberParser, block: Block, columns: Mapping[str, int], names: Collection[str]
    ) -> dict[str, NDArray[np.float64]]:
        lines, cells = block
        try:
            return parser.parse({name: cells[name] for name in names})
        except BadCell as bad:
            problem = f"{str(cells[bad.column][bad.row])[:60]!r} {bad.problem}"
            raise self.fault(lines[bad.row], columns[bad.column], problem) from None

    def _rows_of_data(self, block: Block, columns: Mapping[str, int], keep_empty: bool) -> Block:
        """Leaves out empty rows, and the headers left by joining files end to end."""
        lines, cells = block
        texts = {name: column for name, column in cells.items() if column.type == pa.string()}
        keep = pa.repeat(True, len(lines))
        if len(texts) == len(cells):
            headers = pa.array([header for header in self.headers if header])
            named = reduce(pc.and_, (pc.is_in(column, headers) for column in texts.values()))
            for name, column in texts.items() if named.true_count else ():
                moved = pc.and_(named, pc.not_equal(column, self.headers[columns[name]]))
                if moved.true_count:
                    problem = (
                        "a second header puts another column here. Keep each layout in a file of its own"
                    )
                    raise self.fault(lines[pc.index(moved, True).as_py()], columns[name], problem)
            keep = pc.invert(named)
        if not keep_empty:
            filled = (pc.not_equal(c, "") if name in texts else pc.is_valid(c) for name, c in cells.items())
            keep = pc.and_(keep, reduce(pc.or_, filled))
        if not keep.false_count:
            return block
        return lines[keep.to_numpy(zero_copy_only=False)], {n: c.filter(keep) for n, c in cells.items()}


def candidate_tables(source: Source) -> Iterator[Table]:
    return (Table(source, header) for header in source.headers())
