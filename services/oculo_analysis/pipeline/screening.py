"""Puts the gaze on its stimuli, checks that it fits them, and decides which fixations and trials count."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.areas import locate
from oculo_analysis.features.measures import TRIAL
from oculo_analysis.formatting import count
from oculo_analysis.pipeline import plausibility
from oculo_analysis.pipeline.exclusion import exclusions, without
from oculo_analysis.readers import GazeData
from oculo_analysis.readers.areas import Area
from oculo_analysis.stimuli import Library, Stimulus

MAX_SHOWN_PX = 16_384


@dataclass(frozen=True)
class Screened:
    """`Study` describes the fields that it shares, and adds the measures to them."""

    trials: pd.DataFrame
    fixations: pd.DataFrame
    areas: dict[str, list[str]]
    notes: list[str]
    dropped: pd.DataFrame
    excluded: pd.DataFrame
    quality: pd.DataFrame
    """fixations_dropped, track_loss and precision_px, by participant and trial."""
    stimuli: dict[str, Stimulus]


def screen(gaze: GazeData, library: Library, areas: list[Area], options: AnalysisOptions) -> Screened:
    """Raises OculoError if the gaze can't be what it was read as, or nothing is left to analyse."""
    spellings = library.spellings(gaze.trials.stimulus)
    trials, fixations = (t.assign(stimulus=t.stimulus.map(spellings)) for t in (gaze.trials, gaze.fixations))
    trials = trials[["participant", "trial", "phase", "stimulus", "order", "group"]]
    shown = library.open(fixations.stimulus)

    fixations = _with_sizes(fixations, shown)
    past_end = fixations.onset_ms >= fixations.stimulus.map({n: s.duration_ms for n, s in shown.items()})
    plausibility.check(fixations, trials.join(gaze.details), gaze.dropped, shown, options)
    reasons = _reasons_to_drop(fixations, past_end & (options.video_end == "drop"))
    lost = fixations.assign(reason=reasons)[reasons != ""]
    notes = [*gaze.notes, *_assumptions(shown, int((past_end & (reasons == "")).sum()), options)]
    fixations = fixations[reasons == ""].reset_index(drop=True)
    quality = gaze.details[["track_loss", "precision_px"]].set_axis(pd.MultiIndex.from_frame(trials[TRIAL]))
    quality.insert(0, "fixations_dropped", lost.groupby(TRIAL).size().reindex(quality.index, fill_value=0))
    excluded = exclusions(trials.join(quality, on=TRIAL), fixations, options)
    trials, fixations = without(trials, excluded), without(fixations, excluded)
    _check_something_is_left(fixations, lost)

    fixations = _with_moments(fixations, shown, options)
    fixations["area"], area_names = locate(
        fixations, {n: shown[n] for n in fixations.stimulus.unique()}, areas, library
    )
    dropped = lost.groupby(["participant", "reason"]).size().rename("fixations").reset_index()
    dropped = pd.concat([gaze.dropped, dropped], ignore_index=True).astype({"fixations": int})
    return Screened(trials, fixations, area_names, notes, dropped, excluded, quality, shown)


def _with_sizes(fixations: pd.DataFrame, stimuli: dict[str, Stimulus]) -> pd.DataFrame:
    """Replaces shown_width and shown_height, which may be empty, with the displayed width and height."""
    own = np.array([stimuli[name].size for name in fixations.stimulus])
    given = fixations[["shown_width", "shown_height"]].to_numpy(float)
    sizes = np.where(np.isnan(given), own, given).round()
    for row in np.flatnonzero(((sizes < 1) | (sizes > MAX_SHOWN_PX)).any(axis=1)):
        raise OculoError(
            f"Stimulus {fixations.stimulus.iloc[row]!r} is displayed at {sizes[row].tolist()} pixels, and a "
            f"side must be 1 to {MAX_SHOWN_PX:,}. Give its displayed size in a design table."
        )
    width, height = sizes.astype(int).T
    return fixations.drop(columns=["shown_width", "shown_height"]).assign(width=width, height=height)


def _with_moments(
    fixations: pd.DataFrame, stimuli: dict[str, Stimulus], options: AnalysisOptions
) -> pd.DataFrame:
    """Adds how far each fixation's video had played, and its length if it loops. Both are NaN on an image."""
    lengths_ms = fixations.stimulus.map({name: each.duration_ms for name, each in stimuli.items()})
    lengths_ms = lengths_ms.astype(float).replace(np.inf, np.nan)
    if options.video_end == "loop":
        return fixations.assign(moment_ms=fixations.onset_ms % lengths_ms, period_ms=lengths_ms)
    return fixations.assign(moment_ms=np.minimum(fixations.onset_ms, lengths_ms), period_ms=np.nan)


def _reasons_to_drop(fixations: pd.DataFrame, too_late: "pd.Series[bool]") -> "pd.Series[str]":
    """Why each fixation is left out of every measure; empty if it is kept."""
    reasons = {
        "after the video ended": too_late,
        "off the stimulus": ~plausibility.on_stimulus(fixations),
    }
    return pd.Series(np.select(list(reasons.values()), list(reasons), ""), fixations.index, dtype=str)


def _assumptions(stimuli: dict[str, Stimulus], past_end: int, options: AnalysisOptions) -> list[str]:
    """What no file says about how the stimuli were shown, where it made a difference."""
    notes = []
    if past_end:
        taken = "loop" if options.video_end == "loop" else "hold its last frame"
        notes.append(f"For {count(past_end, 'fixation')}, a video was taken to {taken} (--video-end).")
    if transparent := sum(stimulus.transparent for stimulus in stimuli.values()):
        notes.append(
            f"Grey level {options.background} of 255 (--background) was taken to show through the "
            f"transparent parts of {count(transparent, 'image')}."
        )
    return notes


def _check_something_is_left(kept: pd.DataFrame, lost: pd.DataFrame) -> None:
    if kept.empty and len(lost):
        first = lost.iloc[0]
        raise OculoError(
            f"Every fixation was dropped. The first is {first.reason}: at {first.x:g}, {first.y:g} and "
            f"{first.onset_ms:g} ms, on {first.stimulus!r} of {first.width} × {first.height} pixels. "
            "Give the stimulus's position, displayed size and onset in a design table (--design)."
        )
    if not kept[kept.phase == "habituation"].duplicated(TRIAL).any():
        raise OculoError(
            "No habituation trial has two fixations on its stimulus, so there is no sequence to learn. "
            "Check the trials and phases with `oculo fixations` and `oculo design`."
        )
