"""The two tables that show a user what Oculo makes of their files. Each can be given to it again."""

from math import nan

import numpy as np
import pandas as pd

from oculo.options.reading import ReadOptions
from oculo_analysis.readers.collection import DesignTable, Sources, collect, fixations_of
from oculo_analysis.readers.design_table import FOR_REFERENCE, LAYOUT
from oculo_analysis.readers.model import Floats, Progress, Trial
from oculo_analysis.readers.naming import path_parts, tell_trials_apart
from oculo_analysis.readers.rows import FIXATION

_TEXT = ["participant", "trial", "stimulus", "phase", "group", "eye", "coordinates", "time_from"]
_NUMBERS = ["order", "stimulus_left", "stimulus_top", "shown_width", "shown_height"]
_NUMBERS += ["trial_start_ms", "stimulus_onset_ms"]
_SHORT_OF_STIMULUS = {
    "screen_px": "x and y are screen pixels where the stimulus's place is unknown; a design table gives it",
    "screen_fraction": "x and y are fractions of the screen; --screen WxH makes them pixels",
    "trial": "onset_ms counts from the trial's start where the stimulus's onset is unknown",
}


def list_fixations(
    sources: Sources,
    options: ReadOptions | None = None,
    design: DesignTable = None,
    progress: Progress | None = None,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Every fixation that has a position, those to skip too, and notes on how they were read.

    The columns `coordinates` and `time_from` say what each row's positions and onset are measured from.
    """
    collection = collect(sources, options, design, progress)
    trials, account = collection.trials, collection.account
    tell_trials_apart(trials)
    table = fixation_table(trials, fixations_of(trials, account, progress))
    for frame in (*table["coordinates"].unique(), *table["time_from"].unique()):
        if frame in _SHORT_OF_STIMULUS:
            account.note(_SHORT_OF_STIMULUS[frame])
    for (participant, reason), count in (+account.dropped).items():
        account.note(f"Fixations {reason} are left out", f"{count} of {participant}")
    for participant in sorted({trial.participant for trial in trials} - set(table["participant"])):
        account.note("There are no fixations", participant)
    if not trials:
        account.note("There are no fixations")
    return table, account.notes()


def draft_design(
    sources: Sources,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A design table with a row for each trial, holding what the files say, and notes on what they don't."""
    collection = collect(sources, options, None, progress)
    trials, account = collection.trials, collection.account
    paths = {file: path_parts(file) for file in collection.kinds}
    depth = 1 + any(trial.participant == paths[trial.file][-2] for trial in trials)
    while len({tuple(parts[-depth:]) for parts in paths.values()}) < len(paths):
        depth += 1
    rows = []
    for trial in trials:
        delay_ms = nan if trial.onset_ms is None else trial.onset_ms - trial.start_ms
        labels = (
            "/".join(paths[trial.file][-depth:]),
            trial.participant,
            trial.name,
            trial.order,
            trial.phase,
        )
        corner = trial.corner if trial.size or trial.corner != (0, 0) else None  # A default is no finding.
        placement = (*(corner or (nan, nan)), *(trial.size or (nan, nan)))
        times = (delay_ms or nan, nan, nan, trial.start_ms, trial.end_ms)
        rows.append((*labels, trial.group, trial.stimulus, "", *placement, *np.round(times, 3)))
        if trial.phase != "skip" and not trial.stimulus:
            account.note("Fill in each trial's stimulus, or set its phase to skip")
        if trial.phase != "skip" and not (trial.corner or trial.centre):
            account.note(
                "Fill in where each stimulus was: its left and top, or its position as centre or fill"
            )
    return pd.DataFrame(rows, columns=[*LAYOUT, *FOR_REFERENCE]), account.notes()


def trial_table(trials: list[Trial]) -> pd.DataFrame:
    rows = []
    for trial in trials:
        coordinates = "stimulus_px" if trial.corner else "screen_px"
        labels = (
            trial.participant,
            trial.name,
            trial.stimulus,
            trial.phase,
            trial.group,
            min(trial.tracks, default=""),
        )
        frames = (
            coordinates if trial.in_pixels else "screen_fraction",
            "trial" if trial.onset_ms is None else "stimulus",
        )
        corner = trial.corner if trial.corner and trial.in_pixels else (nan, nan)
        times = (round(trial.start_ms, 3), nan if trial.onset_ms is None else round(trial.onset_ms, 3))
        rows.append((*labels, *frames, trial.order, *corner, *(trial.size or (nan, nan)), *times))
    types = dict.fromkeys(_TEXT, "str") | dict.fromkeys(_NUMBERS, "float64") | {"order": "int64"}
    return pd.DataFrame(rows, columns=[*_TEXT, *_NUMBERS]).astype(types)


def fixation_table(trials: list[Trial], fixations: list[Floats]) -> pd.DataFrame:
    """A row for each fixation: participant, trial, stimulus, onset_ms, duration_ms, x, y, then the rest."""
    owners = np.repeat(np.arange(len(trials)), [len(rows) for rows in fixations] or 0)
    labels = trial_table(trials).take(owners).reset_index(drop=True)
    values = pd.DataFrame(np.concatenate([np.empty((0, 4)), *fixations]), columns=FIXATION)
    return pd.concat([labels.iloc[:, :3], values, labels.iloc[:, 3:]], axis=1)
