"""Names participants and trials where files do not, and keeps each trial's name unique."""

import unicodedata
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.trials import RecordedTrial, Recording, Samples, Trial, grouped

AnyTrial = TypeVar("AnyTrial", RecordedTrial, Trial)


def path_parts(file: Path) -> list[str]:
    """In composed form: a Mac may spell an accent in a file's name differently from the same one typed."""
    return [unicodedata.normalize("NFC", part) for part in file.resolve().parts]


def name_from_paths(trials: list[RecordedTrial], log: ReadingLog) -> list[RecordedTrial]:
    """A file is a participant, unless its name is a trial's: a bare number, or one in other folders too."""
    files = grouped(trials, lambda trial: trial.recording.file)
    folders_with = Counter(stem for _, stem in {(file.resolve().parent, file.stem) for file in files})
    named = []
    for file, mine in files.items():
        *_, folder, name = path_parts(file)
        stem = Path(name.removesuffix(".gz")).stem
        stem = stem.removesuffix("_fixations").removesuffix("_all_gaze")  # Gazepoint adds these.
        no_trials = not any(trial.name for trial in mine)
        by_folder = folders_with[file.stem] > 1 or (no_trials and stem.isdecimal())
        for place, trial in enumerate(mine):
            if not trial.participant:
                trial = trial.of((sheet := trial.recording.sheet) or (folder if by_folder else stem))
                origin = "sheet" if sheet else "folder" if by_folder else "file"
                sentence = f"With no name in the data, participants are named after their {origin}"
                log.note(sentence, trial.participant)
            mine[place] = replace(trial, name=trial.name or (stem if by_folder else "1"))
        named += with_unique_names(mine)
    spellings: dict[str, str] = {}
    for trial in named:
        if (
            other := spellings.setdefault(trial.participant.casefold(), trial.participant)
        ) != trial.participant:
            raise OculoError(
                f"{trial.recording.file} has the participant {trial.participant!r}, and there is also "
                f"{other!r}. Spell them alike if they are one person, and differently if they are two."
            )
    return named


def with_unique_names(trials: list[AnyTrial]) -> list[AnyTrial]:
    """Where a participant's recordings each have a trial of one name, puts the recording's name before it."""
    prefixes: dict[Recording, str] = {}
    for mine in grouped(trials, lambda trial: trial.participant).values():
        if len({trial.name for trial in mine}) < len({(trial.name, trial.recording) for trial in mine}):
            recordings = dict.fromkeys(trial.recording for trial in mine)
            labels = [each.session or each.sheet or each.file.stem for each in recordings]
            if len(set(labels)) < len(labels):
                labels = [f"session {number + 1}" for number in range(len(labels))]
            prefixes |= {recording: f"{label}: " for recording, label in zip(recordings, labels, strict=True)}
    return [replace(trial, name=prefixes.get(trial.recording, "") + trial.name) for trial in trials]


def refuse_copies(trials: list[RecordedTrial]) -> None:
    """The same gaze in two of a participant's recordings, as from two exports of one, would count twice."""
    for mine in grouped(trials, lambda trial: trial.participant).values():
        if len({trial.recording for trial in mine}) == 1:
            continue
        owners: dict[Hashable, RecordedTrial] = {}
        for trial in mine:
            marks = _fingerprints(trial)
            shared = [
                owners[mark] for mark in marks if owners.setdefault(mark, trial).recording != trial.recording
            ]
            if len(shared) >= max(3, len(marks) / 2):
                copy, original = map(Trial.as_recorded, (trial, shared[0]))
                raise OculoError(
                    f"{copy} repeats the gaze in {original}, so it would count twice. Give only one of them."
                )


def _fingerprints(trial: RecordedTrial) -> set[Hashable]:
    marks: set[Hashable] = set()
    for track in trial.tracks.values():
        if isinstance(track, Samples):
            track = np.column_stack([column[:5000:50] for column in (track.time_ms, *track.eyes[0])])
        marks |= set(map(tuple, track[~np.isnan(track).any(axis=1)].round(3).tolist()))
    return marks
