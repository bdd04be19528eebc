"""report.html: one file, with no script and no link to anything outside itself."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from oculo_analysis import wording
from oculo_analysis.report import figures, gallery, sheets
from oculo_analysis.result import Result


def render_report(result: Result, versions: dict[str, str]) -> str:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count_of": wording.count, "number": wording.number}
    return environment.get_template("report.html").render(
        result=result,
        study=result.study,
        options=result.study.options,
        versions=versions,
        highlights=sheets.highlights(result),
        sheets=sheets.all_sheets(result),
        figures=figures.draw_all(result),
        gallery=gallery.gather(result),
    )
