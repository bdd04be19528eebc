"""report.html: one file, with no script and no link to anything outside itself."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from oculo_analysis import formatting
from oculo_analysis.findings import Findings
from oculo_analysis.report import figures, gallery, tables


def render_report(result: Findings, versions: dict[str, str]) -> str:
    environment = Environment(
        loader=PackageLoader("oculo_analysis.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count_of": formatting.count, "number": formatting.number}
    return environment.get_template("report.html").render(
        result=result,
        study=result.study,
        options=result.study.options,
        versions=versions,
        highlights=tables.highlights(result),
        sheets=tables.all_sheets(result),
        figures=figures.draw_all(result),
        gallery=gallery.gather(result),
    )
