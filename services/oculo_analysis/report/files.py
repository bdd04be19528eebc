"""A result as the files that users get."""

import json
import platform
from importlib.metadata import version
from typing import Any

import cv2
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from oculo_analysis import formatting
from oculo_analysis.readers import to_csv
from oculo_analysis.report import figures, gallery, tables
from oculo_analysis.report.summary import claims
from oculo_analysis.stats.controls import in_words
from oculo_analysis.study import Findings

SUMMARY_FORMAT = 1
_TABLES = ("held_out", "table1", "table2", "groups", "covariates", "areas", "transitions", "controls")
_LIBRARIES = ("oculo", "numpy", "scipy", "pandas", "numba", "I2MC", "av")
_SIGNIFICANT = "%.10g"  # More than any tracker or network resolves, and short of rounding's last digits.


def render(result: Findings) -> dict[str, bytes]:
    """By file name. Only the report's date tells when they were made, so a rerun gives the same bytes."""
    texts = {
        "trials.csv": to_csv(result.trials, _SIGNIFICANT),
        "participants.csv": to_csv(result.participants, _SIGNIFICANT),
        "report.html": _report(result),
        "summary.json": json.dumps(summary(result), indent=2, allow_nan=False) + "\n",
    }
    return {name: text.encode() for name, text in texts.items()}


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return libraries | {"opencv": cv2.__version__, "python": platform.python_version()}


def summary(result: Findings) -> dict[str, Any]:
    study = result.study
    curves = result.curves.groupby(["condition", "epoch"], sort=False).error.mean()
    return {
        "format": SUMMARY_FORMAT,
        "subject": study.subject,
        "habituation": study.habituates,
        "results": {
            "participants": len(result.participants),
            "trials": len(result.trials),
            "fixations": len(study.fixations),
            "findings": result.findings,
            "residual_error": result.participants.residual_error.mean() if study.options.runs else None,
            "mean_patch_error": result.participants.mean_patch_error.mean(),
            "verdict": result.verdict,
            "cautions": result.cautions,
            **{name: _records(getattr(result, name)) for name in _TABLES},
            "learning_curves": {
                name: curve.tolist() for name, curve in curves.groupby("condition", sort=False)
            },
        },
        "notes": study.notes,
        "dropped": _records(study.dropped),
        "excluded": _records(study.excluded),
        "settings": study.options.model_dump(mode="json"),
        "versions": versions(),
        "inputs": _records(study.inputs),
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """JSON has no NaN: a value that does not exist is null, and its row's note says why."""
    return [{str(k): None if pd.isna(v) else v for k, v in row.items()} for row in table.to_dict("records")]


def _report(result: Findings) -> str:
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
        versions=versions(),
        claims=list(claims(result)),
        on_networks=in_words(result.controls, result.trials) if result.study.options.runs else [],
        sheets=tables.all_tables(result),
        figures=figures.draw_all(result),
        gallery=gallery.gather(result),
    )
