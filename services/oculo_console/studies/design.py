"""The design table that the page edits."""

import csv
import hashlib
import io
import re
from pathlib import PurePosixPath
from typing import Literal

from oculo.storage.cell_text import guard, unguard
from oculo.storage.preview import Cells, DesignCells

_SIGNED_NUMBER = re.compile(r"[-+][\d.,]*")


class ShownDesign(Cells):
    source: Literal["edited", "uploaded", "drafted", "none"]
    version: str
    """Of the edits. Send it back with the next, so that one tab can't undo another's unawares."""
    unlisted: list[list[str]]
    """Rows to add, for gaze files that came after the edits began."""


def shown_design(edits: bytes, previewed: DesignCells) -> ShownDesign:
    """The edits, else the uploaded table, else what the gaze files say."""
    edited = from_csv(edits) if edits else None
    table = edited or previewed.given or previewed.drafted or Cells(columns=[], rows=[])
    return ShownDesign(
        **dict(table),
        source="edited"
        if edited
        else "uploaded"
        if previewed.given
        else "drafted"
        if table.columns
        else "none",
        version=version_of(edits),
        unlisted=_unlisted(edited, previewed.drafted) if edited and previewed.drafted else [],
    )


def version_of(edits: bytes) -> str:
    return hashlib.sha256(edits).hexdigest()[:16]


def to_csv(table: Cells) -> bytes:
    """The mark at its start tells Excel that it is UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [cell if _SIGNED_NUMBER.fullmatch(cell) else guard(cell) for cell in row]
        for row in [table.columns, *table.rows]
    )
    return text.getvalue().encode("utf-8-sig")


def from_csv(saved: bytes) -> Cells:
    lines = csv.reader(io.StringIO(saved.decode("utf-8-sig"), newline=""))
    columns, *rows = ([unguard(cell) for cell in row] for row in lines)
    return Cells(columns=columns, rows=rows)


def _unlisted(edited: Cells, drafted: Cells) -> list[list[str]]:
    """A file's name in a draft gains folders as others like it are added, so it is known in two ways."""

    def marks(row: dict[str, str]) -> set[object]:
        return {row.get("file"), (PurePosixPath(row.get("file", "")).name, row.get("participant"))}

    ours, theirs = ([dict(zip(t.columns, row, strict=True)) for row in t.rows] for t in (edited, drafted))
    listed = {mark for row in ours for mark in marks(row)}
    new = [row for row in theirs if not marks(row) & listed]
    began_as_draft = set(drafted.columns) <= set(edited.columns)
    return [[row.get(column, "") for column in edited.columns] for row in new if began_as_draft]
