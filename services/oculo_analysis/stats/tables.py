"""From each trial's measures to the published tables. Each is a tidy DataFrame, with a row for each test."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations, product

import numpy as np
import pandas as pd

from oculo_analysis.features.measures import HELD_OUT_MEASURES, MEASURES, WINDOW_TRIALS, habituated_at
from oculo_analysis.stats.tests import correlate, holm, independent, paired

TEST_LOOKING = "test_looking_time_s:"
"""Followed by a test stimulus's name, a column of the participants' table."""
MAX_GROUPS = 8
WINDOWS = ("early", "late")
ERRORS = ("residual_error", "mean_patch_error")
PREDICTABILITY = (*ERRORS, *HELD_OUT_MEASURES)


def window(trials: pd.DataFrame, which: str) -> pd.DataFrame:
    """Each participant's first or last three habituation trials; none of those for whom they are the same."""
    habituation = trials[trials.phase == "habituation"]
    enough = habituation[habituation.groupby("participant").trial.transform("size") > WINDOW_TRIALS]
    by_participant = enough.groupby("participant")
    return by_participant.head(WINDOW_TRIALS) if which == "early" else by_participant.tail(WINDOW_TRIALS)


def summarise_participants(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each participant. A measure's plain name is its mean over all habituation trials."""
    habituation = trials[trials.phase == "habituation"].groupby("participant", sort=False)
    tests = trials[trials.phase == "test"]
    everyone = trials.groupby("participant", sort=False)
    table = pd.DataFrame({"group": everyone.group.first()})
    table["habituation_trials"] = habituation.size().reindex(table.index, fill_value=0)
    table["test_trials"] = everyone.size() - table.habituation_trials
    table["fixations_kept"] = everyone.fixations.sum()
    table["fixations_dropped"] = everyone.fixations_dropped.sum()
    reached = {participant: habituated_at(list(times)) for participant, times in habituation.looking_time_s}
    table["habituated_at_trial"] = pd.Series(reached, dtype="Int64")
    counts = ["order", "fixations_dropped"]
    means = [habituation[list(trials.select_dtypes("number").columns.drop(counts))].mean()]
    means += [
        window(trials, w).groupby("participant")[list(MEASURES)].mean().add_prefix(f"{w}_") for w in WINDOWS
    ]
    means += [tests.pivot_table("looking_time_s", "participant", "stimulus").add_prefix(TEST_LOOKING)]
    return pd.concat([table, *means], axis=1).reindex(table.index).rename_axis("participant").reset_index()


def early_against_late(participants: pd.DataFrame) -> pd.DataFrame:
    """Table 1: a paired t-test over participants, for each measure."""
    tests = [
        {"measure": name} | asdict(paired(participants[f"early_{name}"], participants[f"late_{name}"]))
        for name in MEASURES
    ]
    return with_holm(paired_columns(pd.DataFrame(tests), "early", "late"))


def error_against_looking(participants: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Table 2: each measure of predictability, early and late, against looking time.

    `unit` is "participants", or "trials" for the version that the paper's p-values fit. That one takes each
    participant's three trials as independent, and pairs the first early trial with the first late one.
    """
    habituation = [f"{which}_looking_time_s" for which in WINDOWS]
    tests = [str(column) for column in participants if str(column).startswith(TEST_LOOKING)]
    by_trial = pd.concat(
        [window(trials, which).reset_index(drop=True).add_prefix(f"{which}_") for which in WINDOWS], axis=1
    )
    rows = [
        {"unit": unit, "error": f"{which}_{error}", "looking_time": looking}
        | asdict(correlate(table[f"{which}_{error}"], table[looking]))
        for unit, table, columns in [
            ("participants", participants, habituation + tests),
            ("trials", by_trial, habituation),
        ]
        for error, which, looking in product(PREDICTABILITY, WINDOWS, columns)
    ]
    return pd.concat([with_holm(own) for _, own in pd.DataFrame(rows).groupby("unit")])


def compare_groups(participants: pd.DataFrame, *, change: bool) -> pd.DataFrame:
    """Welch's t-test for each pair of groups: on each measure's mean, and perhaps on its change.

    Empty unless there are from two to `MAX_GROUPS` groups.
    """
    groups = {str(name): own for name, own in participants[participants.group != ""].groupby("group")}
    if not 2 <= len(groups) <= MAX_GROUPS:
        return pd.DataFrame()

    def values(group: str, measure: str, of: str) -> "pd.Series[float]":
        own = groups[group]
        return own[measure] if of == "mean" else own[f"late_{measure}"] - own[f"early_{measure}"]

    tests = [
        {"first": first, "second": second, "of": of, "measure": measure}
        | asdict(independent(values(first, measure, of), values(second, measure, of)))
        for (first, second), of, measure in product(
            combinations(groups, 2), ["mean", "change"][: 1 + change], MEASURES
        )
    ]
    return with_holm(pd.DataFrame(tests))


def against_covariates(participants: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    """Pearson's r of each covariate with each measure's mean, over participants. Empty with no covariate."""
    tests = [
        {"covariate": covariate, "measure": name}
        | asdict(correlate(participants[covariate], participants[name]))
        for covariate, name in product(covariates, MEASURES)
    ]
    return with_holm(pd.DataFrame(tests)) if tests else pd.DataFrame()


def paired_columns(tests: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Names the two sides of paired tests, which share one n."""
    sides = {"first": first, "second": second}
    names = {f"{s}_{old}": f"{s}_{new}" for s in ("mean", "sd") for old, new in sides.items()}
    return tests.drop(columns="n_second").rename(columns=names | {"n_first": "n"})


def with_holm(tests: pd.DataFrame) -> pd.DataFrame:
    return note_last(tests.assign(p_holm=holm(np.asarray(tests.p, float))))


def note_last(tests: pd.DataFrame) -> pd.DataFrame:
    return tests[[*tests.columns.drop("note"), "note"]]
