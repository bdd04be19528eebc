"""The files that users get."""

import csv
import hashlib
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from oculo.options.analysis import AnalysisOptions
from oculo.storage.results import RESULT_FILES
from oculo_analysis.pipeline.robot import prepare_robot
from oculo_analysis.pipeline.run import finish
from tests.analysis.studies import analyze, one_trial, robot_record, scene, wandering

NAMES = ["=1+1", "<b>x</b>", "../x", "007", "$x^$", "赤ちゃん"]
STIMULUS = '=<i>$\\frac$"{{ 7 * 7 }}'


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A study in which every name is out to be taken for something else."""
    gaze = wandering(NAMES, trials=7)
    gaze["phase"] = np.where(gaze.trial == 7, "test", "habituation")
    gaze["group"] = np.where(gaze.participant.isin(NAMES[:3]), "<u>a</u>", "@b")
    folder = tmp_path_factory.mktemp("names") / "out"
    analyze(gaze.assign(stimulus=STIMULUS), {STIMULUS: scene()}, out=folder, controls=True)
    return folder


def words(html):
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL).split())


def test_only_the_promised_files_are_written(out):
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert {path.name for path in out.iterdir()} == {*RESULT_FILES, ".networks"}
    assert (
        (out / "trials.csv")
        .read_text("utf-8")
        .startswith(
            "participant,trial,phase,stimulus,looking_time_s,fixations,fixation_duration_s,salience,revisit_rate,"
            "dispersion_px,gaze_shift_px,residual_error,mean_patch_error,"
        )
    )


@pytest.mark.parametrize("name", ["trials.csv", "participants.csv"])
def test_names_stay_text_in_a_spreadsheet(out, name):
    rows = list(csv.reader(io.StringIO((out / name).read_text("utf-8"))))
    assert {row[0] for row in rows[1:]} == {"'=1+1", *NAMES[1:]}
    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row)


def test_names_stay_text_in_a_report_that_needs_nothing_else(out):
    html = (out / "report.html").read_text("utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert not re.search(r"<b>x|<u>|<i>\$|<script|@import|url\(", html)
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="([^"]*)', html))


def test_the_report_has_every_part_and_states_its_settings(out):
    text = words((out / "report.html").read_text("utf-8"))
    for part in ["Table 1.", "Table 2.", "taken as independent", "Comparison of groups", "Saliency observer"]:
        assert part in text
    for setting in [
        "7 × 7 pixel",
        "6 hidden",
        "for 4 epochs",
        "1 run (seed 0)",
        "without the logistic’s slope",
    ]:
        assert setting in text


def test_the_summary_is_strict_json_with_results_settings_and_versions(out):
    summary = json.loads((out / "summary.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert summary["format"] == 1
    assert AnalysisOptions(**summary["settings"]).network.hidden == 6
    assert {"oculo", "numpy", "python"} <= summary["versions"].keys()
    fixations = summary["results"]["table1"][1]
    assert (fixations["p"], fixations["note"]) == (None, "every difference is the same")


def test_inputs_are_hashed_and_named_without_their_folders(tmp_path, stimuli):
    wandering(1).to_csv(tmp_path / "gaze.csv", index=False)
    inputs = analyze(tmp_path / "gaze.csv", stimuli).study.inputs
    files = [tmp_path / "gaze.csv", stimuli / "scene.png"]
    assert dict(zip(inputs.name, inputs.sha256, strict=True)) == {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files
    }


SPARSE = {
    "two fixations": lambda: analyze(one_trial([(5, 5), (50, 50)]), epochs=1, controls=True),
    "two groups of one": lambda: analyze(wandering(2).assign(group=lambda gaze: gaze.participant)),
    "one with no network": lambda: analyze(
        pd.concat([wandering(2), wandering(["idle"], fixations=1), one_trial([(5, 5)], phase="test")])
    ),
    "no networks": lambda: analyze(wandering(2, trials=2), runs=0),
    "a robot": lambda: finish(prepare_robot(robot_record(81), AnalysisOptions.of(epochs=2, hidden=4)), None),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("study", SPARSE)
def test_too_little_data_gives_statements_and_never_nan(study):
    files = {name: content.decode() for name, content in SPARSE[study]().files().items()}
    text = words(files.pop("report.html"))
    assert re.search("too few|at least three", text)
    for content in [text, *files.values()]:
        assert not re.search(r"\b(nan|NaN|inf|None)\b|<NA>", content)


def test_the_heading_names_the_study_and_the_date(tmp_path, stimuli):
    wandering(1).to_csv(tmp_path / "faces.csv", index=False)
    for title, named in [(None, "faces.csv"), ("<Faces>", "&lt;Faces&gt;")]:
        html = analyze(tmp_path / "faces.csv", stimuli, runs=0, title=title).files()["report.html"].decode()
        assert f"<h1>Gaze learnability: {named}</h1>" in html
        assert re.search(r"Oculo report, 20\d\d-\d\d-\d\d", html)


def summary_of(result):
    return (
        words(result.files()["report.html"].decode()).partition("In short")[2].partition("How predictable")[0]
    )


def test_the_summary_claims_only_what_survives_the_correction():
    result = analyze(wandering(6), runs=0)
    assert ((result.table1.p < 0.05) & (result.table1.p_holm > 0.05)).any() or (result.table2.p < 0.05).any()
    assert "no measure reliably changed" in summary_of(result)
    assert "No measure of predictability is reliably correlated" in summary_of(result)


def test_a_caution_follows_the_claim_that_it_limits():
    gaze = wandering(6, trials=5)
    summary = summary_of(analyze(gaze.assign(duration_ms=gaze.duration_ms * 0.5**gaze.trial), runs=0))
    assert re.search(r"looking time and fixation duration fell\..*last three trials overlap", summary)


def test_free_viewing_gets_no_claims_about_early_and_late():
    gaze = wandering(6).assign(stimulus=lambda gaze: gaze.trial.astype(str))
    gaze["duration_ms"] *= 0.5**gaze.trial
    result = analyze(gaze, {str(trial): scene() for trial in range(1, 7)}, runs=0)
    text = words(result.files()["report.html"].decode())
    assert not re.search("Habituated|Table 1|Table 2|From the first three|habituation", text)
    assert "free-viewing study" in text
    assert result.participants.habituated_at_trial.isna().all()
