"""The last step of an analysis: from the networks' errors to the tables."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oculo.storage.results import replace_together
from oculo_analysis.features.measures import MEASURES, WINDOW_TRIALS
from oculo_analysis.formatting import count, listed
from oculo_analysis.models.srn import Trained
from oculo_analysis.models.tasks import CONDITIONS, Condition
from oculo_analysis.stats import controls, tables
from oculo_analysis.study import Findings, Study


class Result(Findings):
    """A finished analysis. docs/analysis.md lists each table's columns."""

    def __repr__(self) -> str:
        return "\n".join([f"Result for {count(len(self.participants), 'participant')}.", *self.verdict])

    def files(self) -> dict[str, bytes]:
        """The contents of trials.csv, participants.csv, report.html and summary.json."""
        from oculo_analysis.report.files import render  # Only those who write a report wait for matplotlib.

        return render(self)

    def write(self, out: str | os.PathLike[str]) -> None:
        """Puts `files()` in the folder `out`. If that fails, an earlier result there stays whole."""
        replace_together(Path(out), self.files())


def conclude(study: Study, trained: Mapping[str, Trained]) -> Result:
    """`trained` holds the outcome of each of the study's tasks, by the task's key."""
    runs: dict[tuple[str, Condition], list[Trained]] = defaultdict(list)
    for task in study.tasks:
        runs[task.participant, task.condition].append(trained[task.key])
    errors = {key: np.mean([run.errors for run in each], axis=0) for key, each in runs.items()}

    trials = _with_errors(study, errors)
    participants = tables.summarise_participants(trials)
    if study.subject == "robot":
        participants["habituated_at_trial"] = pd.Series(dtype="Int64")  # Nothing ends its trials but a count.
    comparisons = controls.compare_controls(participants, trials)
    return Result(
        trials=trials,
        participants=participants,
        table1=tables.early_against_late(participants),
        table2=tables.error_against_looking(participants, trials),
        groups=tables.compare_groups(participants),
        controls=comparisons,
        curves=_curves(errors),
        verdict=controls.verdict(comparisons, trials),
        cautions=_cautions(participants, trials),
        predictions={
            task.participant: trained[task.key].predictions for task in study.tasks if task.is_shown
        },
        study=study,
    )


def _with_errors(study: Study, errors: dict[tuple[str, Condition], NDArray[np.float64]]) -> pd.DataFrame:
    trials = study.trials
    rows = trials[trials.phase == "habituation"].groupby("participant").groups
    columns: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.full(len(trials), np.nan))
    for condition in CONDITIONS:
        for participant in rows:
            if (by_epoch := errors.get((str(participant), condition))) is not None:
                residual = by_epoch[-study.options.final_epochs :].mean(axis=0)
                columns[controls.column(condition, "residual_error")][rows[participant]] = residual
    for sequences in study.sequences.values():
        name = controls.column(sequences.observer, "mean_patch_error")
        columns[name][rows[sequences.participant]] = sequences.mean_patch_errors()
    trials = trials.assign(**columns)
    first = ["participant", "trial", "phase", "stimulus", *MEASURES]
    return trials[[*first, *trials.columns.drop(first)]]


def _curves(errors: dict[tuple[str, Condition], NDArray[np.float64]]) -> pd.DataFrame:
    curves = pd.DataFrame({key: np.nanmean(by_epoch, axis=1) for key, by_epoch in errors.items()})
    curves = curves.set_axis(curves.index + 1).melt(value_name="error", ignore_index=False).reset_index()
    return curves.set_axis(["epoch", "participant", "condition", "error"], axis=1).iloc[:, [1, 2, 0, 3]]


def _cautions(participants: pd.DataFrame, trials: pd.DataFrame) -> list[str]:
    n = participants.habituation_trials
    concerns = {
        "Left out of every early and late figure, for having three habituation trials or fewer": (
            n <= WINDOW_TRIALS
        ),
        "The first three and last three trials overlap, which narrows any change, for": (
            (n > WINDOW_TRIALS) & (n < 2 * WINDOW_TRIALS)
        ),
        "No habituation trial has two fixations, so there is no network, for": (
            participants.residual_error.isna()
        ),
        "Over a quarter of the fixations miss the stimulus, so check its position and displayed size, for": (
            3 * participants.fixations_dropped > participants.fixations_kept
        ),
        "Left out of the comparison of groups, for having no group": (
            (participants.group == "") & any(participants.group)
        ),
    }
    cautions = [
        f"{what}: {listed(participants.participant[who])}." for what, who in concerns.items() if who.any()
    ]
    early, late = (tables.window(trials, which).stimulus for which in tables.WINDOWS)
    if set(early) != set(late):
        cautions.append("Early and late trials show different stimuli, which may itself explain a change.")
    if short := int(((trials.phase == "habituation") & (trials.fixations < 2)).sum()):
        cautions.append(
            f"Habituation trials with under two fixations, and so with no residual error: {short:,}."
        )
    if (groups := participants.group[participants.group != ""].nunique()) > tables.MAX_GROUPS:
        cautions.append(f"The {groups} groups were not compared: at most {tables.MAX_GROUPS} can be.")
    return cautions
