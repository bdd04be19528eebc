"""The paper's residual error against the mean patch and the controls: the tests, and what they show."""

from dataclasses import asdict

import pandas as pd

from oculo_analysis.formatting import Row, correlation_in_words, t_test_in_words
from oculo_analysis.models.tasks import CONDITIONS
from oculo_analysis.stats.tables import paired_columns, with_holm
from oculo_analysis.stats.tests import ALPHA, SMALLEST_N, correlate, paired

MEAN_PATCH = "mean_patch"
"""The yardstick that every study has, beside the controls that it asked for."""


def column(condition: str, error: str) -> str:
    """Where the trials' table keeps a condition's residual_error, or an observer's mean_patch_error."""
    return error if condition == "observed" else f"{condition}_{error}"


def compare_controls(participants: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Paired t-tests of each control's error less the observed residual error.

    `unit` is "participants", or "trials" in a study with too few of those, such as a robot's. `margin` is how
    far a control's network beats its own mean patch, and `margin_p` tests that against the observed margin.
    """
    unit = "participants" if participants.residual_error.count() >= SMALLEST_N else "trials"
    table = participants if unit == "participants" else trials
    observed_margin = table.mean_patch_error - table.residual_error
    tests = [{"control": MEAN_PATCH} | asdict(paired(table.residual_error, table.mean_patch_error))]
    for condition in CONDITIONS:
        if condition != "observed" and (name := column(condition, "residual_error")) in table:
            mean_patch = table.get(column(condition, "mean_patch_error"), table.mean_patch_error)
            margin = paired(observed_margin, mean_patch - table[name])
            tests.append(
                {"control": condition}
                | asdict(paired(table.residual_error, table[name]))
                | {"mean_patch_error": mean_patch.mean(), "margin": margin.mean_second, "margin_p": margin.p}
            )
    return with_holm(paired_columns(pd.DataFrame(tests), "observed", "control").assign(unit=unit))


def in_words(controls: pd.DataFrame, trials: pd.DataFrame) -> list[str]:
    """Every p here is Holm's."""
    controls = controls.assign(p=controls.p_holm)
    tests: dict[str, Row] = {str(row["control"]): row for row in controls.to_dict("records")}
    findings = [_on_mean_patch(tests[MEAN_PATCH], trials)]
    changes = {
        "shuffled": "With the fixations in shuffled order",
        "no_context": "Without a memory of earlier fixations",
    }
    for condition, change in changes.items():
        if (test := tests.get(condition)) and not test["note"]:
            findings.append(f"{change}, the error is {_against_observed(test)}.")
    for observer in ("saliency", "random", "revisiting"):
        if (test := tests.get(observer)) and not test["note"]:
            findings.append(_on_observer(observer, test, tests[MEAN_PATCH]["difference"]))
    if tests[MEAN_PATCH]["unit"] == "trials" and controls.p.count():
        findings.append(
            "These tests are over trials, which share a network and are not fully independent. "
            "They describe this gaze alone, and no population."
        )
    return findings


def _on_mean_patch(test: Row, trials: pd.DataFrame) -> str:
    errors = f"residual error {test['mean_observed']:.4f}, mean-patch error {test['mean_control']:.4f}"
    if test["note"]:
        return f"The networks and the mean patch could not be compared ({errors}; {test['note']})."
    how = {1: "better than", 0: "no better than", -1: "worse than"}[_sign(test)]
    finding = (
        f"On the trials that they learned, the networks predict {how} the mean patch ({errors}, "
        f"{abs(test['difference']) / test['mean_observed']:.1%} apart; {t_test_in_words(test)})."
    )
    alike = correlate(trials.residual_error, trials.mean_patch_error)
    if not alike.note:
        finding += f" Over trials, the two errors correlate at {correlation_in_words(asdict(alike), p=False)}"
        mostly = alike.r > 0.5**0.5  # Over half of the variance.
        finding += (
            ", so differences in residual error mostly follow how alike the patches are." if mostly else "."
        )
    return finding


def _on_observer(observer: str, test: Row, observed_margin: float) -> str:
    theirs, ours = (
        f"{abs(margin):.4f} {'below' if margin > 0 else 'above'}"
        for margin in (test["margin"], observed_margin)
    )
    return (
        f"For a {observer} observer, the error is {_against_observed(test)}. It sees other patches: that is "
        f"{theirs} its own mean-patch error, where the observed gaze’s is {ours}."
    )


def _against_observed(test: Row) -> str:
    change = test["difference"] / test["mean_observed"]
    how = {
        1: f"{change:.1%} higher",
        0: f"not reliably different, at {change:+.1%}",
        -1: f"{-change:.1%} lower",
    }
    return f"{how[_sign(test)]} ({t_test_in_words(test)})".replace("-", "−")


def _sign(test: Row) -> int:
    """1 if the control's error is reliably higher, -1 if it is reliably lower, and otherwise 0."""
    return 0 if test["p"] >= ALPHA else 1 if test["difference"] > 0 else -1
