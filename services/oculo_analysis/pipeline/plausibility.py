"""Stops an analysis whose gaze can't be what it was read as, and names the likely cause.

The checks know nothing of formats. They see only fixations, on their stimuli and on their trials' clocks.
"""

from collections.abc import Iterator, Mapping
from math import inf

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.measures import TRIAL
from oculo_analysis.readers.axes import ORIGINS, Axes
from oculo_analysis.readers.log import TOO_EARLY, WITHOUT_POSITION
from oculo_analysis.stimuli import Stimulus

LEAST_FIXATIONS = 4
"""Fewer show no pattern."""
_DAY_MS = 86_400_000
_PLACE = "give each stimulus's position and displayed size in a design table (--design)"


def on_stimulus(fixations: pd.DataFrame) -> "pd.Series[bool]":
    x, y = fixations.x + 0.5, fixations.y + 0.5
    return (x >= 0) & (x < fixations.width) & (y >= 0) & (y < fixations.height)


def check(
    fixations: pd.DataFrame,
    trials: pd.DataFrame,
    dropped: pd.DataFrame,
    stimuli: Mapping[str, Stimulus],
    options: AnalysisOptions,
) -> None:
    """`fixations` has each one's stimulus's width and height, and `trials` has `GazeData.details`."""
    fixations = fixations.join(trials.set_index(TRIAL)[["medium", "recording", "left", "top"]], on=TRIAL)
    fixations["length_ms"] = fixations.stimulus.map(
        {name: each.duration_ms for name, each in stimuli.items()}
    )
    for fault in _scene_faults(fixations[fixations.medium == "scene"]):
        raise OculoError(fault)
    if not options.unchecked:
        for faults in (
            _position_faults(fixations[fixations.medium != "surface"], options),
            _clock_faults(fixations),
            _loss_faults(fixations, trials, dropped, options),
        ):
            for fault in faults:
                raise OculoError(f"{fault} If the data are right as they are, give --unchecked.")


def _scene_faults(fixations: pd.DataFrame) -> Iterator[str]:
    for stimulus, own in fixations.groupby("stimulus"):
        if own.length_ms.iloc[0] == inf or (own.onset_ms > own.length_ms).mean() > 0.1:
            yield (
                f"The gaze of participant {own.participant.iloc[0]} is head-mounted, and valid only on its "
                f"scene video. {stimulus!r} is no video that lasts as long as the gaze. Name the scene video "
                "in a design table (--design), or export the gaze mapped to a surface or a snapshot."
            )
        if own.recording.nunique() > 1:
            yield (
                f"Several head-mounted recordings have {stimulus!r} as their scene video, and each has its "
                "own. Name them in a design table (--design)."
            )


def _position_faults(fixations: pd.DataFrame, options: AnalysisOptions) -> Iterator[str]:
    """One person may well look elsewhere, so they are suspect alone only if another origin fits them."""
    if len(fixations) < LEAST_FIXATIONS:
        return
    reading, (left, top) = options.reading, (fixations.left, fixations.top)
    read_as = ORIGINS[reading.stated_origin or "top-left"]
    size = fixations.width + 2 * left, fixations.height + 2 * top  # The screen's, if it is centred there.
    x = fixations.x + left - read_as.x * size[0]
    y = (fixations.y + top - read_as.y * size[1]) * (-1 if read_as.y_up else 1)
    reach_px = np.quantile(np.hypot(x, y), 0.9)
    if (
        reach_px < 0.03 * np.median(np.hypot(*size))
        and not reading.units
        and (fixations[["x", "y"]] % 1).any(axis=None)
    ):
        yield (
            f"Nine in ten fixations are within {reach_px:.1f} px of the origin, so the "
            "positions are hardly pixels. Say what they are, with --units."
        )
    fits = pd.DataFrame({"as read": on_stimulus(fixations)})
    for name, origin in ORIGINS.items():
        other_x, other_y = Axes(origin=origin).to_px(x, y, size)  # type: ignore[type-var, arg-type]
        fits[name] = on_stimulus(fixations.assign(x=other_x - left, y=other_y - top))
    each = fits.groupby(fixations.participant, sort=False)
    shares = each.mean()[each.size() >= 2 * LEAST_FIXATIONS].rename("participant {}'s".format)
    for whose, share in [("the", fits.mean()), *shares.iterrows()]:
        if share["as read"] <= 0.6 and share.max() >= 0.9:
            yield (
                f"Only {share['as read']:.0%} of {whose} fixations are on the stimulus. {share.max():.0%} "
                f"would be with --origin {share.idxmax()}. Give that, or {_PLACE}."
            )
    if (share_on := fits["as read"].mean()) < 0.5:
        first = fixations[~fits["as read"]].iloc[0]
        yield (
            f"Only {share_on:.0%} of the fixations are on the stimulus. The first that is not is at "
            f"{first.x:g}, {first.y:g}, on {first.stimulus!r} of {first.width} × {first.height} pixels. "
            f"If the positions are the screen's, {_PLACE}. Else check --origin and --missing."
        )


def _clock_faults(fixations: pd.DataFrame) -> Iterator[str]:
    before = fixations.groupby(TRIAL, sort=False)[["onset_ms", "duration_ms"]].shift()
    paces = ((fixations.onset_ms - before.onset_ms) / before.duration_ms).groupby(fixations.participant)
    for participant, pace in paces.median()[paces.count() >= LEAST_FIXATIONS - 1].items():
        if not 0.75 < pace < 200:
            yield (
                f"Participant {participant}'s fixations typically start {pace:.3g} times their duration "
                f"apart, so {'they overlap' if pace < 1 else 'they cover almost none of the time'}. Onsets "
                "and durations may differ in unit: put it in their headers, as in onset_s, or name other "
                "columns with --column."
            )
    # Onsets on the recording's clock would pick the wrong frames, and a looping video would hide that.
    trials = fixations.groupby(TRIAL, sort=False).agg(
        start_ms=("onset_ms", "min"), end_ms=("onset_ms", "max"), length_ms=("length_ms", "first")
    )
    since_last_ms = (trials.start_ms - trials.end_ms.groupby("participant").shift()).dropna()
    runs_on = len(since_last_ms) >= 3 and (since_last_ms > 0).all()
    missed = trials[trials.start_ms >= trials.length_ms]
    if len(missed) and (runs_on or missed.start_ms.max() > _DAY_MS or len(missed) > len(trials) / 2):
        participant, trial = missed.index[-1]
        yield (
            f"Onsets seem to be on the recording's clock: the first fixation of participant {participant}'s "
            f"trial {trial} starts at {missed.start_ms.iloc[-1]:,.0f} ms, after its video's end. Count them "
            "from the stimulus's onset, or give each trial's onset_ms in a design table (--design)."
        )


def _loss_faults(
    fixations: pd.DataFrame, trials: pd.DataFrame, dropped: pd.DataFrame, options: AnalysisOptions
) -> Iterator[str]:
    lost = dropped.groupby("reason").fixations.sum()
    late = int((fixations.onset_ms >= fixations.length_ms).sum()) * (options.video_end == "drop")
    for number, what, advice in [
        (lost.get(WITHOUT_POSITION, 0), "have no position", "Check --missing, --eye and --column"),
        (lost.get(TOO_EARLY, 0), "start before the stimulus", "Check the design table's onset_ms"),
        (late, "start after the video's end", "Check --video-end"),
    ]:
        if number > max(len(fixations) - late, LEAST_FIXATIONS):
            yield f"Most fixations ({number:,}) {what}. {advice}."
    sampled = trials.dropna(subset="track_loss").set_index(TRIAL)
    if sampled.track_loss.median() > 0.9:
        yield (
            f"The typical trial has no gaze for {sampled.track_loss.median():.0%} of its time. Check --eye "
            "and --time-unit, and give --rate if the samples were stamped in bursts."
        )
    fixated_s = fixations.groupby(TRIAL).duration_ms.sum().reindex(sampled.index).sum() / 1000
    if fixated_s < sampled.tracked_s.sum() / 4:
        yield (
            f"Fixations cover only {fixated_s / sampled.tracked_s.sum():.0%} of the time with gaze. "
            "Check --rate and --time-unit, and that the rows do not mix two eyes (--column eye=NAME)."
        )
