"""Names participants and trials where files do not, and keeps each trial's name unique."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.model import Account, Samples, Trial

Key = TypeVar("Key", bound=Hashable)


def grouped(trials: Iterable[Trial], key: Callable[[Trial], Key]) -> dict[Key, list[Trial]]:
    groups: dict[Key, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return groups


def path_parts(file: Path) -> list[str]:
    """In composed form: a Mac may spell an accent in a file's name differently from the same one typed."""
    return [unicodedata.normalize("NFC", part) for part in file.resolve().parts]


def name_from_paths(trials: list[Trial], account: Account) -> None:
    """A file is a participant, unless its name is a trial's: a bare number, or one in other folders too."""
    files = grouped(trials, lambda trial: trial.file)
    folders_with = Counter(stem for _, stem in {(file.resolve().parent, file.stem) for file in files})
    for file, mine in files.items():
        *_, folder, name = path_parts(file)
        stem = (
            Path(name).stem.removesuffix("_fixations").removesuffix("_all_gaze")
        )  # As Gazepoint names them.
        no_trials = not any(trial.name for trial in mine)
        by_folder = folders_with[file.stem] > 1 or (no_trials and stem.isdecimal())
        for trial in mine:
            if not trial.name:
                trial.name = stem if by_folder else "1"
            if not trial.participant:
                trial.participant = trial.sheet or (folder if by_folder else stem)
                origin = "sheet" if trial.sheet else "folder" if by_folder else "file"
                account.note(
                    f"With no name in the data, participants are named after their {origin}",
                    trial.participant,
                )
        tell_trials_apart(mine)
    spellings: dict[str, str] = {}
    for trial in trials:
        if (
            other := spellings.setdefault(trial.participant.casefold(), trial.participant)
        ) != trial.participant:
            raise OculoError(
                f"{trial.file} has the participant {trial.participant!r}, and there is also {other!r}. "
                "Spell them alike if they are one person, and differently if they are two."
            )


def tell_trials_apart(trials: list[Trial]) -> None:
    """Where a participant's recordings each have a trial of one name, puts the recording's name before it."""
    for mine in grouped(trials, lambda trial: trial.participant).values():
        if len({trial.name for trial in mine}) == len({(trial.name, trial.recording) for trial in mine}):
            continue
        recordings = list(grouped(mine, lambda trial: trial.recording).values())
        labels = [first.session or first.sheet or first.file.stem for first, *_ in recordings]
        if len(set(labels)) < len(labels):
            labels = [f"session {number + 1}" for number in range(len(labels))]
        for label, recording in zip(labels, recordings, strict=True):
            for trial in recording:
                trial.name = f"{label}: {trial.name}"


def refuse_copies(trials: list[Trial]) -> None:
    """The same gaze in two of a participant's recordings, as from two exports of one, would count twice."""
    for mine in grouped(trials, lambda trial: trial.participant).values():
        if len({trial.recording for trial in mine}) == 1:
            continue
        owners: dict[Hashable, Trial] = {}
        for trial in mine:
            marks = _fingerprints(trial)
            shared = [
                owners[mark] for mark in marks if owners.setdefault(mark, trial).recording != trial.recording
            ]
            if len(shared) >= max(3, len(marks) / 2):
                raise OculoError(
                    f"{trial} repeats the gaze in {shared[0]}, so it would count twice. Give only one of "
                    "them."
                )


def _fingerprints(trial: Trial) -> set[Hashable]:
    marks: set[Hashable] = set()
    for track in (track for tracks in trial.tracks.values() for track in tracks):
        if isinstance(track, Samples):
            track = np.column_stack([column[:5000:50] for column in (track.time_ms, track.x, track.y)])
        marks |= set(map(tuple, track[~np.isnan(track).any(axis=1)].round(3).tolist()))
    return marks
