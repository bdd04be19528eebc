"""The result's tables, for reading: rounded, labelled, and with a statement in place of a missing test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from oculo_analysis.features.measures import HELD_OUT_MEASURES, MEASURES, Measure
from oculo_analysis.formatting import NO_VALUE, Row, correlation_in_words, fraction, number, p_value, stars
from oculo_analysis.models.tasks import CONDITIONS
from oculo_analysis.stats.areas import AREA_ERRORS
from oculo_analysis.stats.controls import MEAN_PATCH
from oculo_analysis.stats.tables import ERRORS, TEST_LOOKING, WINDOWS
from oculo_analysis.stats.tests import ALPHA
from oculo_analysis.study import Findings

MOST_COLUMNS = 4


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
    rows: list[list[Cell]]
    title: str = ""


def all_tables(result: Findings) -> dict[str, list[ReportTable]]:
    """By the report's section. A section with nothing to show has none."""
    table2, habituates = result.table2[result.table2.n > 0], result.study.habituates
    by_trials = table2[(table2.unit == "trials") & table2.error.str.endswith(ERRORS)]
    return {
        "held_out": _held_out(result.held_out),
        "held_out_participants": _held_out_participants(result.participants),
        "table1": _table1(result.table1) if habituates else [],
        "table2": _correlations(table2[table2.unit == "participants"]) if habituates else [],
        "table2_trials": _correlations(by_trials) if habituates and table2.n.min() > 1 else [],
        "groups": _groups(result.groups),
        "covariates": _covariates(result.covariates),
        "areas": _areas(result.areas),
        "transitions": _transitions(result.transitions, list(result.areas.get("area", []))),
        "controls": _controls(result.controls) if result.study.options.runs else [],
        "participants": _participants(result),
    }


def _held_out(tests: pd.DataFrame) -> list[ReportTable]:
    head = [
        Cell("Measure"),
        Cell("Finding"),
        Cell("n"),
        Cell("Mean", "95% CI"),
        Cell("t", "df"),
        Cell("p", "Holm’s"),
    ]
    head += [Cell("Detectable"), Cell("Reliability")]
    rows = []
    for test in tests[tests.n > 0].to_dict("records"):
        measure = MEASURES.get(test["measure"], Measure("Regression’s skill, less shuffled", 3))
        cells = [Cell(measure.label), Cell(test["finding"], strong=test["finding"] == "found")]
        cells += [Cell(str(test["n"]), test["unit"])]
        mean = number(test["mean"], measure.decimals)
        if test["note"]:
            rows.append([*cells, Cell(mean), Cell("", test["note"], span=4)])
        else:
            cells += [Cell(mean, _interval(test, "ci", measure.decimals)), *_t_and_p(test)]
            detectable = number(test["smallest_effect"], measure.decimals)
            rows.append([*cells, Cell(detectable), Cell(fraction(test["reliability"]))])
    return [ReportTable(head, rows)] if rows else []


def _held_out_participants(participants: pd.DataFrame) -> list[ReportTable]:
    names = [name for name in HELD_OUT_MEASURES if participants[name].count()]
    rows = [
        [Cell(own["participant"])]
        + [Cell(number(own[name], MEASURES[name].decimals) + stars(own[f"{name}_p"])) for name in names]
        for own in participants.to_dict("records")
    ]
    head = [Cell("Participant"), *(Cell(MEASURES[name].label) for name in names)]
    return [ReportTable(head, rows)] if names and len(rows) > 1 else []


def _areas(areas: pd.DataFrame) -> list[ReportTable]:
    if areas.empty:
        return []
    errors = {name: MEASURES.get(name, Measure("Regression’s error", 4)) for name in AREA_ERRORS.values()}
    measures = {"dwell_s": Measure("Dwell (s)", 2), "first_look_s": Measure("First look (s)", 2)} | errors
    measures = {name: measure for name, measure in measures.items() if areas[name].count()}
    rows = [
        [Cell(str(area)), Cell(f"{own.fixations.sum():,}")]
        + [_mean(own[name].mean(), own[name].std(), measure.decimals) for name, measure in measures.items()]
        for area, own in areas.groupby("area", sort=False)
    ]
    return [
        ReportTable(
            [Cell("Area"), Cell("Fixations"), *(Cell(m.label, "M (SD)") for m in measures.values())], rows
        )
    ]


def _transitions(transitions: pd.DataFrame, areas: Sequence[str]) -> list[ReportTable]:
    names = list(dict.fromkeys(areas))
    if transitions.empty or len(names) > MOST_COLUMNS + 2:
        return []
    counts = (
        transitions.pivot_table("count", "from", "to", "sum").reindex(index=names, columns=names).fillna(0)
    )
    rows = [
        [Cell(str(start)), *(Cell(f"{n / own.sum():.0%}", f"{n:,.0f}") for n in own)]
        for start, own in counts.iterrows()
        if own.sum()
    ]
    return [ReportTable([Cell("From"), *(Cell(f"To {name}") for name in names)], rows)]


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
    if tests.empty:
        return []
    found, tests = [], tests[tests.n_first + tests.n_second > 0]
    titles = {"mean": "mean over trials", "change": "last three trials less first three"}
    for (first, second, of), own in tests.groupby(["first", "second", "of"], sort=False):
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
        table = _comparisons(head, "Difference", "g", rows, own)
        found.append(replace(table, title=f"{second} against {first}: {titles[str(of)]}"))
    return found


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
            else Cell(CONDITIONS[test["control"]], f"its mean-patch error: {test['mean_patch_error']:.4f}"),
            Cell(str(test["n"])),
            *_comparison(test, ("observed", "control"), 4),
        ]
        for test in tests.to_dict("records")
    ]
    return [_comparisons(head, "Difference", "dz", rows, tests)]


def _comparisons(
    head: list[Cell], difference: str, effect: str, rows: list[list[Cell]], tests: pd.DataFrame
) -> ReportTable:
    """Finishes a table of t-tests. If none could be made, it keeps only the means and their difference."""
    if tests.p.isna().all():
        return ReportTable([*(Cell(cell.text) for cell in head), Cell(difference)], [row[:5] for row in rows])
    p = Cell("p", "Holm’s")
    return ReportTable([*head, Cell(difference, "95% CI"), Cell("t", "df"), p, Cell(effect, "95% CI")], rows)


def _comparison(test: Row, sides: Sequence[str], decimals: int) -> list[Cell]:
    means = [_mean(test[f"mean_{side}"], test[f"sd_{side}"], decimals) for side in sides]
    difference = number(test["difference"], decimals)
    if test["note"]:
        return [*means, Cell(difference), Cell("", test["note"], span=3)]
    return [
        *means,
        Cell(
            difference + stars(test["p_holm"]), _interval(test, "ci", decimals), strong=test["p_holm"] < ALPHA
        ),
        *_t_and_p(test),
        Cell(number(test["effect"]), _interval(test, "effect_ci", 2)),
    ]


def _mean(mean: float, sd: float, decimals: int) -> Cell:
    return Cell(number(mean, decimals), "" if pd.isna(sd) else f"({number(sd, decimals)})")


def _t_and_p(test: Row) -> list[Cell]:
    return [
        Cell(number(test["t"]), f"{round(test['df'], 1):g}"),
        Cell(p_value(test["p"]), p_value(test["p_holm"])),
    ]


def _interval(test: Row, name: str, decimals: int) -> str:
    return f"[{number(test[f'{name}_low'], decimals)}, {number(test[f'{name}_high'], decimals)}]"


def _correlations(tests: pd.DataFrame) -> list[ReportTable]:
    measures = tests.error.str.split("_", n=1)
    labels = [
        Cell(MEASURES[name].label, f"{'first' if which == 'early' else 'last'} 3 trials")
        for which, name in measures
    ]
    return _matrix(tests, labels, [looking_label(name) for name in tests.looking_time], "Looking time")


def _covariates(tests: pd.DataFrame) -> list[ReportTable]:
    if tests.empty:
        return []
    tests = tests[tests.n > 0]
    return _matrix(tests, [Cell(MEASURES[name].label) for name in tests.measure], list(tests.covariate), "")


def _matrix(tests: pd.DataFrame, rows: list[Cell], columns: list[str], kind: str) -> list[ReportTable]:
    """Correlations by row and column, in as many tables as it takes to keep each narrow."""
    if tests.p.isna().all():
        return []
    cells = dict(
        zip(zip(rows, columns, strict=True), map(_correlation, tests.to_dict("records")), strict=True)
    )
    names = list(dict.fromkeys(columns))
    return [
        ReportTable(
            [Cell("Measure"), *(Cell(name, kind.lower()) for name in part)],
            [
                [row, *(cells.get((row, name), Cell(NO_VALUE)) for name in part)]
                for row in dict.fromkeys(rows)
            ],
        )
        for part in (names[start : start + MOST_COLUMNS] for start in range(0, len(names), MOST_COLUMNS))
    ]


def _correlation(test: Row) -> Cell:
    if test["note"]:
        return Cell(NO_VALUE, test["note"])
    interval = f"[{fraction(test['ci_low'])}, {fraction(test['ci_high'])}]"
    _, p_and_n = correlation_in_words(test).split(", ", 1)
    return Cell(
        fraction(test["r"]) + stars(test["p_holm"]), f"{interval}\n{p_and_n}", strong=test["p_holm"] < ALPHA
    )


def _participants(result: Findings) -> list[ReportTable]:
    participants, robot = result.participants, result.study.subject == "robot"
    reached = participants.habituated_at_trial.astype("string").fillna("not reached")
    columns = {
        Cell("Head" if robot else "Participant"): participants.participant,
        Cell("Group"): participants.group if (participants.group != "").any() else None,
        Cell("Trials", "habituation" if result.study.habituates else ""): participants.habituation_trials,
        Cell("Trials", "test"): participants.test_trials if participants.test_trials.any() else None,
        Cell("Fixations", "kept"): participants.fixations_kept,
        Cell("Fixations", "left out"): None if robot else participants.fixations_dropped,
        Cell("Habituated", "at trial"): reached if result.study.habituates else None,
        Cell("Looking time", "s per trial"): participants.looking_time_s.map(number),
    }
    if participants.track_loss.count():
        unit = "deg" if "precision_deg" in participants else "px"
        columns[Cell("Track loss", "%")] = (100 * participants.track_loss).map(lambda share: number(share, 1))
        columns[Cell("Precision", f"RMS, {unit}")] = participants[f"precision_{unit}"].map(number)
    shown = {head: values for head, values in columns.items() if values is not None}
    return [
        ReportTable(
            list(shown), [[Cell(str(value)) for value in row] for row in zip(*shown.values(), strict=True)]
        )
    ]
