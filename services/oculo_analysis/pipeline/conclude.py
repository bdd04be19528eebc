"""The last step of an analysis: from the models' errors to the tables."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oculo.storage.results import replace_together
from oculo_analysis.features.measures import PAPERS_MEASURES, TRIAL
from oculo_analysis.formatting import count
from oculo_analysis.models.srn import Trained
from oculo_analysis.models.tasks import CONDITIONS, Condition, TrainingTask
from oculo_analysis.pipeline import score
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.stats import areas, controls, tables, verdict
from oculo_analysis.stats.cautions import cautions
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


def conclude(study: Study, trained: Mapping[TrainingTask, Trained], progress: Progress = quietly) -> Result:
    """`trained` holds the outcome of each of the study's tasks."""
    trained = {task: trained[task] for task in study.tasks if task in trained}  # Sums depend on their order.
    runs: dict[tuple[str, Condition], list[Trained]] = defaultdict(list)
    for task, outcome in trained.items():
        if task.fold is None:
            runs[task.participant, task.condition].append(outcome)
    errors = {key: np.mean([run.errors for run in each], axis=0) for key, each in runs.items()}
    scores = score.score_fixations(study, trained, progress)

    trials = _with_errors(study, errors).join(score.by_trial(study.fixations, scores), on=TRIAL)
    participants = tables.summarise_participants(trials).join(
        verdict.participant_tests(trials), on="participant"
    )
    if not study.habituates:
        participants["habituated_at_trial"] = pd.Series(dtype="Int64")
    renamed = {name: f"{name} (design)" for name in participants.columns}
    covariates = study.covariates.set_index("participant").rename(columns=renamed)
    participants = participants.join(covariates, on="participant")
    held_out = verdict.study_tests(participants, trials)
    return Result(
        findings=verdict.findings(held_out),
        verdict=verdict.in_words(held_out),
        held_out=held_out,
        trials=trials,
        participants=participants,
        table1=tables.early_against_late(participants),
        table2=tables.error_against_looking(participants, trials),
        groups=tables.compare_groups(participants, change=study.habituates),
        covariates=tables.against_covariates(participants, list(covariates.columns)),
        areas=areas.by_area(trials, study.fixations.join(scores), study.areas),
        transitions=areas.count_transitions(study.fixations),
        controls=controls.compare_controls(participants, trials),
        curves=_curves(errors),
        limits=cautions(study, participants, trials, held_out),
        predictions={
            task.participant: outcome.predictions for task, outcome in trained.items() if task.is_shown
        },
        study=study,
    )


def _with_errors(study: Study, errors: dict[tuple[str, Condition], NDArray[np.float64]]) -> pd.DataFrame:
    trials = study.trials.assign(residual_error=np.nan)
    rows = trials[trials.phase == "habituation"].groupby("participant").groups
    columns: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.full(len(trials), np.nan))
    for condition in CONDITIONS:
        for participant in rows:
            if (by_epoch := errors.get((str(participant), condition))) is not None:
                residual = by_epoch[-study.options.averaged_epochs :].mean(axis=0)
                columns[controls.column(condition, "residual_error")][rows[participant]] = residual
    for sequences in study.sequences.values():
        if study.options.controls or sequences.observer == "observed":
            name = controls.column(sequences.observer, "mean_patch_error")
            columns[name][rows[sequences.participant]] = sequences.by_trial(sequences.mean_patch_errors)
    trials = trials.assign(**columns)
    first = [*TRIAL, "phase", "stimulus", *PAPERS_MEASURES, "order", "group", "fixations_dropped"]
    return trials[list(dict.fromkeys([*first, *columns, *trials.columns]))]


def _curves(errors: dict[tuple[str, Condition], NDArray[np.float64]]) -> pd.DataFrame:
    rows = [
        (*key, epoch, error)
        for key, by_epoch in errors.items()
        for epoch, error in enumerate(np.nanmean(by_epoch, axis=1), start=1)
    ]
    return pd.DataFrame(rows, columns=["participant", "condition", "epoch", "error"])
