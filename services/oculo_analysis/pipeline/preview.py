"""What Oculo makes of a study's files before any training, as the console shows it.

It runs the analysis's own checks. Where they refuse the files, it still shows as much as can be read, since
that is what someone needs in order to put them right.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo.storage import preview as stored
from oculo.storage.preview import (
    Cells,
    DesignCells,
    ParticipantPreview,
    StudyPreview,
    TrialList,
    TrialPreview,
)
from oculo_analysis.features.extract import thumbnail
from oculo_analysis.features.measures import TRIAL
from oculo_analysis.pipeline.screening import screen
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.readers import draft_design, read_study
from oculo_analysis.readers.areas import read_areas
from oculo_analysis.readers.collection import FilesRead, read_files
from oculo_analysis.readers.design.table import read_cells
from oculo_analysis.readers.listings import Listing, fixation_table, list_trials, trial_table
from oculo_analysis.readers.trials import natural
from oculo_analysis.report.gallery import MOST_FIXATIONS
from oculo_analysis.stimuli import Library

PICTURE_PX = 640
_VIDEO_MOMENT_MS = 1000.0
"""A video's first frame is often blank."""


def preview(
    files: Sequence[Path],
    stimuli: Path | None,
    design: Path | None,
    options: AnalysisOptions,
    progress: Progress = quietly,
    aois: Path | None = None,
    reword: Callable[[str], str] = str,
) -> dict[str, bytes]:
    """The files of `oculo.storage.preview`, by name. `reword` is applied to each message."""
    library = Library(stimuli, options.background)
    read = gaze = screened = problem = None
    try:
        read = read_files(files, options.reading, design, progress, with_tracking=True)
        gaze = read_study(read, options.reading, design, progress, library.sizes)
        screened = screen(gaze, library, [] if aois is None else read_areas(aois), options)
    except OculoError as error:
        problem = reword(str(error))
    if gaze:
        trials = gaze.trials.assign(coordinates="stimulus_px")
        listing = Listing(trials, gaze.fixations, gaze.notes, list(gaze.files.kind))
    else:
        listing = _as_far_as_readable(read, design, options, library, progress)

    pictures, rules = _Pictures(library), {}
    if screened:
        rules = screened.excluded.set_index(TRIAL).rule.to_dict()
    participants, made = [], {}
    for number, (participant, group, own) in enumerate(_participants(listing, rules, pictures, progress)):
        made[stored.trials_file(number)] = TrialList(trials=own).model_dump_json().encode()
        participants.append(
            ParticipantPreview(
                participant=participant,
                group=group,
                trials=len(own),
                excluded=sum(bool(trial.excluded) for trial in own),
                fixations=sum(trial.fixations for trial in own),
            )
        )
    best = screened or gaze
    summary = StudyPreview(
        problem=problem,
        kinds=Counter(listing.kinds),
        participants=participants,
        stimuli=len(pictures.named),
        missing_stimuli=sorted(pictures.missing),
        notes=[reword(note) for note in (best or listing).notes],
        dropped=best.dropped.groupby("reason").fixations.sum().to_dict() if best else {},
    )
    tables = {stored.PREVIEW_FILE: summary, stored.DESIGN_FILE: _design(read, design, options)}
    return {name: table.model_dump_json().encode() for name, table in tables.items()} | made | pictures.files


def _as_far_as_readable(
    read: FilesRead | None,
    design: Path | None,
    options: AnalysisOptions,
    library: Library,
    progress: Progress,
) -> Listing:
    if read:
        for table in dict.fromkeys([design, None]):
            with suppress(OculoError):
                return list_trials(read, options.reading, table, progress, library.known_sizes)
    return Listing(trial_table([]), fixation_table([], []), (), [])


class _Pictures:
    """Makes each stimulus's picture when a trial first shows it."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.named: dict[str, tuple[int, tuple[int, int]] | None] = {}
        self.missing: list[str] = []
        self.files: dict[str, bytes] = {}

    def of(self, name: str) -> tuple[int, tuple[int, int]] | None:
        """The picture's number and the stimulus's own size, unless it is missing, doubtful or damaged."""
        if name and name not in self.named:
            self.named[name] = None
            with suppress(OculoError):
                if not self._library.has(name):
                    self.missing.append(name)
                    return None
                stimulus, number = self._library.open([name])[name], len(self.files)
                frames = stimulus.frames(stimulus.frame_at(np.array([_VIDEO_MOMENT_MS]), loop=False).tolist())
                self.files[stored.picture_file(number)] = thumbnail(next(frames), PICTURE_PX)
                self.named[name] = number, stimulus.size
        return self.named.get(name)


def _participants(
    listing: Listing, rules: dict[object, str], pictures: _Pictures, progress: Progress
) -> Iterator[tuple[str, str, list[TrialPreview]]]:
    rows_of = listing.fixations.groupby(TRIAL).indices
    paths = listing.fixations[["x", "y", "duration_ms"]].to_numpy(float).round(3)
    sizes = listing.fixations[["shown_width", "shown_height"]].to_numpy(float)
    trials, done = listing.trials[listing.trials.phase != "skip"], 0
    for participant, own in sorted(trials.groupby("participant"), key=lambda pair: natural(str(pair[0]))):
        previews = []
        for trial, phase, stimulus, axes in own[["trial", "phase", "stimulus", "coordinates"]].to_numpy():
            rows = np.asarray(rows_of.get((participant, trial), []), int)
            found = pictures.of(stimulus)
            picture, size = found if found and axes == "stimulus_px" else (None, None)
            resized = size and len(rows) and np.isfinite(sizes[rows[0]]).all()
            previews.append(
                TrialPreview(
                    trial=trial,
                    phase=phase,
                    stimulus=stimulus,
                    excluded=rules.get((participant, trial), ""),
                    picture=picture,
                    size=sizes[rows[0]].tolist() if resized else size,
                    fixations=len(rows),
                    scanpath=paths[rows[:MOST_FIXATIONS]].tolist(),
                )
            )
            progress("Scanpaths", done := done + 1, len(trials))
        yield str(participant), own.group.max(), previews


def _design(read: FilesRead | None, design: Path | None, options: AnalysisOptions) -> DesignCells:
    given = drafted = None
    with suppress(OculoError):
        given = _as_text(read_cells(design)) if design else None
    with suppress(OculoError):
        drafted = _as_text(draft_design(read, options.reading)[0]) if read else None
    return DesignCells(given=given, drafted=drafted)


def _as_text(table: pd.DataFrame) -> Cells:
    text = table.map(lambda cell: cell if isinstance(cell, str) else "" if pd.isna(cell) else f"{cell:.15g}")
    return Cells(columns=list(table.columns), rows=text.to_numpy().tolist())
