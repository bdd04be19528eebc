"""Leaves each trial with one track, so that no moment of gaze counts twice."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.trials import EYES, Array, RecordedTrial, Recording, Samples, Track, grouped


def valid_ms(track: Track) -> float:
    """The time for which gaze is known: in valid samples, or in fixations with a position."""
    if isinstance(track, Samples):
        lost = np.logical_and.reduce([np.isnan(x) for x, _ in track.eyes])
        return float(np.count_nonzero(~lost) * 1000 / track.rate_hz)
    return float(track[~np.isnan(track[:, 2]), 1].sum())


def join_files(trials: list[RecordedTrial]) -> list[RecordedTrial]:
    """Where each eye of a run has a file of its own, makes them one recording, under the first's name."""
    recordings: dict[Path, Recording] = {}
    joined: dict[object, RecordedTrial] = {}
    for trial in trials:
        run = trial.recording.run
        recording = recordings.setdefault(run, trial.recording) if run else trial.recording
        first = joined.get(key := (run, trial.name) if run else trial, trial)
        joined[key] = replace(first, recording=recording, tracks={**trial.tracks, **first.tracks})
    return list(joined.values())


def with_one_track(trials: list[RecordedTrial], asked: str | None, log: ReadingLog) -> list[RecordedTrial]:
    """Raw samples keep both eyes. A tracker's own fixations can't be merged, so they keep the better one."""
    eyes = {who: _choose(own, asked, log) for who, own in grouped(trials, lambda t: t.participant).items()}
    kept = []
    for trial in trials:
        tracks, participant = trial.tracks, trial.participant
        left, right = map(tracks.get, EYES)
        if eyes[participant] == "both" and isinstance(left, Samples) and isinstance(right, Samples):
            tracks = {"": _together(left, right)}
        elif found := [eye for eye in (eyes[participant], "") if eye in tracks]:
            tracks = {found[0]: tracks[found[0]]}
        elif tracks and asked in EYES:
            lost = sum(len(track) for track in tracks.values() if not isinstance(track, Samples))
            log.dropped[participant, f"in a trial without the {asked} eye"] += lost
            tracks = {}
        elif tracks:
            log.note("The other eye is used in trials that have only that one", participant)
        tracking = {eye: each for eye, each in trial.tracking.items() if eye in tracks}
        kept.append(replace(trial, tracks=tracks, tracking=tracking))
    return kept


def _choose(trials: list[RecordedTrial], asked: str | None, log: ReadingLog) -> str:
    participant = trials[0].participant
    tracks = {eye: [trial.tracks[eye] for trial in trials if eye in trial.tracks] for eye in EYES}
    recorded = [eye for eye in EYES if tracks[eye]]
    if not recorded:
        if asked in EYES:
            log.note(f"The file has one gaze point for both eyes, so --eye {asked} is not used", participant)
        return ""
    if asked in EYES and asked not in recorded:
        raise OculoError(
            f"{trials[0].recording.file} has only the {recorded[0]} eye of participant {participant}. "
            f"Leave out --eye {asked}."
        )
    valid = {eye: round(sum(map(valid_ms, tracks[eye])), 3) for eye in recorded}
    if asked in (None, "both") and len(recorded) == 2 and all(valid.values()):
        if all(isinstance(track, Samples) for own in tracks.values() for track in own):
            log.note("Both eyes are used: their mean, or one where the other is lost", participant)
            return "both"
        if asked:
            log.note("A tracker's own fixations are of one eye each, so --eye both is not used", participant)
    eye, why = max(valid, key=lambda eye: valid[eye]), "which has more valid time"
    if asked in EYES:
        eye, why = asked, "as asked"
    elif len(recorded) == 1:
        why = "the only one recorded"
    elif valid["left"] == valid["right"]:
        why = "as both have the same valid time"
    log.note(f"The {eye} eye is used, {why}", participant)
    return eye


def _together(left: Samples, right: Samples) -> Samples:
    """Eyes with rows of their own are put on one clock: the left's, and the right's where it has none."""
    if left.time_ms is right.time_ms or np.array_equal(left.time_ms, right.time_ms):
        return Samples(left.time_ms, left.eyes + right.eyes, left.rate_hz)
    time_ms = np.union1d(left.time_ms, right.time_ms[np.isnan(_at(left, right.time_ms, left.time_ms))])
    eyes = tuple((_at(eye, time_ms, x), _at(eye, time_ms, y)) for eye in (left, right) for x, y in eye.eyes)
    return Samples(time_ms, eyes, left.rate_hz)


def _at(samples: Samples, times_ms: Array, values: Array) -> Array:
    """The value of the sample nearest to each time, or NaN if there is none within about half a step."""
    own_ms = samples.time_ms
    nearest = np.searchsorted((own_ms[1:] + own_ms[:-1]) / 2, times_ms)
    return np.where(np.abs(own_ms[nearest] - times_ms) < 600 / samples.rate_hz, values[nearest], np.nan)
