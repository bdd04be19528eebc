"""Picks one eye for each participant, so that no moment of gaze counts twice."""

from dataclasses import replace

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.trials import EYES, RecordedTrial, Samples, Track, grouped


def valid_ms(track: Track) -> float:
    """The time for which gaze is known: in valid samples, or in fixations with a position."""
    if isinstance(track, Samples):
        return float(np.count_nonzero(~np.isnan(track.x)) * 1000 / track.rate_hz)
    return float(track[~np.isnan(track[:, 2]), 1].sum())


def keep_one_eye(trials: list[RecordedTrial], asked: str | None, log: ReadingLog) -> list[RecordedTrial]:
    """Leaves each trial with one eye's track: the eye asked for, else the participant's better one."""
    eyes = {who: _choose(own, asked, log) for who, own in grouped(trials, lambda t: t.participant).items()}
    kept = []
    for trial in trials:
        tracks, participant = trial.tracks, trial.participant
        if found := [eye for eye in (eyes[participant], "") if eye in tracks]:
            tracks = {found[0]: tracks[found[0]]}
        elif tracks and asked:
            lost = sum(len(track) for track in tracks.values() if not isinstance(track, Samples))
            log.dropped[participant, f"in a trial without the {asked} eye"] += lost
            tracks = {}
        elif tracks:
            log.note("The other eye is used in trials that have only that one", participant)
        kept.append(replace(trial, tracks=tracks))
    return kept


def _choose(trials: list[RecordedTrial], asked: str | None, log: ReadingLog) -> str:
    participant = trials[0].participant
    recorded = [eye for eye in EYES if any(eye in trial.tracks for trial in trials)]
    if not recorded:
        if asked:
            log.note(f"The file has one gaze point for both eyes, so --eye {asked} is not used", participant)
        return ""
    if asked and asked not in recorded:
        raise OculoError(
            f"{trials[0].recording.file} has only the {recorded[0]} eye of participant {participant}. "
            f"Leave out --eye {asked}."
        )
    valid = {
        eye: round(sum(valid_ms(t.tracks[eye]) for t in trials if eye in t.tracks), 3) for eye in recorded
    }
    eye, why = max(valid, key=lambda eye: valid[eye]), "which has more valid time"
    if asked:
        eye, why = asked, "as asked"
    elif len(recorded) == 1:
        why = "the only one recorded"
    elif valid["left"] == valid["right"]:
        why = "as both have the same valid time"
    log.note(f"The {eye} eye is used, {why}", participant)
    return eye
