"""A file, or a sheet of a workbook, as lines of text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TextIO

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError

from oculo.errors import OculoError
from oculo_analysis.readers.tabular.delimited import split_rows
from oculo_analysis.readers.tabular.source import Block, FrameSource, HeaderLine, Source

MAX_TEXT_BYTES = 4_000_000_000
MAX_UNPACKED_WORKBOOK_BYTES = 1_000_000_000
MAX_LINE_CHARS = 1_000_000
HEAD_LINES = 200
BLOCK_CHARS = 4_000_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNREAD_KINDS = {
    b"SR_RESEARCH": "an EyeLink EDF file. Convert it with SR Research's edf2asc",
    b"\x89HDF": "an HDF5 file. Export its gaze as CSV",
    b"MATLAB": "a MATLAB file. Export its gaze as CSV",
}


@dataclass(frozen=True)
class TextSource(Source):
    """Text to read: `text` where it is in memory, else the file at `path`."""

    encoding: str = "utf-8-sig"
    text: str | None = None
    gzipped: bool = False

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the kind of file is told."""
        with self._open("replace") as file:
            return file.read(MAX_LINE_CHARS).split("\n", HEAD_LINES)[:HEAD_LINES]

    def headers(self) -> Iterator[HeaderLine]:
        for number, line in enumerate(self.head, start=1):
            for separator in sorted("\t,;|", key=line.count, reverse=True):
                if separator in line and len(line) < csv.field_size_limit():
                    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                    yield HeaderLine(number, separator, tuple(cell.strip() for cell in cells))

    def cells(
        self, header: HeaderLine, columns: Mapping[str, int], numbers: Collection[str], only: str | None
    ) -> Iterator[Block]:
        return split_rows(self, self.blocks(skip_lines=header.line), header, columns, only)

    def blocks(self, skip_lines: int = 0, errors: str = "strict") -> Iterator[str]:
        """The text in runs of whole lines, each ending in LF, so that no file need fit in memory."""
        try:
            with self._open(errors) as file:
                for _ in range(skip_lines):
                    self._line(file)
                chars = 0
                while block := file.read(BLOCK_CHARS):
                    if (chars := chars + len(block)) > MAX_TEXT_BYTES:
                        raise _too_large(self.path)
                    block += self._line(file)
                    if block.count('"') % 2:  # A quoted cell may hold line breaks.
                        block += self._rest_of_quote(file)
                    yield block if block.endswith("\n") else block + "\n"
        except UnicodeError:
            raise self.not_text() from None

    def not_text(self) -> OculoError:
        return OculoError(
            f"{self} is not {self.encoding.removesuffix('-sig').upper()} text. Save it as UTF-8 or xlsx. For "
            "gaze files you can name the encoding instead: --encoding utf-16 (Data Viewer, Excel's Unicode "
            "text) or --encoding cp1252 (Excel's CSV on Windows)."
        )

    @contextmanager
    def _open(self, errors: str) -> Iterator[TextIO]:
        if self.text is not None:
            yield io.StringIO(self.text, newline=None)
            return
        try:
            with (gzip.open if self.gzipped else open)(
                self.path, "rt", encoding=self.encoding, errors=errors
            ) as file:
                yield file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise OculoError(f"{self} is a damaged gzip file ({error}). Copy it again.") from None

    def _line(self, file: TextIO) -> str:
        if len(line := file.readline(MAX_LINE_CHARS)) == MAX_LINE_CHARS:
            raise OculoError(f"{self} has a line of over {MAX_LINE_CHARS:,} characters, so it is no table.")
        return line

    def _rest_of_quote(self, file: TextIO) -> str:
        rest = ""
        for _ in range(HEAD_LINES):
            rest += self._line(file)
            if rest.count('"') % 2:
                break
        return rest


def open_sources(given: Path | pd.DataFrame, encoding: str = "utf-8-sig") -> Sequence[Source]:
    """One source, or one for each sheet of a workbook. Raises OculoError for kinds that hold no table."""
    if isinstance(given, pd.DataFrame):
        return [FrameSource(given)]
    if not given.is_file():
        raise OculoError(f"There is no file {given}. Check the name.")
    if given.stat().st_size > MAX_TEXT_BYTES:
        raise _too_large(given)
    with given.open("rb") as file:
        magic = file.read(16)
    if not magic:
        raise OculoError(f"{given} is empty. Export it again.")
    for start, advice in _UNREAD_KINDS.items():
        if magic.startswith(start):
            raise OculoError(f"{given} is {advice}, and give Oculo the result.")
    source = TextSource(given, encoding=encoding, gzipped=magic.startswith(b"\x1f\x8b"))
    if magic.startswith(_WORKBOOKS):
        return _sheets(given)
    try:
        if "\0" not in source.head[0] and not source.head[0].startswith("\ufffd"):
            return [source]
    except UnicodeError:
        pass
    raise source.not_text()


def _too_large(path: Path) -> OculoError:
    return OculoError(f"{path} holds over {MAX_TEXT_BYTES / 1e9:g} GB. Export it in several files.")


def _sheets(path: Path) -> list[TextSource]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_WORKBOOK_BYTES:
                    raise OculoError(f"{path} unpacks to over 1 GB. Save it as CSV.")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            texts = {
                s.name: _as_csv(s.to_python(skip_empty_area=False, preserve_errors=True)) for s in sheets
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise OculoError(
            f"{path} is an archive, or a damaged or locked workbook ({error}). Unpack it, or save it as CSV."
        ) from None
    filled = {name: text for name, text in texts.items() if re.search(r"\w", text)}
    if not filled:
        raise OculoError(f"{path} is empty. Export it again.")
    return [
        TextSource(path, text=text, sheet=name if len(filled) > 1 else "") for name, text in filled.items()
    ]


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_typed, row) for row in rows)
    return text.getvalue()


def _as_typed(cell: object) -> object:
    if isinstance(cell, CellError):
        return cell.value
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
