"""Splits a table's lines into cells with Arrow, keeping each row's line number."""

import csv
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from oculo.errors import OculoError

if TYPE_CHECKING:
    from oculo_analysis.readers.table import Table

Block = tuple[NDArray[np.int32], dict[str, pa.Array]]
"""Line numbers, and the trimmed cells of each column."""


def parse_blocks(
    table: "Table", columns: Mapping[str, int], only: str | None, keep_empty: bool
) -> Iterator[Block]:
    """The rows below the header, less repeats of the header and, unless `keep_empty`, empty rows."""
    lines_before = table.header_line
    for text in table.source.blocks(skip_lines=lines_before):
        if only:
            text = re.sub(rf"(?im)^(?![ \"]*(?:{only})).+", "", text)
        lines, cells = _parse(table, text, lines_before, columns, ragged=bool(only))
        lines_before += len(lines)
        _refuse_totals(table, text, lines_before)
        keep = pc.invert(_repeated_headers(table, lines, cells, columns))
        if not keep_empty:
            keep = pc.and_(keep, reduce(pc.or_, (pc.not_equal(column, "") for column in cells.values())))
        if keep.false_count:
            lines = lines[keep.to_numpy(zero_copy_only=False)]
            cells = {name: column.filter(keep) for name, column in cells.items()}
        yield lines, cells


def _parse(table: "Table", text: str, lines_before: int, columns: Mapping[str, int], ragged: bool) -> Block:
    """Arrow takes the rows that are as wide as the block's last, and the few others are fitted in after."""
    headers = len(table.headers)
    width = len(_split(table, text[text.rfind("\n", 0, -1) + 1 :], lines_before + text.count("\n")))
    width = width if max(columns.values()) < width < 2 * headers else headers
    wanted = sorted({*columns.values(), *range(headers, width)})
    uneven: dict[int, str] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    data, names = text.encode(), [str(place) for place in range(width)]
    parsed = pa.csv.read_csv(
        pa.py_buffer(data),
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pa.csv.ParseOptions(
            delimiter=table.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(
            include_columns=[names[i] for i in wanted], column_types=dict.fromkeys(names, pa.string())
        ),
    )
    lines = np.arange(1, len(parsed) + len(uneven) + 1, dtype=np.int32)
    if '"' in text and len(lines) < text.count("\n"):
        _check_quotes(table, text, lines_before)
    overfull = []
    if uneven:
        rows = {
            number: _split(table, row, lines_before + number) + [""] * width for number, row in uneven.items()
        }
        overfull = [number for number, row in rows.items() if "".join(row[headers:]).strip()]
        fitted = pa.table({names[i]: [row[i] for row in rows.values()] for i in wanted}, schema=parsed.schema)
        numbers = np.array(list(rows))
        places = np.concatenate([np.delete(lines, numbers - 1), numbers]).argsort()
        parsed = pa.concat_tables([parsed, fitted]).take(places)
    cells = {i: pc.utf8_trim_whitespace(parsed[names[i]].combine_chunks()) for i in wanted}
    overfull += [
        row + 1
        for i in range(headers, width)
        if (row := pc.index(pc.not_equal(cells[i], ""), True).as_py()) >= 0
    ]
    if overfull and not ragged:
        raise OculoError(
            f"{table.source}, line {lines_before + min(overfull)} has more cells than the {headers} headers. "
            f"Put quotes around any value that holds a {table.separator!r}, and keep each layout in a file "
            "of its own."
        )
    return lines + np.int32(lines_before), {name: cells[i] for name, i in columns.items()}


def _split(table: "Table", text: str, line: int) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=table.separator), [])
    except csv.Error as error:
        _check_quotes(table, text, line - 1)
        raise OculoError(f"{table.source}, line {line} is no row of a table ({error}).") from None


def _refuse_totals(table: "Table", text: str, last_line: int) -> None:
    """A row of totals under a table would pass for a participant or a fixation."""
    rows = text.rstrip(f"\n {table.separator}")
    totals = rf'(?i)[ "]*(grand total|totals?|sum|mean|average)[ :"]*[{table.separator}]'
    *_, before, last = ["", *rows.rsplit("\n", 2)]
    if re.match(totals, last) and not re.match(totals, before):
        line = last_line + 1 - text.count("\n", len(rows))
        raise OculoError(f"{table.source}, line {line} is a row of totals, not of data. Remove it.")


def _check_quotes(table: "Table", text: str, lines_before: int) -> None:
    """A stray quotation mark would swallow the rows after it as one cell."""
    for cell in re.finditer(rf'(?:^|(?<=[\n{table.separator}]))"[^"]*(?:""[^"]*)*("?)', text):
        swallowed = "\n" in cell[0] and cell[0].count(table.separator) >= len(table.headers) - 1
        if swallowed or not cell[1]:
            line = lines_before + text.count("\n", 0, cell.start()) + 1
            raise OculoError(
                f"{table.source}, line {line} opens a quotation mark and never closes it. Remove it."
            )


def _repeated_headers(
    table: "Table", lines: NDArray[np.int32], cells: dict[str, pa.Array], columns: Mapping[str, int]
) -> pa.Array:
    """Marks the headers left by joining files end to end, and refuses one that moves the columns."""
    headers = pa.array([header for header in table.headers if header])
    named = reduce(pc.and_, (pc.is_in(column, headers) for column in cells.values()))
    if named.true_count:
        for name, column in cells.items():
            moved = pc.and_(named, pc.not_equal(column, table.headers[columns[name]]))
            if moved.true_count:
                problem = "a second header puts another column here. Keep each layout in a file of its own"
                raise table.fault(lines[pc.index(moved, True).as_py()], columns[name], problem)
    return named
