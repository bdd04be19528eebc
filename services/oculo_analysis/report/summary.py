"""The top of the report: what survives its correction for multiple tests, each claim with its cautions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from oculo_analysis.features.measures import MEASURES
from oculo_analysis.formatting import correlation_in_words, listed
from oculo_analysis.report.tables import looking_label
from oculo_analysis.stats.tests import ALPHA
from oculo_analysis.study import Findings


class Claim(NamedTuple):
    sentences: Sequence[str]
    cautions: Sequence[str] = ()
    headed: bool = False
    """Whether each begins with its answer."""


def claims(result: Findings) -> Iterator[Claim]:
    yield Claim(result.verdict[:2], result.limits["verdict"], headed=True)
    if on_patches := result.verdict[2:]:
        yield Claim([_PATCHES, *on_patches])
    if result.study.habituates and (sentences := [*_on_change(result.table1), *_on_looking(result.table2)]):
        yield Claim(sentences, result.limits["change"])
    if len(result.groups) and result.groups.p.count():
        differing = _named(_surviving(result.groups).measure.unique())
        sentence = f"The groups differ in {differing}." if differing else "The groups do not reliably differ."
        yield Claim([sentence], result.limits["groups"])
    if len(result.covariates) and result.covariates.p.count():
        related = [
            f"{covariate} goes with {_named(own.measure)}"
            for covariate, own in _surviving(result.covariates).groupby("covariate")
        ]
        yield Claim([f"Of the covariates, {'; '.join(related) or 'none reliably goes with any measure'}."])


_PATCHES = (
    "A patch is the square of the stimulus around a fixation. Skill is the share of the mean patch’s "
    "error that a model saves: 0 is no better, and 1 is perfect."
)


def _on_change(tests: pd.DataFrame) -> Iterator[str]:
    if tests.p.count():
        changed = _surviving(tests)
        by_verb = changed.groupby(np.where(changed.difference > 0, "rose", "fell")).measure
        changes = "; ".join(f"{_named(measures)} {verb}" for verb, measures in by_verb)
        yield f"From the first three trials to the last three, {changes or 'no measure reliably changed'}."


def _on_looking(tests: pd.DataFrame) -> Iterator[str]:
    tests = tests[tests.unit == "participants"]
    pairs = [
        f"{which} {MEASURES[name].name.lower()} with looking time "
        f"({looking_label(test['looking_time']).lower()}; {correlation_in_words(test, p=False)})"
        for test in _surviving(tests).to_dict("records")
        for which, name in [test["error"].split("_", 1)]
    ]
    if pairs:
        yield f"Across participants, these are correlated: {listed(pairs, 4)}."
    elif tests.p.count():
        yield "No measure of predictability is reliably correlated with looking time."


def _surviving(tests: pd.DataFrame) -> pd.DataFrame:
    return tests[tests.p_holm < ALPHA]


def _named(measures: Iterable[str]) -> str:
    names = [MEASURES[measure].name.lower() for measure in measures]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
