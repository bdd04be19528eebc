"""Many files as one study, ready for analysis."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo.storage.inputs import FRAME_TIMES
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.readers.collection import DesignTable, SizesOf, Sources, collect, fixations_of
from oculo_analysis.readers.eyes import valid_ms
from oculo_analysis.readers.listings import fixation_table, trial_table
from oculo_analysis.readers.log import TOO_EARLY, ReadingLog
from oculo_analysis.readers.naming import with_unique_names
from oculo_analysis.readers.quality import Quality, measure
from oculo_analysis.readers.trials import XY, Samples, Trial, grouped, natural

TRIAL_COLUMNS = ["participant", "trial", "order", "phase", "group", "stimulus"]
_SKIPPED = "in calibration, gaps or trials to skip"
FIXATION_COLUMNS = [*TRIAL_COLUMNS, "onset_ms", "duration_ms", "x", "y", "shown_width", "shown_height"]


@dataclass(frozen=True)
class GazeData:
    """A study's fixations, and an account of how they were read. None of it depends on the order of files."""

    fixations: pd.DataFrame
    """FIXATION_COLUMNS, sorted. Onsets count from the stimulus's, and positions are pixels from its
    top left as shown. The shown size is NaN where the stimulus had its own."""
    trials: pd.DataFrame
    """TRIAL_COLUMNS for each trial that is not skipped, even one with no fixation. `order` counts from 1."""
    details: pd.DataFrame
    """For each of `trials`: track_loss, precision_px, tracked_s, medium, recording, left and top."""
    notes: tuple[str, ...]
    """Each choice that was made for the user, as a sentence."""
    dropped: pd.DataFrame
    """What was left out: participant, reason, fixations."""
    files: pd.DataFrame
    """What was read: path, kind."""
    covariates: pd.DataFrame
    """participant, and their mean of each numeric column that the design table adds."""


def read_study(
    sources: Sources,
    options: ReadOptions | None = None,
    design: DesignTable = None,
    progress: Progress = quietly,
    sizes_of: SizesOf | None = None,
) -> GazeData:
    """Reads files, folders, wildcards or a DataFrame in the plain layout.

    `sizes_of` is called once, for the stimuli's own sizes, which place those centred or screen-sized.
    Raises OculoError where the files can't give stimulus pixels, before the slow search for fixations.
    """
    trials, kinds, log = collect(sources, options, design, progress, analysing=True)
    trials = _to_analyse(sorted(with_unique_names(trials), key=lambda trial: natural(trial.participant)), log)
    sizes = sizes_of(sorted({trial.shown.stimulus for trial in trials} - {""})) if sizes_of else {}
    trials = [_on_stimulus(trial, sizes.get(trial.shown.stimulus), log) for trial in trials]
    found = fixations_of(trials, log, progress)
    for trial, rows in zip(trials, found, strict=True):
        log.dropped[trial.participant, TOO_EARLY] += int((rows[:, 0] < 0).sum())
    fixations = fixation_table(trials, [rows[rows[:, 0] >= 0] for rows in found])
    if fixations.empty:
        raise OculoError(
            "There are no fixations to analyse: the files hold none, or only in trials to skip. "
            "`oculo fixations FILE...` shows what they hold."
        )
    dropped = sorted((+log.dropped).items(), key=lambda item: (natural(item[0][0]), item[0][1]))
    files = [(str(path), kind) for path, kind in kinds.items() if not isinstance(sources, pd.DataFrame)]
    covariates = pd.DataFrame([{"participant": trial.participant, **trial.covariates} for trial in trials])
    return GazeData(
        fixations[FIXATION_COLUMNS],
        trial_table(trials)[TRIAL_COLUMNS],
        _details(trials),
        log.notes(),
        pd.DataFrame([(*why, n) for why, n in dropped], columns=["participant", "reason", "fixations"]),
        pd.DataFrame(files, columns=["path", "kind"]),
        covariates.groupby("participant", sort=False, as_index=False).mean(),
    )


def _details(trials: list[Trial]) -> pd.DataFrame:
    rows = [
        (*measure(trial), trial.recorded.axes.medium, str(trial.recording), *(trial.shown.corner or (0, 0)))
        for trial in trials
    ]
    return pd.DataFrame(rows, columns=[*Quality._fields, "medium", "recording", "left", "top"])


def _to_analyse(trials: list[Trial], log: ReadingLog) -> list[Trial]:
    """Leaves out trials to skip, and participants with no gaze."""
    kept = []
    for participant, mine in grouped(trials, lambda trial: trial.participant).items():
        for trial in mine:
            if trial.phase == "skip":
                _count_skipped(trial, log)
        mine = [trial for trial in mine if trial.phase != "skip"]
        if not any(valid_ms(track) for trial in mine for track in trial.tracks):
            log.note("Participants with no gaze in any trial to analyse are left out", participant)
            continue
        groups = sorted({trial.group for trial in mine} - {""})
        if len(groups) > 1:
            raise OculoError(
                f"Participant {participant} is in the groups {groups[0]!r} and {groups[1]!r}. Groups compare "
                "different people, so give each participant one."
            )
        kept += [replace(trial, group="".join(groups)) for trial in mine]
    return kept


def _count_skipped(trial: Trial, log: ReadingLog) -> None:
    reason = "outside the design table's trials" if trial.leftover else _SKIPPED
    if any(isinstance(track, Samples) for track in trial.tracks):
        log.note(f"Raw samples {reason} are left out", trial.participant)
    else:
        log.dropped[trial.participant, reason] += len(fixations_of([trial], log, quietly)[0])


def _on_stimulus(trial: Trial, own_size: XY | None, log: ReadingLog) -> Trial:
    """The trial with its stimulus's corner. Raises OculoError if its gaze can't be put on its stimulus."""
    shown = trial.shown.placed(own_size)
    draft = "`oculo design FILE... --out design.csv` drafts the table, and --design design.csv uses it."
    if not shown.stimulus:
        raise OculoError(
            f"{trial} names no stimulus. Point to its column with --column stimulus=NAME, or give the "
            f"stimulus (or the phase skip) in a design table. {draft}"
        )
    if not replace(trial, shown=shown).in_pixels:
        raise trial.lacks_size()
    if shown.onset_ms is None and trial.recorded.axes.medium == "scene":
        raise OculoError(
            f"{trial} is head-mounted, and does not say when its scene video starts. Keep {FRAME_TIMES} "
            "beside the export, or give onset_ms in a design table: negative, if the video starts first."
        )
    if shown.corner and not (trial.shown.corner or shown.centre or shown.fills):
        log.note("Stimuli with the size of the screen are taken to fill it")
    if not shown.corner:
        raise OculoError(
            f"{trial} gives gaze on the screen, but not where {shown.stimulus} was. In a design table, give "
            f"its left and top in pixels, or its position as centre or fill. {draft}"
        )
    if shown.onset_ms is None and np.isinf(trial.windows).any():
        log.note(
            "With no stimulus onset given, the stimulus is taken to appear as its trial starts",
            trial.participant,
        )
    return replace(trial, shown=shown)
