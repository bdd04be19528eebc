"""One module for each kind of file, and the choice between them. Only BIDS is known by its name."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import pandas as pd

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.axes import ORIGINS
from oculo_analysis.readers.formats import (
    bids,
    gazepoint,
    i2mc,
    plain,
    plain_samples,
    psychopy,
    pupil_labs,
    pygaze,
)
from oculo_analysis.readers.formats.eyelink import asc, data_viewer
from oculo_analysis.readers.formats.rows import GazeTable
from oculo_analysis.readers.formats.smi import events, raw
from oculo_analysis.readers.formats.tobii import prolab, sdk, studio
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.tabular.source import Source
from oculo_analysis.readers.tabular.table import candidate_tables
from oculo_analysis.readers.tabular.text import HEAD_LINES, TextSource, open_sources
from oculo_analysis.readers.trials import RecordedTrial


class TableFormat(Protocol):
    """What a reader's module holds."""

    KIND: str

    def recognises(self, table: GazeTable) -> bool: ...

    def read(self, table: GazeTable) -> list[RecordedTrial]: ...


FORMATS: tuple[TableFormat, ...] = (
    *(pygaze, psychopy, prolab, studio, sdk, data_viewer, gazepoint, events, raw, pupil_labs, i2mc),
    *(plain, plain_samples),
)
"""The first that recognises a table reads it."""


def read_file(
    given: Path | pd.DataFrame, options: ReadOptions, log: ReadingLog, with_tracking: bool
) -> Iterator[tuple[Path, str, list[RecordedTrial]]]:
    """The path, the kind and the trials of a file, or of each sheet of a workbook that holds gaze."""
    sources = open_sources(given, options.encoding)
    read = [
        (source, found) for source in sources if (found := _read_source(source, options, log, with_tracking))
    ]
    if not read:
        raise _unknown(sources[0], options)
    if len(read) < len(sources):
        log.note("Sheets with no gaze columns are left out", sources[0].path.name)
    for source, (kind, trials) in read:
        if not trials:
            log.note("A file has no rows of gaze", source.path.name)
        if options.screen and {trial.shown.screen for trial in trials} - {None, options.screen}:
            log.note("The file states the screen's size, so --screen is not used", source.path.name)
        if options.origin and {trial.axes.origin for trial in trials} - {ORIGINS[options.origin]}:
            log.note("The file's kind fixes its origin, so --origin is not used", source.path.name)
        if all(trial.order is not None for trial in trials):
            trials.sort(key=lambda trial: trial.order or 0)
        sheet = source.sheet if len(read) > 1 else ""
        yield source.path, kind, [_completed(trial, sheet, options) for trial in trials]


def _completed(trial: RecordedTrial, sheet: str, options: ReadOptions) -> RecordedTrial:
    shown = replace(trial.shown, screen=trial.shown.screen or options.screen)
    return replace(trial, recording=replace(trial.recording, sheet=sheet), shown=shown)


def _read_source(
    source: Source, options: ReadOptions, log: ReadingLog, with_tracking: bool
) -> tuple[str, list[RecordedTrial]] | None:
    if isinstance(source, TextSource) and asc.recognises(source):
        return asc.KIND, asc.read(source, options, log, with_tracking)
    if isinstance(source, TextSource) and bids.recognises(source):
        return bids.KIND, bids.read(source, options, log)
    for table in (GazeTable(source, header, options, log, with_tracking) for header in source.headers()):
        for reader in FORMATS:
            if reader.recognises(table):
                return reader.KIND, reader.read(table)
    return None


def _unknown(source: Source, options: ReadOptions) -> OculoError:
    advice = (
        "Oculo reads the files of Tobii, EyeLink, Gazepoint, SMI, Pupil Labs, BIDS, I2MC and PyGaze. "
        "For any other table, name its columns: --column x=NAME --column y=NAME, and either "
        "--column duration_ms=NAME for fixations or --column time=NAME for raw samples"
    )
    widest = max(candidate_tables(source), key=lambda table: sum(map(bool, table.headers)), default=None)
    if widest is None:
        return OculoError(f"{source} has no table in its first {HEAD_LINES} lines. {advice}.")
    absent = [options.columns.get(name, name) for name in "xy"]
    absent = [name for name in absent if not widest.has(name)]
    return widest.lacks(f"column {' or '.join(map(repr, absent))} of gaze positions", advice)
