import subprocess
import sys

import pytest

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo.storage.inputs import gaze_files
from oculo_analysis.readers import read_study
from tests.readers import exports
from tests.readers.files import PLAIN, fixations, rows, write


def one_fixation(x):
    return f"stimulus,x,y,duration_ms\ns.png,{x},5,200\n"


def oculo(*arguments, cwd):
    command = [sys.executable, "-c", "from oculo_cli.main import main; main()", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def test_the_order_of_files_changes_nothing(tmp_path):
    texts = {"b.csv": PLAIN, "a.tsv": exports.pro_lab(), "p10.asc": exports.ASC, "p2.asc": exports.ASC}
    paths = [write(tmp_path, text, name) for name, text in texts.items()]
    first, second = read_study(paths), read_study([*reversed(paths), tmp_path])
    assert list(first.fixations.participant.unique()) == ["007", "Ann", "p2", "p10", "Zoë"]
    assert list(first.files.kind) == ["Tobii Pro Lab", "plain table", "EyeLink ASC", "EyeLink ASC"]
    assert first.notes == second.notes
    for name in ("fixations", "trials", "dropped", "files"):
        assert getattr(first, name).equals(getattr(second, name))


def test_folders_and_wildcards_expand_without_a_shell(tmp_path):
    for name in [
        "a.csv",
        "[x] b/c.ASC",
        "._a.csv",
        "~$d.xlsx",
        "README.txt",
        "design.csv",
        "rod.png",
        "p.edf",
    ]:
        write(tmp_path, "", name)
    assert {file.name for file in gaze_files([tmp_path])} == {"a.csv", "c.ASC"}
    assert [file.name for file in gaze_files([tmp_path / "a*.csv", tmp_path / "[x] b"])] == ["c.ASC", "a.csv"]
    with pytest.raises(OculoError, match="no file or folder"):
        gaze_files([tmp_path / "*.tsv"])


def test_numbered_files_in_a_folder_are_one_participants_trials(tmp_path):
    for name in ["ann/10", "ann/2", "bo/2"]:
        write(tmp_path, "x,y,duration_ms\n5,5,200\n", f"{name}.csv")
    assert rows(fixations(tmp_path), "participant", "trial", "order") == [
        *[("ann", "2", 1), ("ann", "10", 2), ("bo", "2", 1)]
    ]


@pytest.mark.parametrize(
    ("dates", "expected", "rule"),
    [
        (["27/09/2011", "26/09/2011"], [2, 1], "recording time"),
        (["01/03/2011", "02/02/2011"], [1, 2], "file name"),
    ],
)
def test_recordings_go_by_date_unless_it_is_ambiguous(tmp_path, dates, expected, rule):
    for number, date in enumerate(dates, start=1):
        export = exports.studio(2).replace("\t200\n", f"\t{number}\n").replace("\t300\n", f"\t{number}\n")
        write(
            tmp_path,
            f"Recording date: {date}\nRecording time: 13:13:39:000 (time 0)\n{export}",
            f"r{number}.tsv",
        )
    gaze = read_study(tmp_path)
    assert list(gaze.fixations.y.unique()) == expected
    assert any(note.startswith(f"Trials are ordered by {rule}") for note in gaze.notes)


def test_a_recording_given_twice_is_refused(tmp_path):
    for name in ("a.tsv", "a copy.tsv"):
        write(tmp_path, exports.pro_lab(), name)
    with pytest.raises(OculoError, match="would count twice"):
        read_study(tmp_path)


def test_a_participant_spelled_two_ways_is_refused(tmp_path):
    with pytest.raises(OculoError, match="Spell them alike"):
        read_study(write(tmp_path, PLAIN + "zoë,2,a.png,5,5,200,0\n"))


def test_a_participant_without_gaze_is_named_and_a_study_without_any_is_refused(tmp_path):
    empty = write(tmp_path, one_fixation("."), "empty.csv")
    with pytest.raises(OculoError, match="no fixations"):
        read_study(empty)
    gaze = read_study([empty, write(tmp_path, one_fixation(5), "full.csv")])
    assert list(gaze.trials.participant) == ["full"]
    assert "Participants with no gaze in any trial to analyse are left out (empty)." in gaze.notes


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"screen": "1920"}, "1920x1080"),
        ({"eye": "third"}, "'both' or 'better'"),
        ({"distance_cm": 60}, "--screen-width-cm"),
        ({"columns": ["x"]}, "--column x=GazeX"),
        ({"columns": ["z=Z"]}, "none of Oculo's columns"),
        ({"rate": float("nan")}, "rate"),
        ({"encoding": "zip"}, "utf-16"),
    ],
)
def test_a_wrong_option_is_named(option, message):
    with pytest.raises(OculoError, match=message):
        AnalysisOptions.of(**option)


def test_the_commands_draft_a_design_and_use_it(tmp_path):
    write(tmp_path, PLAIN.replace("007", "=1+1").replace("b.png", "../x"))
    assert oculo("design", "g*.csv", "--out", "design.csv", cwd=tmp_path).returncode == 0
    run = oculo("fixations", ".", "--design", "design.csv", cwd=tmp_path)
    lines = run.stdout.splitlines()
    assert lines[0].startswith("participant,trial,stimulus,onset_ms,duration_ms,x,y,")
    assert lines[2].startswith("'=1+1,1,a.png,220,1250,30.5,-4.5,")
    assert lines[4].startswith("'=1+1,10,../x,")
    assert lines[5].startswith("Zoë,1,")
    assert "Trials are ordered by the design table" in run.stderr


def test_the_commands_overwrite_neither_gaze_nor_a_design(tmp_path):
    gaze, design = write(tmp_path, PLAIN), write(tmp_path, "my edits", "design.csv")
    for command, out in [("fixations", gaze), ("design", design)]:
        run = oculo(command, gaze, "--out", out, cwd=tmp_path)
        assert run.returncode == 1
        assert run.stderr.startswith("oculo: ")
    assert (gaze.read_text("utf-8"), design.read_text()) == (PLAIN, "my edits")


def test_i2mc_is_loaded_only_for_raw_samples(tmp_path):
    script = (
        "import sys, oculo_analysis.readers as r; r.read_study(sys.argv[1]); sys.exit('I2MC' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, write(tmp_path, PLAIN)]).returncode == 0
