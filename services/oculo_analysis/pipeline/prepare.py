"""The first step of an analysis: every check, the patches and the gaze measures. Nothing is trained yet."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.areas import locate, measure_areas
from oculo_analysis.features.extract import Views, view
from oculo_analysis.features.measures import TRIAL, measure_trials
from oculo_analysis.features.patches import Sequences
from oculo_analysis.formatting import count
from oculo_analysis.pipeline import plausibility
from oculo_analysis.pipeline.exclusion import exclusions, without
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.readers import GazeData, read_study
from oculo_analysis.readers.areas import read_areas
from oculo_analysis.stimuli import Library, Stimuli, Stimulus
from oculo_analysis.study import Study

MAX_SHOWN_PX = 16_384


def prepare(
    files: Sequence[Path] | pd.DataFrame,
    stimuli: Stimuli,
    design: Path | pd.DataFrame | None,
    options: AnalysisOptions,
    progress: Progress = quietly,
    aois: Path | pd.DataFrame | None = None,
) -> Study:
    """Raises OculoError for anything wrong with the input, so that training cannot fail on it later."""
    library, areas = Library(stimuli, options.background), [] if aois is None else read_areas(aois)
    gaze = read_study(files, options.reading, design, progress, library.sizes)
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
    quality = trials[TRIAL].join(gaze.details[["track_loss", "precision_px"]])
    excluded = exclusions(quality.assign(phase=trials.phase), fixations, options)
    trials, fixations = without(trials, excluded), without(fixations, excluded)
    _check_something_is_left(fixations, lost)

    fixations = _with_moments(fixations, shown, options)
    fixations["area"], area_names = locate(
        fixations, {n: shown[n] for n in fixations.stimulus.unique()}, areas, library
    )
    views = view(fixations, shown, options, progress)
    fixations["salience"] = views.salience
    trials = measure_trials(trials, fixations, options.patch_px)
    trials = trials.join(lost.groupby(TRIAL).size().rename("fixations_dropped"), on=TRIAL)
    trials = trials.fillna({"fixations_dropped": 0}).astype({"fixations_dropped": int})
    trials = trials.join(quality.set_index(TRIAL), on=TRIAL)
    if degree_px := options.reading.degree_px:
        for name in ("dispersion", "gaze_shift", "precision"):
            trials[f"{name}_deg"] = trials[f"{name}_px"] / degree_px
    dropped = lost.groupby(["participant", "reason"]).size().rename("fixations").reset_index()
    return Study(
        options=options,
        subject="participants",
        title=options.title or _title(gaze),
        date=date.today().isoformat(),
        trials=measure_areas(trials, fixations, area_names),
        fixations=fixations,
        areas=area_names,
        covariates=gaze.covariates,
        sequences={each.key: each for each in _sequences(trials, fixations, views)},
        thumbnails=views.thumbnails,
        notes=notes,
        dropped=pd.concat([gaze.dropped, dropped], ignore_index=True).astype({"fixations": int}),
        excluded=excluded,
        inputs=_inputs(gaze, {"design table": design, "areas of interest": aois}, shown),
    )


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


def _sequences(trials: pd.DataFrame, fixations: pd.DataFrame, views: Views) -> list[Sequences]:
    sizes = fixations[["width", "height"]].to_numpy(float)
    positions = {who: (points / sizes).clip(0, 1).astype(np.float32) for who, points in views.points.items()}
    rows_of = fixations[fixations.phase == "habituation"].groupby("participant").groups
    sequences = []
    for participant, own in trials[trials.phase == "habituation"].groupby("participant", sort=False):
        if (lengths := own.fixations.to_numpy(np.int64)).max() > 1:
            rows = np.asarray(rows_of[participant])
            on_video = fixations.moment_ms.iloc[rows].notna().any()
            sequences += [
                Sequences(str(participant), observer, patches[rows], positions[observer][rows], lengths)
                for observer, patches in views.patches.items()
                if observer != "shuffled" or on_video
            ]
    return sequences


def _title(gaze: GazeData) -> str:
    """The name of the one file, or of the folder that holds them all."""
    paths = [Path(path).absolute() for path in gaze.files.path]
    return Path(os.path.commonpath(paths)).name if len({path.anchor for path in paths}) == 1 else ""


def _inputs(gaze: GazeData, tables: Mapping[str, object], stimuli: dict[str, Stimulus]) -> pd.DataFrame:
    """The files read, named without the folders above them: a report gets published."""
    paths = [Path(path).absolute() for path in gaze.files.path]
    one_drive = len({path.anchor for path in paths}) == 1
    above = os.path.commonpath([path.parent for path in paths]) if one_drive else None
    names = [path.relative_to(above or path.parent).as_posix() for path in paths]
    files = list(zip(names, gaze.files.kind, paths, strict=True))
    files += [(path.name, kind, path) for kind, path in tables.items() if isinstance(path, Path)]
    files += [(name, "stimulus", stimulus.path) for name, stimulus in stimuli.items() if stimulus.path]
    rows = [(name, kind, _sha256(path)) for name, kind, path in files]
    return pd.DataFrame(rows, columns=["name", "kind", "sha256"])


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
