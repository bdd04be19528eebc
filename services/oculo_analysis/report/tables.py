"""The result's tables, for reading: rounded, labelled, and with a statement in place of a missing test."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from oculo_analysis.features.measures import MEASURES
from oculo_analysis.formatting import NO_VALUE, Row, correlation_in_words, fraction, number, p_value, stars
from oculo_analysis.models.tasks import CONDITIONS
from oculo_analysis.stats.controls import MEAN_PATCH
from oculo_analysis.stats.tables import ERRORS, TEST_LOOKING, WINDOWS
from oculo_analysis.stats.tests import ALPHA
from oculo_analysis.study import Findings


@dataclass(frozen=True)
class Cell:
    text: str
    below: str = ""
    """A smaller second line."""
    strong: bool = False
    span: int = 1


@dataclass(frozen=True)
class ReportTable:
    head: list[Cell]
    rows: list[list[Cell]] = field(default_factory=list)
    title: str = ""


def all_sheets(result: Findings) -> dict[str, list[ReportTable]]:
    """By the report's section. A section with nothing to show has no sheets."""
    table2 = result.table2[result.table2.n > 0]
    return {
        "table1": _table1(result.table1),
        "table2": _correlations(table2[table2.unit == "participants"]),
        "table2_trials": _correlations(table2[table2.unit == "trials"]) if table2.n.min() > 1 else [],
        "groups": _groups(result.groups),
        "controls": _controls(result.controls),
        "participants": _participants(result.participants, robot=result.study.subject == "robot"),
    }


def highlights(result: Findings) -> list[str]:
    """What the tables come to, in a sentence each."""
    sentences = []
    if len(tested := result.table1.dropna(subset="p")):
        changed = tested[tested.p < ALPHA]
        changes = [
            f"{_listed(measures)} {verb}"
            for verb, measures in changed.groupby(np.where(changed.difference > 0, "rose", "fell")).measure
        ]
        listed = "; ".join(changes) or "no measure changed"
        sentences.append(f"From the first three trials to the last three, {listed} (p < .05, unadjusted).")
    if len(result.groups) and result.groups.p.count():
        differing = _listed(result.groups.measure[result.groups.p_holm < ALPHA].unique()) or "no measure"
        sentences.append(f"The groups differ in {differing} (p < .05, with Holm’s adjustment).")
    key = ["participants", "late_residual_error", "late_looking_time_s"]
    late = result.table2[(result.table2[["unit", "error", "looking_time"]] == key).all(axis=1)]
    for test in late.dropna(subset="p").to_dict("records"):
        relation = "is correlated" if test["p"] < ALPHA else "is not reliably correlated"
        sentences.append(
            f"Late residual error {relation} with late looking time ({correlation_in_words(test)})."
        )
    return sentences


def _listed(measures: Iterable[str]) -> str:
    names = [MEASURES[measure].name.lower() for measure in measures]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def looking_label(column: str) -> str:
    habituation = {"early_looking_time_s": "First 3 trials", "late_looking_time_s": "Last 3 trials"}
    return habituation.get(column) or f"Test: {column.removeprefix(TEST_LOOKING)}"


def _table1(tests: pd.DataFrame) -> list[ReportTable]:
    head = [Cell("Measure"), Cell("n"), Cell("First 3 trials", "M (SD)"), Cell("Last 3 trials", "M (SD)")]
    rows = [
        [Cell(measure.label), Cell(str(test["n"])), *_comparison(test, WINDOWS, measure.decimals)]
        for test in tests[tests.n > 0].to_dict("records")
        for measure in [MEASURES[test["measure"]]]
    ]
    return [_comparisons(head, "Last − first", "dz", rows, tests)] if rows else []


def _groups(tests: pd.DataFrame) -> list[ReportTable]:
    sheets = []
    titles = {"mean": "mean over habituation trials", "change": "last three trials less first three"}
    for (first, second, of), own in (
        tests.groupby(["first", "second", "of"], sort=False) if len(tests) else []
    ):
        head = [Cell("Measure"), Cell("n"), Cell(str(first), "M (SD)"), Cell(str(second), "M (SD)")]
        rows = [
            [
                Cell(measure.label),
                Cell(f"{test['n_first']}, {test['n_second']}"),
                *_comparison(test, ("first", "second"), measure.decimals),
            ]
            for test in own.to_dict("records")
            for measure in [MEASURES[test["measure"]]]
        ]
        sheet = _comparisons(head, "Difference", "g", rows, own)
        sheets.append(ReportTable(sheet.head, sheet.rows, f"{second} against {first}: {titles[str(of)]}"))
    return sheets


def _controls(tests: pd.DataFrame) -> list[ReportTable]:
    head = [
        Cell("Control"),
        Cell("n", tests.unit.iloc[0]),
        Cell("Observed", "M (SD)"),
        Cell("Control", "M (SD)"),
    ]
    rows = [
        [
            Cell("Always the mean patch")
            if test["control"] == MEAN_PATCH
            else Cell(
                CONDITIONS[test["control"]].label, f"its mean-patch error: {test['mean_patch_error']:.4f}"
            ),
            Cell(str(test["n"])),
            *_comparison(test, ("observed", "control"), 4),
        ]
        for test in tests.to_dict("records")
    ]
    return [_comparisons(head, "Difference", "dz", rows, tests)]


def _comparisons(
    head: list[Cell], difference: str, effect: str, rows: list[list[Cell]], tests: pd.DataFrame
) -> ReportTable:
    """Finishes a sheet of t-tests. If none could be made, it keeps only the means and their difference."""
    if tests.p.isna().all():
        return ReportTable([*(Cell(cell.text) for cell in head), Cell(difference)], [row[:5] for row in rows])
    p = Cell("p", "Holm’s" if "p_holm" in tests else "")
    return ReportTable([*head, Cell(difference, "95% CI"), Cell("t", "df"), p, Cell(effect, "95% CI")], rows)


def _comparison(test: Row, sides: Sequence[str], decimals: int) -> list[Cell]:
    means = [
        Cell(number(test[f"mean_{side}"], decimals), "" if pd.isna(sd) else f"({number(sd, decimals)})")
        for side in sides
        for sd in [test[f"sd_{side}"]]
    ]
    difference = number(test["difference"], decimals)
    if test["note"]:
        return [*means, Cell(difference), Cell("", test["note"], span=3)]
    return [
        *means,
        Cell(difference + stars(test["p"]), _interval(test, "ci", decimals), strong=test["p"] < ALPHA),
        Cell(number(test["t"]), f"{round(test['df'], 1):g}"),
        Cell(p_value(test["p"]), p_value(test["p_holm"]) if "p_holm" in test else ""),
        Cell(number(test["effect"]), _interval(test, "effect_ci", 2)),
    ]


def _interval(test: Row, name: str, decimals: int) -> str:
    return f"[{number(test[f'{name}_low'], decimals)}, {number(test[f'{name}_high'], decimals)}]"


def _correlations(tests: pd.DataFrame) -> list[ReportTable]:
    if tests.p.isna().all():
        return []
    columns = {
        f"{which}_{error}": Cell(MEASURES[error].label, f"{'first' if which == 'early' else 'last'} 3 trials")
        for error in ERRORS
        for which in WINDOWS
    }
    cells = {(test["looking_time"], test["error"]): _correlation(test) for test in tests.to_dict("records")}
    rows = [
        [Cell(looking_label(looking)), *(cells.get((looking, error), Cell(NO_VALUE)) for error in columns)]
        for looking in tests.looking_time.unique()
    ]
    return [ReportTable([Cell("Looking time"), *columns.values()], rows)]


def _correlation(test: Row) -> Cell:
    if test["note"]:
        return Cell(NO_VALUE, test["note"])
    interval = f"[{fraction(test['ci_low'])}, {fraction(test['ci_high'])}]"
    _, p_and_n = correlation_in_words(test).split(", ", 1)
    return Cell(fraction(test["r"]) + stars(test["p"]), f"{interval}\n{p_and_n}", strong=test["p"] < ALPHA)


def _participants(participants: pd.DataFrame, *, robot: bool) -> list[ReportTable]:
    reached = participants.habituated_at_trial.astype("string").fillna("not reached")
    columns = {
        Cell("Head" if robot else "Participant"): participants.participant,
        Cell("Group"): participants.group if (participants.group != "").any() else None,
        Cell("Trials", "" if robot else "habituation"): participants.habituation_trials,
        Cell("Trials", "test"): participants.test_trials if participants.test_trials.any() else None,
        Cell("Fixations", "kept"): participants.fixations_kept,
        Cell("Fixations", "left out"): None if robot else participants.fixations_dropped,
        Cell("Habituated", "at trial"): None if robot else reached,
        Cell("Looking time", "s per trial"): participants.looking_time_s.map(number),
    } | {
        Cell(MEASURES[error].label): participants[error].map(lambda value: number(value, 4))
        for error in ERRORS
    }
    shown = {head: values for head, values in columns.items() if values is not None}
    return [
        ReportTable(
            list(shown), [[Cell(str(value)) for value in row] for row in zip(*shown.values(), strict=True)]
        )
    ]
