"""Picks one eye for each participant, so that no moment of gaze counts twice."""

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.model import EYES, Account, Samples, Track, Trial
from oculo_analysis.readers.naming import grouped


def valid_ms(tracks: list[Track]) -> float:
    """The time for which gaze is known: in valid samples, or in fixations with a position."""
    return sum(
        np.count_nonzero(~np.isnan(track.x)) * 1000 / track.rate_hz
        if isinstance(track, Samples)
        else float(track[~np.isnan(track[:, 2]), 1].sum())
        for track in tracks
    )


def keep_one_eye(trials: list[Trial], asked: str | None, account: Account) -> None:
    """Leaves each trial with one eye's tracks: the eye asked for, else the participant's better one."""
    for participant, mine in grouped(trials, lambda trial: trial.participant).items():
        recorded = [eye for eye in EYES if any(eye in trial.tracks for trial in mine)]
        if asked and recorded and asked not in recorded:
            raise OculoError(
                f"{mine[0].file} has only the {recorded[0]} eye of participant {participant}. Leave out "
                f"--eye {asked}."
            )
        if not recorded:
            if asked:
                account.note(
                    f"The file has one gaze point, not one for each eye, so --eye {asked} is not used",
                    participant,
                )
            continue
        valid = {eye: sum(valid_ms(trial.tracks.get(eye, [])) for trial in mine) for eye in recorded}
        eye = asked or max(valid, key=lambda eye: round(valid[eye], 3))
        why = (
            "as asked"
            if asked
            else "the only one recorded"
            if len(recorded) == 1
            else "which has more valid time"
        )
        if len(recorded) == 2 and not asked and round(valid["left"] - valid["right"], 3) == 0:
            why = "as both have the same valid time"
        account.note(f"The {eye} eye is used, {why}", participant)
        for trial in mine:
            if eye in trial.tracks:
                trial.tracks = {eye: trial.tracks[eye]}
            elif "" in trial.tracks:
                trial.tracks = {"": trial.tracks[""]}
            elif trial.tracks and asked:
                lost = [track for tracks in trial.tracks.values() for track in tracks]
                reason = f"in a trial without the {asked} eye"
                account.dropped[participant, reason] += sum(
                    len(t) for t in lost if not isinstance(t, Samples)
                )
                trial.tracks = {}
            elif trial.tracks:
                account.note("The other eye is used in trials that have only that one", participant)
