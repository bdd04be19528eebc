"""Whole analyses: repeating them, interrupting them, and taking their steps apart."""

import json
import subprocess
import time
from pathlib import Path

import msgpack
import numpy as np
import pandas as pd
import pytest

from oculo.options.analysis import AnalysisOptions
from oculo.storage.results import RESULT_FILES, replace_together
from oculo_analysis import OculoError
from oculo_analysis.features.patches import Sequences
from oculo_analysis.models.srn import Trained, train
from oculo_analysis.models.tasks import TrainingTask
from oculo_analysis.pipeline import run
from oculo_analysis.pipeline.conclude import conclude
from oculo_analysis.pipeline.prepare import prepare
from oculo_analysis.pipeline.robot import prepare_robot
from oculo_analysis.progress import progress_bars
from oculo_analysis.serialization import pack, unpack
from oculo_analysis.study import Study
from tests.analysis.studies import SMALL, SMALL_FLAGS, analyze, command, oculo, robot_record, scene, wandering


def contents(folder):
    return {name: (folder / name).read_bytes() for name in RESULT_FILES}


def test_the_files_are_the_same_whatever_the_workers_the_order_of_files_or_the_interface(tmp_path, stimuli):
    files = [tmp_path / f"{name}.csv" for name in ("a", "b")]
    for seed, file in enumerate(files):
        wandering([file.stem], seed=seed).to_csv(file, index=False)
    flags = [*SMALL_FLAGS, "--controls", "--seed", 7, "--workers", 3]
    done = oculo("analyze", *files, "--stimuli", stimuli, "--out", tmp_path / "one", *flags)
    assert done.returncode == 0, done.stderr
    assert str(tmp_path / "one" / "report.html") in done.stdout

    settings = {"runs": 2, "controls": True, "workers": 1}
    result = analyze(files[::-1], stimuli, seed=7, out=tmp_path / "two", **settings)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert not analyze(files, stimuli, seed=8, **settings).trials.equals(result.trials)


def test_a_participants_errors_do_not_depend_on_the_others():
    gaze = wandering(3)
    together, alone = (analyze(each, controls=True).trials for each in (gaze, gaze[gaze.participant == "p3"]))
    pd.testing.assert_frame_equal(together.tail(6).reset_index(drop=True), alone, check_exact=True)


@pytest.mark.parametrize("final_epochs", [2, 20])
def test_residual_error_averages_the_final_epochs_but_never_the_first_half(final_epochs):
    options = AnalysisOptions.of(runs=2, epochs=5, final_epochs=final_epochs, patch_px=3)
    study = prepare(wandering(1, trials=2), {"scene.png": scene()}, None, options)
    by_epoch = np.array([[9, 9], [9, 9], [9, 9], [1, 5], [3, 7]])
    outcomes = {task: Trained(by_epoch + task.run, np.zeros((7, 9))) for task in study.tasks}
    result = conclude(study, outcomes)
    assert result.trials.residual_error.tolist() == [2.5, 6.5]
    assert result.curves.error.tolist() == [9.5, 9.5, 9.5, 3.5, 5.5]


@pytest.mark.parametrize("subject", ["participants", "robot"])
def test_the_steps_give_the_same_result_through_bytes(subject):
    options = AnalysisOptions.of(**SMALL | {"patch_px": 41}, controls=True)
    if subject == "robot":
        study = prepare_robot(robot_record(50), options)
    else:
        study = prepare(wandering(1, trials=2), {"scene.png": scene()}, None, options)
    outcomes = {}
    for part in (TrainingTask.model_validate_json(part.model_dump_json()) for part in study.tasks):
        ((_, outcome),) = train(
            [part.network(Sequences.from_bytes(study.sequences[part.sequences].to_bytes()))]
        )
        outcomes[part] = Trained(**unpack(pack(outcome._asdict())))
    assert conclude(Study.from_bytes(study.to_bytes()), outcomes).files() == run.finish(study, None).files()


def test_a_log_names_each_unfinished_task_without_a_line_for_every_step(capsys):
    with progress_bars() as progress:
        progress("Reading", 1, 1)
        for done in range(1001):
            progress("Training", done, 1000)
    first, *later = capsys.readouterr().err.splitlines()
    assert first == "Training: 0%"
    assert len(later) < 10


def test_a_newer_format_is_refused():
    with pytest.raises(OculoError, match=r"format 9.*Upgrade"):
        Study.from_bytes(msgpack.packb([9, {}]))


def test_a_killed_analysis_keeps_the_earlier_result_and_resumes(tmp_path, stimuli):
    gaze, out = tmp_path / "gaze.csv", tmp_path / "out"
    wandering(1, fixations=40).to_csv(gaze, index=False)
    replace_together(out, dict.fromkeys(RESULT_FILES, b"earlier"))
    settings = {"runs": 5, "epochs": 150}
    flags = [*SMALL_FLAGS, "--runs", 1000, "--epochs", 150, "--workers", 1]  # Far from done when killed.
    with subprocess.Popen(command("analyze", gaze, "--stimuli", stimuli, "--out", out, *flags)) as process:
        while len(list(out.glob(".networks/*"))) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert set(contents(out).values()) == {b"earlier"}

    cut_short, *whole, _ = sorted(out.glob(".networks/*"), key=lambda path: path.stat().st_mtime_ns)
    cut_short.write_bytes(cut_short.read_bytes()[:100])
    written_at = [path.stat().st_mtime_ns for path in whole]
    resumed = analyze(gaze, stimuli, out=out, **settings)
    assert [path.stat().st_mtime_ns for path in whole] == written_at
    assert resumed.trials.equals(analyze(gaze, stimuli, **settings).trials)
    assert json.loads(contents(out)["summary.json"])["settings"]["runs"] == 5


@pytest.mark.parametrize("change", [{"seed": 1}, {"epochs": 5}, {"stimuli": {"scene.png": 255 - scene()}}])
def test_kept_networks_are_not_used_for_other_input(tmp_path, monkeypatch, change):
    monkeypatch.setattr("oculo_analysis.pipeline.conclude.Result.write", lambda result, out: None)
    analyze(wandering(1), out=tmp_path)
    assert analyze(wandering(1), out=tmp_path, **change).trials.equals(analyze(wandering(1), **change).trials)


def test_a_file_that_cannot_be_replaced_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    replace_together(tmp_path, dict.fromkeys(RESULT_FILES, b"earlier"))
    replace = Path.replace

    def as_if_open_in_excel(source, target):
        if "participants.csv" in (source.name, target.name):
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_if_open_in_excel)
    with pytest.raises(OculoError, match="Close any program"):
        replace_together(tmp_path, dict.fromkeys(RESULT_FILES, b"later"))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == dict.fromkeys(
        RESULT_FILES, b"earlier"
    )


def test_results_in_the_datas_folder_are_not_read_as_data_and_never_replace_it(tmp_path, stimuli):
    wandering(1, trials=1).to_csv(tmp_path / "trials.csv", index=False)
    with pytest.raises(OculoError, match="would overwrite"):
        analyze(tmp_path, stimuli, out=tmp_path)
    first, *later = (analyze(tmp_path, stimuli, out=tmp_path / out) for out in ("one", "one", "two"))
    assert all(each.trials.equals(first.trials) for each in later)
    with pytest.raises(OculoError, match="is an input"):
        analyze(tmp_path / "one" / "trials.csv", stimuli, out=tmp_path / "one")


def test_a_labs_own_file_with_a_results_name_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.delattr(run, "train")
    (tmp_path / "participants.csv").write_text("id,age")
    with pytest.raises(OculoError, match=r"would overwrite .*participants\.csv"):
        analyze(wandering(1), out=tmp_path)
    assert (tmp_path / "participants.csv").read_text() == "id,age"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stimuli": {"other.png": scene()}}, "missing.*scene.png"),
        ({"stimuli": "no-such-folder"}, "no folder"),
        ({"stimuli": {"scene.png": scene() / 255}}, "float64 array"),
        ({"out": __file__}, "Cannot write"),
        ({"patch_px": 40}, "odd number"),
        ({"epochs": 0}, "epochs"),
        ({"epoch": 5}, "epoch"),
        ({"workers": -1}, "workers"),
    ],
)
def test_bad_input_fails_before_any_training(monkeypatch, settings, message):
    monkeypatch.delattr(run, "train")
    with pytest.raises(OculoError, match=message):
        analyze(wandering(1), **settings)


@pytest.mark.ci
def test_the_cpu_path_never_loads_torch(tmp_path, stimuli):
    wandering(1).to_csv(tmp_path / "gaze.csv", index=False)
    python, *arguments = command(
        "analyze", tmp_path / "gaze.csv", "--stimuli", stimuli, "--out", tmp_path / "out"
    )
    traced = [python, "-X", "importtime", *arguments, *SMALL_FLAGS, "--device", "cpu"]
    imports = subprocess.run(traced, capture_output=True, text=True, check=True).stderr.split()
    assert "numba" in imports
    assert "torch" not in imports


def test_the_command_fails_with_one_message(tmp_path, stimuli):
    wandering(1).assign(stimulus="gone.png").to_csv(tmp_path / "gaze.csv", index=False)
    done = oculo("analyze", tmp_path / "gaze.csv", "--stimuli", stimuli, "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "gone.png" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


@pytest.mark.ci
def test_the_first_osie_observer_has_the_known_errors(test_data):
    from oculo_analysis import analyze

    gaze = pd.read_csv(test_data / "gaze/osie/fixations.csv").query("participant == 's01'")
    result = analyze(gaze, test_data / "gaze/osie/stimuli", runs=2, progress=False)
    assert result.participants.residual_error[0] == pytest.approx(0.236, abs=0.003)
    assert result.participants.mean_patch_error[0] == pytest.approx(0.238, abs=0.0005)
    assert result.curves.error[0] > result.curves.error[10:].max() + 0.01
