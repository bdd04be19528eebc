"""The report's charts. Each function gives a figure, or None where the study has nothing to draw."""

import textwrap
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from oculo_analysis.features.measures import MEASURES
from oculo_analysis.formatting import correlation_in_words, stars
from oculo_analysis.models.tasks import CONDITIONS
from oculo_analysis.report.drawing import BLUE, GREY, INK, SERIES, SKY, as_svg, house_style, panels
from oculo_analysis.report.tables import looking_label
from oculo_analysis.stats.tables import WINDOWS
from oculo_analysis.study import Findings

MOST_SCATTER_COLUMNS = 4
_MOST_VECTOR_POINTS = 3000
_COLOURS = dict(zip(CONDITIONS, SERIES, strict=True))


def draw_all(result: Findings) -> dict[str, str]:
    """Each figure that there is, as a data URL, by its function's name."""
    with house_style():
        drawn = {draw.__name__: draw(result) for draw in (by_trial, early_and_late, scatters, learning)}
        return {name: as_svg(figure) for name, figure in drawn.items() if figure}


def by_trial(result: Findings) -> Figure | None:
    trials = result.trials[result.trials.phase == "habituation"]
    trials = trials.assign(rank=trials.groupby("participant").cumcount() + 1)
    if trials["rank"].max() < 2:
        return None
    figure, (looking, error) = panels(1, 2, 2.9)
    for axes, measure in [(looking, "looking_time_s"), (error, "residual_error")]:
        table = trials.pivot(index="rank", columns="participant", values=measure)
        _threads(axes, table)
        axes.plot(table.mean(axis=1), color=BLUE, marker="o", markersize=3.5, label=MEASURES[measure].name)
        axes.set_xlabel("Trial" if result.study.subject == "robot" else "Habituation trial")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    looking.set(ylabel="Looking time (s)", ylim=(0, None))
    error.plot(
        trials.groupby("rank").mean_patch_error.mean(), "--", color=INK, linewidth=1, label="Mean-patch error"
    )
    error.set_ylabel("RMSE")
    _legend_above(error)
    return figure


def early_and_late(result: Findings) -> Figure | None:
    tests = result.table1.dropna(subset="p").to_dict("records")
    if not tests:
        return None
    figure, grid = panels(-(-len(tests) // 5), 5, 2.3)
    for axes, test in zip(grid, tests, strict=False):
        pairs = result.participants[[f"{which}_{test['measure']}" for which in WINDOWS]].dropna()
        _threads(axes, pairs.T.reset_index(drop=True))
        axes.plot(
            [test["mean_early"], test["mean_late"]], color=BLUE, marker="o", markersize=4.5, linewidth=2
        )
        axes.set_xticks([0, 1], ["First 3", "Last 3"])
        axes.set_xlim(-0.25, 1.25)
        axes.set_title(MEASURES[test["measure"]].label + stars(test["p"]), loc="center")
    for unused in grid[len(tests) :]:
        unused.remove()
    return figure


def scatters(result: Findings) -> Figure | None:
    tests = result.table2[result.table2.unit == "participants"].set_index(["error", "looking_time"])
    columns = list(tests.dropna(subset="r").index.unique("looking_time"))[:MOST_SCATTER_COLUMNS]
    if not columns:
        return None
    figure, grid = panels(*((2, len(columns)) if len(columns) > 2 else (1, 2 * len(columns))), 2.55)
    by_cell = tests.to_dict("index")
    for axes, (which, looking) in zip(grid, product(WINDOWS, columns), strict=True):
        error = f"{which}_residual_error"
        x, y = result.participants[[looking, error]].dropna().to_numpy(float).T
        axes.scatter(x, y, 16, BLUE, alpha=0.85, linewidths=0)
        axes.set_xlabel(f"{textwrap.shorten(looking_label(looking), 40, placeholder='…')[:28]} (s)")
        axes.set_ylabel(f"Error, {'first' if which == 'early' else 'last'} 3 trials")
        if not (test := by_cell[error, looking])["note"]:
            ends = np.array([x.min(), x.max()])
            axes.plot(
                ends, y.mean() + test["r"] * y.std() / x.std() * (ends - x.mean()), color=INK, linewidth=1
            )
            axes.set_title(correlation_in_words(test).rsplit(", ", 1)[0])
    return figure


def learning(result: Findings) -> Figure:
    figure, (curves, likeness) = panels(1, 2, 3.4)
    by_condition = dict(iter(result.curves.groupby("condition", sort=False)))
    for order, (condition, treatment) in enumerate(CONDITIONS.items()):
        if condition in by_condition:
            table = by_condition[condition].pivot(index="epoch", columns="participant", values="error")
            if len(by_condition) == 1:
                _threads(curves, table)
            colour, marker = _COLOURS[condition], "." if len(table) < 10 else ""
            curves.plot(
                table.mean(axis=1), color=colour, marker=marker, label=treatment.label, zorder=9 - order
            )
    curves.axhline(
        result.participants.mean_patch_error.mean(),
        color=INK,
        linestyle="--",
        linewidth=1,
        label="Mean-patch error",
    )
    curves.set(xlabel="Epoch", ylabel="RMSE")
    curves.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    curves.legend(loc="upper right")

    x, y = result.trials[["mean_patch_error", "residual_error"]].dropna().to_numpy(float).T
    many = len(x) > _MOST_VECTOR_POINTS
    likeness.scatter(
        x, y, 14, SKY if many else BLUE, alpha=0.85 if len(x) < 40 else 0.5, linewidths=0, rasterized=many
    )
    ends = [min(x.min(), y.min()), max(x.max(), y.max())]
    likeness.plot(ends, ends, "--", color=INK, linewidth=1, label="Equal errors")
    likeness.set(xlabel="Mean-patch error of a trial", ylabel="Residual error of the trial")
    _legend_above(likeness)
    return figure


def _threads(axes: Axes, table: pd.DataFrame) -> None:
    """A faint line for each column. They are one line with gaps, so that hundreds draw as fast as one."""
    if (lines := table.shape[1]) > 1:
        x = np.tile(np.append(table.index, np.nan), lines)
        y = np.vstack([table.to_numpy(float), np.full(lines, np.nan)]).ravel(order="F")
        axes.plot(x, y, color=GREY, linewidth=0.6, alpha=0.7 if lines < 40 else 0.35)


def _legend_above(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.2, borderpad=0)
