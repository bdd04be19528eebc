"""One module for each kind of file, and the choice between them, which goes by content alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import pandas as pd

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.formats import (
    data_viewer,
    eyelink_asc,
    gazepoint,
    plain,
    plain_samples,
    smi,
    tobii_prolab,
    tobii_sdk,
    tobii_studio,
)
from oculo_analysis.readers.model import Account, Trial
from oculo_analysis.readers.source import HEAD_LINES, Source, open_sources
from oculo_analysis.readers.table import Table, candidate_tables


class TableFormat(Protocol):
    """What a reader's module holds."""

    KIND: str

    def recognises(self, table: Table, options: ReadOptions) -> bool: ...

    def read(self, table: Table, options: ReadOptions, account: Account) -> list[Trial]: ...


FORMATS: tuple[TableFormat, ...] = (
    *(tobii_prolab, tobii_studio, tobii_sdk, data_viewer, gazepoint, smi),
    *(plain, plain_samples),
)


def read_file(
    given: Path | pd.DataFrame, options: ReadOptions, account: Account
) -> Iterator[tuple[Source, str, list[Trial]]]:
    """The kind and the trials of a file, or of each sheet of a workbook that holds gaze."""
    sources = open_sources(given, options.encoding)
    read = [(source, found) for source in sources if (found := _read_source(source, options, account))]
    if not read:
        raise _unknown(sources[0], options)
    for source in set(sources) - {source for source, _ in read}:
        account.note("Sheets with no gaze columns are left out", source.path.name)
    for source, (kind, trials) in read:
        for trial in trials:
            trial.file, trial.sheet = source.path, source.sheet if len(read) > 1 else ""
            if options.screen and trial.screen and trial.screen != options.screen:
                account.note("The file states the screen's size, so --screen is not used", source.path.name)
            trial.screen = trial.screen or options.screen
        yield source, kind, trials


def _read_source(source: Source, options: ReadOptions, account: Account) -> tuple[str, list[Trial]] | None:
    if eyelink_asc.recognises(source):
        return eyelink_asc.KIND, eyelink_asc.read(source, options, account)
    for table in candidate_tables(source):
        for reader in FORMATS:
            if reader.recognises(table, options):
                return reader.KIND, reader.read(table, options, account)
    return None


def _unknown(source: Source, options: ReadOptions) -> OculoError:
    advice = (
        "Oculo reads exports of Tobii Studio, Pro Lab and SDK, EyeLink ASC and Data Viewer, Gazepoint and "
        "SMI BeGaze. For any other table, name its columns: --column x=NAME --column y=NAME, and either "
        "--column duration_ms=NAME for fixations or --column time=NAME for raw samples"
    )
    widest = max(candidate_tables(source), key=lambda table: sum(map(bool, table.headers)), default=None)
    if widest is None:
        return OculoError(f"{source} has no table in its first {HEAD_LINES} lines. {advice}.")
    absent = [options.columns.get(name, name) for name in "xy"]
    absent = [name for name in absent if not widest.has(name)]
    return widest.lacks(f"column {' or '.join(map(repr, absent))} of gaze positions", advice)
