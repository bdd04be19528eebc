"""The steps that every use of gaze files shares: from paths to ordered trials, and on to their fixations."""

import filecmp
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo.storage.inputs import gaze_files
from oculo_analysis.progress import Progress
from oculo_analysis.readers import fixation_detection, naming
from oculo_analysis.readers.design.cutting import apply_design
from oculo_analysis.readers.design.matching import BoundDesign
from oculo_analysis.readers.design.table import read_design
from oculo_analysis.readers.eyes import join_files, with_one_track
from oculo_analysis.readers.formats import read_file
from oculo_analysis.readers.log import WITHOUT_POSITION, ReadingLog
from oculo_analysis.readers.ordering import in_order
from oculo_analysis.readers.trials import XY, Array, RecordedTrial, Samples, Trial, natural


@dataclass(frozen=True)
class FilesRead:
    """Stands for its files, so that several uses of them read them once."""

    recorded: list[RecordedTrial]
    kinds: dict[Path, str]
    log: ReadingLog


Unread = Sequence[str | Path] | str | Path | pd.DataFrame
Sources = Unread | FilesRead
DesignTable = str | Path | pd.DataFrame | None
SizesOf = Callable[[list[str]], Mapping[str, XY]]
"""Gives the stimuli's own sizes, by name."""


def read_files(
    sources: Unread,
    options: ReadOptions,
    design: Path | pd.DataFrame | None,
    progress: Progress,
    with_tracking: bool,
) -> FilesRead:
    """What the files say. The design table is not applied, only left out if it is among them."""
    recorded, kinds, log = [], {}, ReadingLog()
    inputs = _inputs(sources, design)
    for done, given in enumerate(inputs, start=1):
        for path, kind, found in read_file(given, options, log, with_tracking):
            kinds[path] = kind
            recorded += found
        progress("Reading files", done, len(inputs))
    return FilesRead(naming.name_from_paths(join_files(recorded), log), kinds, log)


def collect(
    sources: Sources, options: ReadOptions | None, design: DesignTable, progress: Progress, analysing: bool
) -> tuple[list[Trial], dict[Path, str], ReadingLog]:
    """The trials, each file's kind, and the log.

    For an analysis it reads the samples behind a tracker's fixations, and refuses mistyped design rows.
    """
    options, log = options or ReadOptions(), ReadingLog()
    design = Path(design).expanduser() if isinstance(design, str) else design
    rows = None if design is None else read_design(design, log)
    if not isinstance(sources, FilesRead):
        sources = read_files(sources, options, design, progress, analysing)
    recorded = sources.recorded
    log.include(sources.log)
    bound = BoundDesign(*rows, recorded) if rows else None
    if bound:
        recorded = bound.named(recorded)
    naming.refuse_copies(recorded)
    recorded = with_one_track(recorded, options.eye, log)
    trials = [Trial.as_recorded(trial) for trial in recorded]
    if bound:
        trials = apply_design(trials, bound, log)
        bound.check_use(trials, log, strict=analysing)
    groups = {trial.group.casefold(): trial.group for trial in reversed(trials)}
    trials = [
        replace(t, phase=t.phase or "habituation", group=groups[t.group.casefold()], shown=t.shown.placed())
        for t in trials
    ]
    return in_order(trials, log), sources.kinds, log


def fixations_of(trials: list[Trial], log: ReadingLog, progress: Progress) -> list[Array]:
    """Each trial's fixations in time order, as rows of onset_ms, duration_ms, x and y.

    Onsets and positions count from the stimulus's onset and corner, else the trial's start and the screen.
    """
    detected = _detect(trials, log, progress)
    found = []
    for trial in trials:
        shown = trial.shown
        tracks = (detected[t] if isinstance(t, Samples) else _in_pixels(t, trial) for t in trial.tracks)
        rows = np.concatenate([np.empty((0, 4)), *tracks])
        rows = rows[np.searchsorted(np.ravel(trial.windows), rows[:, 0], "right") % 2 == 1]
        if (lost := np.isnan(rows).any(axis=1)).any():
            log.dropped[trial.participant, WITHOUT_POSITION] += int(lost.sum())
        rows = rows[~lost]
        rows[:, 0] -= trial.span.start_ms if shown.onset_ms is None else shown.onset_ms
        if shown.corner and trial.in_pixels:
            rows[:, 2:] -= shown.corner
        rows[:, :2], rows[:, 2:] = rows[:, :2].round(3), rows[:, 2:].round(6)
        found.append(rows[rows[:, 0].argsort(kind="stable")] + 0.0)  # Adding zero turns -0 into 0.
    return found


def _in_pixels(fixations: Array, trial: Trial) -> Array:
    """Or in fractions from the top left, if the screen's size is unknown and they need no more."""
    if not trial.in_pixels and trial.recorded.axes.units in ("px", "height"):
        raise trial.lacks_size()
    x, y = trial.recorded.axes.to_px(fixations[:, 2], fixations[:, 3], trial.shown.screen)
    return np.column_stack([fixations[:, :2], x, y])


def _inputs(sources: Unread, design: Path | pd.DataFrame | None) -> Sequence[Path | pd.DataFrame]:
    if isinstance(sources, pd.DataFrame):
        return [sources]
    files = gaze_files([sources] if isinstance(sources, str | Path) else sources)
    files = [
        file for file in files if not (isinstance(design, Path) and filecmp.cmp(file, design, shallow=False))
    ]
    if not files:
        raise OculoError("No gaze file was given. Name a file, a folder or a wildcard.")
    return sorted(files, key=lambda file: natural(str(file.resolve())))


def _detect(trials: list[Trial], log: ReadingLog, progress: Progress) -> dict[Samples, Array]:
    raw = {track: trial for trial in trials for track in trial.tracks if isinstance(track, Samples)}
    done, total = 0, sum(len(samples.time_ms) for samples in raw)
    for trial in raw.values():
        if not trial.in_pixels:
            raise trial.lacks_size()
    if raw:
        progress("Finding fixations", done, total)
    detected = {}
    for samples, trial in raw.items():
        pieces = [np.empty((0, 4))]
        for fixations, count in fixation_detection.detect(samples, trial.recorded.axes, trial.shown.screen):
            pieces.append(fixations)
            done += count
            progress("Finding fixations", done, total)
        detected[samples] = np.concatenate(pieces)
        if len(samples.time_ms) > 20:
            rate = float(f"{samples.rate_hz:.2g}")
            log.note(f"I2MC found the fixations, in raw samples at about {rate:g} Hz", trial.participant)
    return detected
