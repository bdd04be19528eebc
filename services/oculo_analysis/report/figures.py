"""The report's figures. Each function gives its charts, which are none where there is nothing to draw."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oculo_analysis.features.measures import MEASURES
from oculo_analysis.formatting import correlation_in_words
from oculo_analysis.models.tasks import CONDITIONS
from oculo_analysis.report import drawing
from oculo_analysis.report.drawing import BLUE, GREY, INK, NARROW_IN, SERIES, SKY, chart, legend
from oculo_analysis.stats.tables import WINDOWS
from oculo_analysis.study import Findings

_MOST_VECTOR_POINTS = 3000


def draw_all(result: Findings) -> dict[str, list[str]]:
    """Each figure's charts, as data URLs, by its function's name."""
    with drawing.house_style():
        figures = (held_out, by_trial, early_and_late, scatters, learning)
        return {draw.__name__: [drawing.as_svg(axes) for axes in draw(result)] for draw in figures}


def held_out(result: Findings) -> Iterator[Axes]:
    table = result.participants if result.held_out.unit.iloc[0] == "participants" else result.trials
    bits = {"place_bits": "Place", "step_bits": "Step", "route_bits": "Route"}
    skills = {
        "held_out_skill": "Regression",
        "shuffled_held_out_skill": "Shuffled",
        "srn_held_out_skill": "Network",
    }
    for label, names in [("Bits a fixation", bits), ("Skill at the next patch", skills)]:
        if len((values := table[list(names)].dropna(axis=1, how="all")).columns):
            axes = chart()
            axes.axhline(0, color=GREY, linewidth=0.8)
            for place, name in enumerate(values):
                own = values[name].dropna()
                _dots(axes, place + np.linspace(-0.2, 0.2, len(own) + 2)[1:-1], own.to_numpy())
                axes.plot([place - 0.3, place + 0.3], [own.mean()] * 2, color=INK)
            axes.set_xticks(range(len(values.columns)), [names[name] for name in values.columns])
            axes.set(ylabel=label, xlim=(-0.6, len(values.columns) - 0.4))
            yield axes


def by_trial(result: Findings) -> Iterator[Axes]:
    trials = result.trials[result.trials.phase == "habituation"]
    trials = trials.assign(rank=trials.groupby("participant").cumcount() + 1)
    if not (result.study.habituates or result.study.subject == "robot") or trials["rank"].max() < 2:
        return
    for measure in ("looking_time_s", "step_bits", "route_bits", "residual_error"):
        if trials[measure].count():
            table = trials.pivot(index="rank", columns="participant", values=measure)
            axes = chart()
            _threads(axes, table)
            axes.plot(table.mean(axis=1), color=BLUE, marker="o", markersize=3.5)
            axes.set(xlabel="Trial", ylabel=MEASURES[measure].label)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
            yield axes


def early_and_late(result: Findings) -> Iterator[Axes]:
    for test in result.table1.dropna(subset="p").to_dict("records") if result.study.habituates else ():
        axes = chart(NARROW_IN, 1.9)
        pairs = result.participants[[f"{which}_{test['measure']}" for which in WINDOWS]].dropna()
        _threads(axes, pairs.T.reset_index(drop=True))
        axes.plot(
            [test["mean_early"], test["mean_late"]], color=BLUE, marker="o", markersize=4.5, linewidth=2
        )
        axes.set_xticks([0, 1], ["First 3", "Last 3"])
        axes.set_xlim(-0.3, 1.3)
        axes.figure.suptitle(MEASURES[test["measure"]].label, fontsize=9)
        yield axes


def scatters(result: Findings) -> Iterator[Axes]:
    """The paper's claim: late gaze that is more predictable goes with less looking."""
    tests = result.table2.query("unit == 'participants' and looking_time == 'late_looking_time_s'")
    drawn = tests[tests.error.isin(["late_step_bits", "late_route_bits", "late_residual_error"])]
    for test in drawn.dropna(subset="r").to_dict("records") if result.study.habituates else ():
        x, y = result.participants[[test["looking_time"], test["error"]]].dropna().to_numpy(float).T
        axes, ends = chart(), np.array([x.min(), x.max()])
        _dots(axes, x, y)
        axes.plot(ends, y.mean() + test["r"] * y.std() / x.std() * (ends - x.mean()), color=INK, linewidth=1)
        axes.set(xlabel="Late looking time (s)", ylabel=MEASURES[test["error"].removeprefix("late_")].label)
        axes.set_title(correlation_in_words(test, p=False))
        yield axes


def learning(result: Findings) -> Iterator[Axes]:
    if result.curves.empty:
        return
    by_condition = dict(iter(result.curves.groupby("condition", sort=False)))
    axes = chart(legend_rows=len(by_condition) // 2)
    for order, (condition, label) in enumerate(CONDITIONS.items()):
        if condition in by_condition:
            table = by_condition[condition].pivot(index="epoch", columns="participant", values="error")
            if len(by_condition) == 1:
                _threads(axes, table)
            marker = "." if len(table) < 10 else ""
            axes.plot(table.mean(axis=1), color=SERIES[order], marker=marker, label=label, zorder=9 - order)
    baseline = result.participants.mean_patch_error.mean()
    axes.axhline(baseline, color=INK, linestyle="--", linewidth=1, label="Mean-patch error")
    axes.set(xlabel="Epoch", ylabel="Error")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    legend(axes)
    yield axes

    x, y = result.trials[["mean_patch_error", "residual_error"]].dropna().to_numpy(float).T
    axes, ends = chart(), [min(x.min(), y.min()), max(x.max(), y.max())]
    _dots(axes, x, y)
    axes.plot(ends, ends, "--", color=INK, linewidth=1, label="Equal errors")
    axes.set(xlabel="A trial’s mean-patch error", ylabel="Its residual error")
    legend(axes)
    yield axes


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    many = len(x) > _MOST_VECTOR_POINTS
    axes.scatter(
        x, y, 14, SKY if many else BLUE, alpha=0.85 if len(x) < 40 else 0.5, linewidths=0, rasterized=many
    )


def _threads(axes: Axes, table: pd.DataFrame) -> None:
    """A faint line for each column. They are one line with gaps, so that hundreds draw as fast as one."""
    if (lines := table.shape[1]) > 1:
        x = np.tile(np.append(table.index, np.nan), lines)
        y = np.vstack([table.to_numpy(float), np.full(lines, np.nan)]).ravel(order="F")
        axes.plot(x, y, color=GREY, linewidth=0.6, alpha=0.7 if lines < 40 else 0.35)
