"""The paper's Figures 2 and 7 to 13, from our runs."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from oculo_cli import plots
from oculo_cli.experiments.saccades import MOVES, PICTURE, Run, TracedMove
from oculo_learner.maps import grid
from oculo_learner.maps.observations import Stance
from oculo_learner.vision.coordinates import FOVEA_PX, Array

TYPES = {"A": "A: spontaneous", "B": "B: nearest field", "C": "C: direct"}


def draw(runs: Sequence[Run]) -> Iterator[tuple[str, Figure]]:
    """Each figure, with its file's name. Those of a single run show the first seed's."""
    first = runs[0]
    # A stage is told by its kinds of move, as in the paper.
    middle = [trial for trial in first.trials[1:] if {move.type for move in trial} == {"B", "C"}]
    yield "figure-02-grid", _grid()
    yield "figure-07-first-stage", _traces(first.trials[:1], "Figure 7. First stage (simulated)")
    yield "figure-08-second-stage", _traces(middle[:3], "Figure 8. Second stage (simulated)")
    yield "figure-09-third-stage", _traces(first.trials[-6:], "Figure 9. Third stage (simulated)")
    field_map = first.map.drawn(PICTURE, Stance.at((0, 0)))
    title = f"Figure 10. The map at {len(field_map.fields)} fields (simulated)"
    yield "figure-10-map", plots.plot_map(field_map, title)
    counts = {
        name: [np.cumsum([m.type == kind for m in run.moves]) for run in runs] for kind, name in TYPES.items()
    }
    yield (
        "figure-11-movement-types",
        _growth(counts, "Figure 11. The three types of movement", "moves of that type"),
    )
    fields = {"fields": [np.array([move.fields for move in run.moves]) for run in runs]}
    figure = _growth(fields, "Figure 12. New fields", "fields")
    figure.axes[0].plot([0, 80], [0, 80 / 1.27], "k--", label="the paper's first 80 moves")
    figure.axes[0].legend()
    yield "figure-12-fields", figure
    title = "Figure 13. Saccades per fixation (simulated)"
    yield "figure-13-saccades", plots.plot_saccades_per_fixation([*map(len, first.trials[:40])], title)


def _grid() -> Figure:
    figure = Figure((6.5, 6.5), layout="constrained")
    axes = figure.subplots()
    for site, radius_px in zip(grid.SITES, grid.SITE_RADIUS_PX, strict=True):
        axes.add_patch(Circle(site, radius_px, fill=False, linewidth=0.4))
    axes.set(xlim=(-560, 560), ylim=(560, -560), aspect="equal", title="Figure 2. The grid of field sites")
    axes.set(xlabel="pixels from the centre", ylabel="pixels from the centre")
    return figure


def _traces(trials: Sequence[Sequence[TracedMove]], title: str) -> Figure:
    figure = Figure((6.5, 5.5), layout="constrained")
    axes = figure.subplots()
    plots.draw_picture_frame(axes, *PICTURE, FOVEA_PX)
    axes.set_title(f"{title}\nThe object's path through the picture, from each square")
    for trial in trials:
        x, y = np.transpose(
            [PICTURE.pixel(point) for point in (trial[0].before, *(move.after for move in trial))]
        )
        [line] = axes.plot(x, y, ".-", linewidth=0.9)
        axes.plot(x[0], y[0], "s", color=line.get_color())
    return figure


def _growth(series: dict[str, list[Array]], title: str, label: str) -> Figure:
    figure = Figure((7, 4.4), layout="constrained")
    axes = figure.subplots()
    moves = np.arange(1, MOVES + 1)
    for name, curves in series.items():
        low, median, high = np.quantile(curves, (0.1, 0.5, 0.9), axis=0)
        axes.plot(moves, median, label=name)
        axes.fill_between(moves, low, high, alpha=0.2, linewidth=0)
    axes.set(title=f"{title} (simulated)\nMedian, and 10th to 90th centile, of {len(curves)} runs")
    axes.set(xlabel="moves", ylabel=label)
    axes.legend()
    return figure
