"""Splits a table's lines into cells with Arrow, keeping each row's line number."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from oculo.errors import OculoError
from oculo_analysis.readers.tabular.source import Block, HeaderLine, Source


def split_rows(
    source: Source, texts: Iterable[str], header: HeaderLine, columns: Mapping[str, int], only: str | None
) -> Iterator[Block]:
    """`texts` are runs of whole lines, from below the header."""
    table, lines_before = _Dialect(source, header.separator, len(header.names)), header.line
    for text in texts:
        if only:
            text = re.sub(rf"(?im)^(?![ \"]*(?:{only})).+", "", text)
        lines, cells = _parse(table, text, lines_before, columns, ragged=bool(only))
        lines_before += len(lines)
        rows = text.rstrip(f"\n {header.separator}")
        *_, before, last = ["", *(row.partition(header.separator)[0] for row in rows.rsplit("\n", 2))]
        source.refuse_totals(before, last, lines_before + 1 - text.count("\n", len(rows)))
        yield lines, cells


class _Dialect(NamedTuple):
    source: Source
    separator: str
    width: int


def _parse(table: _Dialect, text: str, lines_before: int, columns: Mapping[str, int], ragged: bool) -> Block:
    """Arrow takes the rows that are as wide as the block's last, and the few others are fitted in after."""
    headers = table.width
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


def _split(table: _Dialect, text: str, line: int) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=table.separator), [])
    except csv.Error as error:
        _check_quotes(table, text, line - 1)
        raise OculoError(f"{table.source}, line {line} is no row of a table ({error}).") from None


def _check_quotes(table: _Dialect, text: str, lines_before: int) -> None:
    """A stray quotation mark would swallow the rows after it as one cell."""
    for cell in re.finditer(rf'(?:^|(?<=[\n{table.separator}]))"[^"]*(?:""[^"]*)*("?)', text):
        swallowed = "\n" in cell[0] and cell[0].count(table.separator) >= table.width - 1
        if swallowed or not cell[1]:
            line = lines_before + text.count("\n", 0, cell.start()) + 1
            raise OculoError(
                f"{table.source}, line {line} opens a quotation mark and never closes it. Remove it."
            )
