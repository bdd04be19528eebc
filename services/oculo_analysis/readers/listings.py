"""The two tables that show a user what Oculo makes of their files. Each can be given to it again."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from oculo.options.reading import ReadOptions
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.readers.collection import DesignTable, SizesOf, Sources, collect, fixations_of
from oculo_analysis.readers.design.table import FOR_REFERENCE, LAYOUT
from oculo_analysis.readers.formats.rows import FILE_FRAME, FIXATION
from oculo_analysis.readers.naming import path_parts, with_unique_names
from oculo_analysis.readers.trials import Array, Trial

_TEXT = ["participant", "trial", "stimulus", "phase", "group", "eye", "coordinates", "time_from"]
_NUMBERS = ["order", *FILE_FRAME]
_SHORT_OF_STIMULUS = {
    "screen_px": "x and y are screen pixels where the stimulus's place is unknown; a design table gives it",
    "screen_fraction": "x and y are fractions of the screen; --screen WxH makes them pixels",
    "surface_fraction": "x and y are fractions of the surface; --stimuli or --screen WxH makes them pixels",
    "scene_px": "The gaze is head-mounted: x and y are pixels of its scene video",
    "scene_fraction": "The gaze is head-mounted: x and y are fractions of its scene video",
    "trial": "onset_ms counts from the trial's start where the stimulus's onset is unknown",
}


class Listing(NamedTuple):
    trials: pd.DataFrame
    fixations: pd.DataFrame
    notes: tuple[str, ...]
    kinds: list[str]
    """Of the files."""


def list_fixations(
    sources: Sources,
    options: ReadOptions | None = None,
    design: DesignTable = None,
    progress: Progress = quietly,
    sizes_of: SizesOf | None = None,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Every fixation that has a position, those to skip too, and notes on how they were read.

    The columns `coordinates` and `time_from` say what each row's positions and onset are measured from.
    """
    listing = list_trials(sources, options, design, progress, sizes_of)
    return listing.fixations, listing.notes


def list_trials(
    sources: Sources,
    options: ReadOptions | None,
    design: DesignTable,
    progress: Progress,
    sizes_of: SizesOf | None,
) -> Listing:
    """As much as the files give, even where that is too little for an analysis."""
    trials, kinds, log = collect(sources, options, design, progress, analysing=False)
    unsized = sorted({t.shown.stimulus for t in trials if t.shown.fills and not t.shown.corner} - {""})
    sizes = sizes_of(unsized) if sizes_of and unsized else {}
    trials = [
        replace(t, shown=t.shown.placed(sizes.get(t.shown.stimulus))) for t in with_unique_names(trials)
    ]
    table = fixation_table(trials, fixations_of(trials, log, progress))
    for frame in (*table["coordinates"].unique(), *table["time_from"].unique()):
        if frame in _SHORT_OF_STIMULUS:
            log.note(_SHORT_OF_STIMULUS[frame])
    for (participant, reason), number in (+log.dropped).items():
        log.note(f"Fixations {reason} are left out", f"{number} of {participant}")
    for participant in sorted({trial.participant for trial in trials} - set(table["participant"])):
        log.note("There are no fixations", participant)
    if not trials:
        log.note("There are no fixations")
    return Listing(trial_table(trials), table, log.notes(), list(kinds.values()))


def draft_design(
    sources: Sources, options: ReadOptions | None = None, progress: Progress = quietly
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A design table with a row for each trial, holding what the files say, and notes on what they don't."""
    trials, kinds, log = collect(sources, options, None, progress, analysing=False)
    paths = {file: path_parts(file) for file in kinds}
    depth = 1 + any(trial.participant == paths[trial.recording.file][-2] for trial in trials)
    while len({tuple(parts[-depth:]) for parts in paths.values()}) < len(paths):
        depth += 1
    rows = []
    for trial, rank in zip(trials, _ranks(trials), strict=True):
        shown, (start_ms, end_ms, _) = trial.shown, trial.span
        file = "/".join(paths[trial.recording.file][-depth:])
        labels = (file, trial.participant, trial.name, rank, trial.phase, trial.group, shown.stimulus)
        corner = shown.corner if shown.size or shown.corner != (0, 0) else None  # A default is no finding.
        placement = (*(corner or (nan, nan)), *(shown.size or (nan, nan)))
        delay_ms = nan if shown.onset_ms is None else shown.onset_ms - start_ms
        rows.append((*labels, "", *placement, *np.round((delay_ms or nan, nan, nan, start_ms, end_ms), 3)))
        if trial.phase != "skip" and not shown.stimulus:
            log.note("Fill in each trial's stimulus, or set its phase to skip")
        if trial.phase != "skip" and not (shown.corner or shown.centre or shown.fills):
            log.note("Fill in where each stimulus was: its left and top, or its position as centre or fill")
    return pd.DataFrame(rows, columns=[*LAYOUT, *FOR_REFERENCE]), log.notes()


def trial_table(trials: list[Trial]) -> pd.DataFrame:
    rows = []
    for trial, rank in zip(trials, _ranks(trials), strict=True):
        shown, eye = trial.shown, min(trial.recorded.tracks, default="")
        labels = (trial.participant, trial.name, shown.stimulus, trial.phase, trial.group, eye)
        corner = shown.corner if trial.in_pixels else None
        medium = trial.recorded.axes.medium
        coordinates = f"{medium}_{'px' if trial.in_pixels else 'fraction'}"
        if corner and medium != "scene":
            coordinates = "stimulus_px"
        frames = coordinates, "trial" if shown.onset_ms is None else "stimulus"
        times = round(trial.span.start_ms, 3), nan if shown.onset_ms is None else round(shown.onset_ms, 3)
        rows.append((*labels, *frames, rank, *(corner or (nan, nan)), *(shown.size or (nan, nan)), *times))
    types = dict.fromkeys(_TEXT, "str") | dict.fromkeys(_NUMBERS, "float64") | {"order": "int64"}
    return pd.DataFrame(rows, columns=[*_TEXT, *_NUMBERS]).astype(types)


def _ranks(trials: list[Trial]) -> Iterator[int]:
    """Each trial's place among its participant's, from 1."""
    counters: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    return (next(counters[trial.participant]) for trial in trials)


def fixation_table(trials: list[Trial], fixations: list[Array]) -> pd.DataFrame:
    """A row for each fixation: participant, trial, stimulus, onset_ms, duration_ms, x, y, then the rest."""
    owners = np.repeat(np.arange(len(trials)), [len(rows) for rows in fixations] or 0)
    labels = trial_table(trials).take(owners).reset_index(drop=True)
    values = pd.DataFrame(np.concatenate([np.empty((0, 4)), *fixations]), columns=FIXATION)
    return pd.concat([labels.iloc[:, :3], values, labels.iloc[:, 3:]], axis=1)
