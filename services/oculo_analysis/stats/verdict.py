"""The verdict: does the order of fixations help to predict them, in trials that the models have not seen?"""

from dataclasses import asdict
from typing import Literal

import numpy as np
import pandas as pd

from oculo_analysis.formatting import Row, count, number, t_test_in_words
from oculo_analysis.models.base import FOLDS
from oculo_analysis.models.scanpath import LEAST_JUMPS
from oculo_analysis.stats.tables import note_last
from oculo_analysis.stats.tests import ALPHA, SMALLEST_N, above, correlate, holm

Answer = Literal["found", "not found", "too little data"]

VERDICT = {"step": "step_bits", "route": "route_bits"}
SKILL_FROM_ORDER = "skill_over_shuffled"
TESTED = [*VERDICT.values(), "place_bits", "held_out_skill", SKILL_FROM_ORDER, "srn_held_out_skill"]
NEGLIGIBLE_BITS = 0.02
"""A larger mixture can gain this much just by fitting a density's shape better. A finding has to beat it."""
SMALLEST_USEFUL_BITS = 0.25
"""A study that would miss a gain of this size has too little data to say "not found"."""
TRIALS_DEPENDENCE = 2
"""Each trial predicts the others and is predicted by them, which up to doubles the variance of their mean."""


def participant_tests(trials: pd.DataFrame) -> pd.DataFrame:
    """Each participant's p for each held-out measure, over their own trials. Indexed by participant."""
    table = _tested(trials)
    p_values = {
        participant: [above(_margin(name), own[name], TRIALS_DEPENDENCE).p for name in TESTED]
        for participant, own in table.groupby("participant")
    }
    return pd.DataFrame.from_dict(p_values, orient="index", columns=[f"{name}_p" for name in TESTED])


def study_tests(participants: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each held-out measure: is there any? Over participants, or over trials if they are few."""
    table, tests = _tested(trials), []
    for name in TESTED:
        scored = table.dropna(subset=name)
        by_participant = scored.groupby("participant")[name]
        if by_participant.ngroups >= SMALLEST_N:
            unit, test = "participants", above(_margin(name), by_participant.mean())
        else:
            unit, test = "trials", above(_margin(name), scored[name], TRIALS_DEPENDENCE)
        halves = scored.groupby(["participant", by_participant.cumcount() % 2])[name].mean().unstack()
        r = np.maximum(correlate(*halves.reindex(columns=[0, 1]).to_numpy().T).r, 0)
        own_p = participants[f"{name}_p"]
        tests.append(
            {"measure": name, "unit": unit}
            | asdict(test)
            | {"participants_tested": own_p.count(), "participants_found": int((own_p < ALPHA).sum())}
            | {"reliability": 2 * r / (1 + r)}  # Spearman and Brown's step from a half to the whole.
        )
    study = pd.DataFrame(tests)
    # The verdict's two tests are corrected apart, so that training networks or not can't change it.
    study["p_holm"] = study.groupby(study.measure.isin(VERDICT.values())).p.transform(
        lambda p: holm(p.to_numpy())
    )
    blind = study.p.isna() | (
        study.measure.str.endswith("_bits") & (study.smallest_effect > SMALLEST_USEFUL_BITS)
    )
    study["finding"] = np.select([study.p_holm < ALPHA, blind], ["found", "too little data"], "not found")
    return note_last(study)


def findings(study: pd.DataFrame) -> dict[str, Answer]:
    by_measure = dict(zip(study.measure, study.finding, strict=True))
    return {level: by_measure[measure] for level, measure in VERDICT.items()}


def in_words(study: pd.DataFrame) -> list[str]:
    """Step, route, and then what the patches add."""
    tests: dict[str, Row] = {str(row["measure"]): row for row in study.to_dict("records")}
    sentences = [
        _on_order(
            "Step", tests["step_bits"], "the next fixation depends on the last, by distance and direction"
        ),
        _on_order(
            "Route",
            tests["route_bits"],
            "the gaze repeats a scanpath, going from each spot to the same next ones",
        ),
    ]
    skill, order, network = (
        tests[name] for name in ("held_out_skill", SKILL_FROM_ORDER, "srn_held_out_skill")
    )
    if not skill["note"]:
        due_to_order = (
            f"With the fixations shuffled its skill is {number(skill['mean'] - order['mean'])}, "
            + ("so order helps it." if order["finding"] == "found" else "so order does not reliably help it.")
        )
        sentences.append(f"A regression {_against_mean_patch(skill)} {due_to_order}")
    if not network["note"]:
        sentences.append(f"The paper’s network {_against_mean_patch(network)}")
    return sentences


def _on_order(level: str, test: Row, claim: str) -> str:
    heading = f"{level}: {test['finding']}."
    if not test["n"]:
        return (
            f"{heading} To test whether {claim}, a participant needs {FOLDS} trials of two fixations "
            f"or more, with {LEAST_JUMPS} jumps among them."
        )
    if test["note"]:
        return f"{heading} Whether {claim} could not be tested ({test['note']})."
    evidence = f"{number(test['mean'])} bits a fixation; against {NEGLIGIBLE_BITS}, {_corrected(test)}"
    power = f"This study could have detected {number(test['smallest_effect'])} bits."
    if test["finding"] == "found":
        alone = f"{test['participants_found']} of {count(test['participants_tested'], 'participant')}"
        alone = f" It shows in {alone}, each tested alone." if test["participants_tested"] > 1 else ""
        return f"{heading} {claim.capitalize()} ({evidence}).{alone} {power}"
    return f"{heading} There is no evidence that {claim} ({evidence}). {power}"


def _against_mean_patch(test: Row) -> str:
    how = (
        "better than"
        if test["finding"] == "found"
        else "worse than"
        if test["ci_high"] < 0
        else "no better than"
    )
    interval = f"95% CI {number(test['ci_low'])} to {number(test['ci_high'])}"
    evidence = f"skill {number(test['mean'])}, {interval}"
    return f"predicts the patches of new trials {how} the mean patch does ({evidence})."


def _corrected(test: Row) -> str:
    return t_test_in_words({"t": test["t"], "df": test["df"], "p": test["p_holm"]})


def _margin(measure: str) -> float:
    return NEGLIGIBLE_BITS if measure.endswith("_bits") else 0.0


def _tested(trials: pd.DataFrame) -> pd.DataFrame:
    table = trials[trials.phase == "habituation"]
    return table.assign(**{SKILL_FROM_ORDER: table.held_out_skill - table.shuffled_held_out_skill})
