"""Lays out the dashboards. `python -m grafana.build` writes the JSON that Grafana is given."""

import itertools
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import LegendDisplayMode, LegendPlacement, TooltipDisplayMode
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    DataSourceRef,
    VariableOption,
    VariableRefresh,
)

from grafana.panels import ANALYSIS, FOLLOWING, HEALTH, LEARNING, Panel

FOLDER = Path(__file__).parent / "dashboards"
PROMETHEUS = DataSourceRef(type_val="prometheus", uid="prometheus")


def _graph(number: int, panel: Panel) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    graph = timeseries.Panel().id(number).title(panel.title).description(panel.meaning).unit(panel.unit)
    graph.datasource(PROMETHEUS).span(12).height(8).min(0).fill_opacity(10)
    graph.legend(legend.placement(LegendPlacement.BOTTOM))
    graph.tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
    for index, (label, query) in enumerate(panel.queries.items()):
        graph.with_target(
            prometheus.Dataquery().ref_id(chr(ord("A") + index)).expr(query).legend_format(label)
        )
    return graph


def _board(name: str, panels: list[Panel], **rows: list[Panel]) -> str:
    """Each of `rows` comes below the panels, under its title."""
    heads = dashboard.QueryVariable("head").label("Head").query("label_values(oculo_service_up, head)")
    heads.datasource(PROMETHEUS).refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    heads.multi(True).include_all(True).all_value(".*").current(VariableOption(True, "All", "$__all"))
    others = dashboard.DashboardLink("Oculo").type(DashboardLinkType.DASHBOARDS).tags(["oculo"])
    board = dashboard.Dashboard(f"Oculo: {name}").uid(f"oculo-{name}").tags(["oculo"]).with_variable(heads)
    board.link(others.include_vars(True).keep_time(True))
    board.time("now-15m", "now").refresh("5s").tooltip(DashboardCursorSync.CROSSHAIR)
    numbers = itertools.count(1)
    for panel in panels:
        board.with_panel(_graph(next(numbers), panel))
    for title, row in rows.items():
        board.with_row(dashboard.Row(title).id(next(numbers)))
        for panel in row:
            board.with_panel(_graph(next(numbers), panel).span(24 // len(row)))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"


def dashboards() -> dict[Path, str]:
    return {
        FOLDER / "learning.json": _board("learning", LEARNING, Following=FOLLOWING),
        FOLDER / "health.json": _board("health", HEALTH),
        FOLDER / "analysis.json": _board("analysis", ANALYSIS),
    }


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text, encoding="utf-8")
