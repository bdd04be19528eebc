"""Scores every fixation with every model, in one table from which trials and areas are averaged."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from oculo_analysis.features.measures import TRIAL
from oculo_analysis.features.patches import Sequences, random_for
from oculo_analysis.models.base import Errors, held_out_errors
from oculo_analysis.models.baselines import MeanPatch, Regression
from oculo_analysis.models.scanpath import LEVELS, Company, Scanpaths, gains_in_bits
from oculo_analysis.models.srn import Trained
from oculo_analysis.models.tasks import TrainedFolds, TrainingTask
from oculo_analysis.progress import Progress
from oculo_analysis.study import Study

BITS = [f"{level}_bits" for level in LEVELS]
SKILLS = {
    "held_out_skill": ("regression", "mean_patch"),
    "shuffled_held_out_skill": ("shuffled_regression", "shuffled_mean_patch"),
    "srn_held_out_skill": ("srn", "mean_patch"),
}
"""Each is 1 less the ratio of two held-out errors."""
_ERRORS = [
    *dict.fromkeys(name for pair in SKILLS.values() for name in pair),
    "residual_error",
    "mean_patch_error",
]
_COMPANY = 64
"""How many fixations around a moment of a video show where people looked then."""


def score_fixations(
    study: Study, trained: Mapping[TrainingTask, Trained], progress: Progress
) -> pd.DataFrame:
    """A row for each of the study's fixations: its gains in bits, and each model's error on its patch."""
    fixations, seed = study.fixations, study.options.seed
    columns = {name: np.full(len(fixations), np.nan) for name in (*BITS, *_ERRORS)}
    sequences = {(each.participant, each.observer): each for each in study.sequences.values()}
    networks: dict[str, dict[TrainingTask, Trained]] = defaultdict(dict)
    for task, outcome in trained.items():
        networks[task.participant][task] = outcome
    sizes = fixations[["width", "height"]].to_numpy()
    points = ((fixations[["x", "y"]].to_numpy() + 0.5) / sizes).astype(np.float32)
    aspects = sizes[:, 0] / sizes[:, 1]
    trials = fixations.groupby(TRIAL, sort=False).ngroup().to_numpy(np.int64)
    stimuli = pd.factorize(fixations.stimulus)[0]
    teaches = (fixations.phase == "habituation").to_numpy()
    on_video = fixations.moment_ms.notna().to_numpy()
    groups = fixations.groupby("participant", sort=False).indices
    people = pd.factorize(fixations.participant)[0]
    audiences = [(["stimulus"], people), (["stimulus", "participant"], trials)] if on_video.any() else []
    company = [_company(fixations, points, within, apart) for within, apart in audiences]

    with threadpool_limits(1, "blas"):  # BLAS rounds differently when it splits a product.
        for done, (participant, places) in enumerate(groups.items(), start=1):
            rows = np.asarray(places)
            name, aspect = str(participant), float(np.median(aspects[rows]))
            own = [Company(each.points[rows], each.lags_ms[rows]) for each in company if on_video[rows].any()]
            gaze = Scanpaths(points[rows], aspect, trials[rows], stimuli[rows], teaches[rows], own)
            bits = gains_in_bits(gaze, random_for(seed, name, "bits"))
            for column, gains in zip(BITS, bits.T, strict=True):
                columns[column][rows] = gains
            if observed := sequences.get((name, "observed")):
                random = random_for(seed, name, "skill")
                shuffled = sequences.get((name, "shuffled")) or observed.shuffled(random)
                for column, errors in _errors(observed, shuffled, networks[name]).items():
                    columns[column][rows[teaches[rows]]] = errors
            progress("Scoring held-out trials", done, len(groups))
    return pd.DataFrame(columns, fixations.index)


def by_trial(fixations: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Each trial's bits and skills, indexed by participant and trial."""
    means = scores.groupby([fixations[name] for name in TRIAL]).mean()
    # Where every patch is the mean patch, as on a blank screen, there is nothing to be skilled at.
    skills = {
        name: 1 - means[own] / means[base].where(means[base] > 1e-4) for name, (own, base) in SKILLS.items()
    }
    return means[BITS].assign(**skills)


def _errors(
    observed: Sequences, shuffled: Sequences, networks: Mapping[TrainingTask, Trained]
) -> dict[str, Errors]:
    errors = {"mean_patch_error": observed.mean_patch_errors}
    for prefix, sequences in [("", observed), ("shuffled_", shuffled)]:
        errors[f"{prefix}mean_patch"] = held_out_errors(MeanPatch(), sequences)
        errors[f"{prefix}regression"] = held_out_errors(Regression(), sequences)
    last = {
        task: outcome.last_errors for task, outcome in networks.items() if outcome.last_errors is not None
    }
    if folds := {task.fold: own for task, own in last.items() if task.fold is not None}:
        errors["srn"] = held_out_errors(TrainedFolds(folds), observed)
    if runs := [own for task, own in last.items() if task.fold is None and task.condition == "observed"]:
        errors["residual_error"] = np.mean(runs, axis=0)
    return errors


def _company(fixations: pd.DataFrame, points: np.ndarray, within: list[str], apart: np.ndarray) -> Company:
    """The fixations around each one's moment of its video that are alike `within`, and differ in `apart`."""
    company = Company(
        np.zeros((len(fixations), _COMPANY, 2), np.float32),
        np.full((len(fixations), _COMPANY), np.inf, np.float32),
    )
    moments_ms = fixations.moment_ms.to_numpy()
    for _, shown in fixations[fixations.moment_ms.notna()].groupby(within):
        rows, period_ms = shown.index.to_numpy(), shown.period_ms.iloc[0]
        # A video that loops has its end next to its start.
        laps_ms = [0] if np.isnan(period_ms) else [-period_ms, 0, period_ms]
        times_ms = np.add.outer(laps_ms, moments_ms[rows]).ravel()
        order = np.argsort(times_ms, kind="stable")
        count = min(_COMPANY, len(order))
        firsts = (np.searchsorted(times_ms[order], moments_ms[rows]) - count // 2).clip(0, len(order) - count)
        nearest = order[firsts[:, None] + np.arange(count)]
        others = rows[nearest % len(rows)]
        company.points[rows, :count] = points[others]
        lags_ms = times_ms[nearest] - moments_ms[rows, None]
        company.lags_ms[rows, :count] = np.where(apart[others] == apart[rows, None], np.inf, lags_ms)
    return company
