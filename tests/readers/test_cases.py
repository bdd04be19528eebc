"""Small simulated files in real tools' layouts, each of a kind that is easy to misread, and its relatives."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

import oculo_analysis
from oculo.errors import OculoError
from oculo.storage.inputs import gaze_files
from oculo_analysis.readers import to_csv
from tests.readers import exports
from tests.readers.files import CASES, PLAIN, assert_on_targets, fixations, notes, rows, samples, write

BIDS = "sub-01_task-view_recording-eye1_physio"
THREE = [(200, 200), (500, 220), (320, 400)]
PRO_LAB = [(300, 200), (700, 250)]


def case(name):
    return (CASES / name).read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        (
            "stimulus_before_start.asc",
            "stimulus",
            [(f"{s}.png",) for s in ("cat", "dog", "owl") for _ in "12"],
        ),
        (
            "messages_lost.asc",
            "trial phase x",
            [("1", "habituation", 100), ("gap 1", "skip", 200), ("3", "habituation", 300)],
        ),
        ("prolab_normalised.tsv", "x y", PRO_LAB),
        ("studio3_per_image.csv", "onset_ms time_from", [(n, "stimulus") for n in (0, 300, 600)]),
        ("i2mc_output.csv", "onset_ms", [(0,), (500,), (1000,), (1500,)]),
        ("event_trials.tsv", "trial stimulus", [("1", "cat.png")] * 2 + [("2", "dog.png")] * 3),
        ("zero_fixations.csv", "x onset_ms", [(300, 0), (500, 1200)]),
        ("pupil_core_surface.csv", "x y duration_ms", [(160, 120, 300), (320, 360, 300), (480, 120, 300)]),
        ("neon_fixations.csv", "onset_ms coordinates", [(400 * n, "scene_px") for n in range(4)]),
        ("glasses.tsv", "x y stimulus coordinates", [(*xy, "scenevideo.mp4", "scene_px") for xy in PRO_LAB]),
        ("dataviewer_no_start.csv", "trial onset_ms", [("1", 0), ("1", 210), ("2", 0), ("2", 250)]),
    ],
)
def test_the_right_answer_which_can_be_read_again(tmp_path, name, columns, expected):
    found = fixations(CASES / name)
    assert rows(found, *columns.split()) == expected
    assert to_csv(fixations(write(tmp_path, to_csv(found)))) == to_csv(found)


@pytest.mark.parametrize(
    ("name", "targets", "duration_ms"),
    [
        ("bursts_some.tsv", [*PRO_LAB, (500, 600), (250, 500), (800, 550)], 500),
        ("one_eye_at_a_time.csv", [*THREE, (150, 330)], 600),
        *((name, THREE, 500) for name in ("smi_samples.txt", "neon_gaze.csv", f"{BIDS}.tsv.gz")),
    ],
)
def test_the_right_fixations_in_samples(name, targets, duration_ms):
    found = fixations(CASES / name)
    np.testing.assert_allclose(found[["x", "y"]], targets, atol=1)
    np.testing.assert_allclose(found.duration_ms, duration_ms, atol=30)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("messages_lost.asc", "at 3000 ms"),
        ("bursts_some.tsv", "in bursts"),
        ("zero_fixations.csv", "without a position are left out (2 of k1)"),
        ("glasses.tsv", "head-mounted"),
    ],
)
def test_what_the_user_is_told(name, said):
    assert said in notes(CASES / name)


def test_positions_from_the_centre():
    path = CASES / "centre_origin.csv"
    found, given = oculo_analysis.read_fixations(path, origin="centre"), pd.read_csv(path)
    assert rows(found, "x", "y") == list(zip(320 + given.x, 240 - given.y, strict=True))
    assert oculo_analysis.measure(path, origin="center").fixations[0] == 8
    with pytest.raises(OculoError, match="--origin centre"):
        oculo_analysis.measure(path)
    with pytest.raises(OculoError, match="--screen"):
        oculo_analysis.read_fixations(path, pd.DataFrame({"left": [5], "top": 5}), origin="centre")


@pytest.mark.parametrize(
    ("burst", "apart_ms", "rate"), [(4, 0.05, None), (12, 0.02, None), (6, 0, 120), (5, 1, 120)]
)
def test_samples_that_all_came_in_bursts(burst, apart_ms, rate):
    gaze = samples()
    last_ms = gaze.time_ms.groupby(gaze.index // burst).transform("max")
    gaze["time_ms"] = last_ms - (burst - 1 - gaze.index % burst) * apart_ms
    assert_on_targets(fixations(gaze.rename(columns={"time_ms": "time"}), rate=rate), slack_ms=30)


def test_eyes_in_rows_of_their_own_are_joined_and_either_can_be_asked_for():
    left = samples().assign(eye="L")
    right = samples(seed=1).assign(eye="R", time_ms=left.time_ms + 1)
    gaze = pd.concat([left[left.time_ms < 1700], right[right.time_ms > 700]])
    assert_on_targets(fixations(gaze))
    assert fixations(gaze, eye="better").equals(fixations(gaze, eye="right"))
    assert len(fixations(gaze, eye="right")) == 4


def test_a_variable_sent_in_the_next_trials_millisecond_stays_with_its_own(tmp_path):
    text = exports.ASC.replace("MSG\t2010 !V TRIAL_VAR age young", "MSG\t2990 !V TRIAL_VAR part skip")
    found = fixations(write(tmp_path, text), columns={"phase": "part"})
    assert set(rows(found, "trial", "phase")) == {("9", "skip"), ("10", "habituation")}


def test_an_image_after_the_last_trial_does_not_shift_those_named_ahead(tmp_path):
    text = case("stimulus_before_start.asc") + "MSG 9000 !V IMGLOAD FILL goodbye.png\n"
    assert list(fixations(write(tmp_path, text)).stimulus[::2]) == ["cat.png", "dog.png", "owl.png"]


def test_lost_messages_cost_nothing_where_each_trial_is_a_recording(tmp_path):
    text = exports.ASC.replace("EFIX L   1600", "MSG 1100 ERROR MESSAGES LOST 1\nEFIX L   1600")
    assert fixations(write(tmp_path, text)).equals(fixations(write(tmp_path, exports.ASC)))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            case("i2mc_output.csv").replace("startT", "other"),
            {"columns": ["x=xpos", "y=ypos", "duration=dur"]},
            "overlap",
        ),
        ("x (mm),y (mm),duration_ms\n50,60,200\n", {"columns": ["x=x (mm)", "y=y (mm)"]}, "lengths"),
        ("x_deg,y_deg,duration_ms\n5,6,200\n", {"columns": ["x=x_deg", "y=y_deg"]}, "--units deg"),
        ("x,y,duration_ms\n-.5,.2,200\n.3,-.4,200\n", {}, "--units norm, height or deg"),
        ("x,y,duration_ms\n.5,.2,200\n.3,.4,200\n", {"units": "norm"}, "--units fraction"),
        (case("prolab_normalised.tsv").replace("Media width", "Other"), {}, "size of the media"),
    ],
    ids=["start counts samples", "mm", "degrees", "PsychoPy", "norm for 0 to 1", "MCSnorm alone"],
)
def test_a_column_in_a_doubtful_unit_is_refused(tmp_path, text, options, message):
    with pytest.raises(OculoError, match=message):
        fixations(write(tmp_path, text), **options)


def test_a_marker_needs_its_time_and_a_size_its_thousands(tmp_path):
    with pytest.raises(OculoError, match="line 6, column TimeStamp: the message has no time"):
        fixations(write(tmp_path, case("event_trials.tsv").replace("0.0\tstart", "\tstart")))
    with pytest.raises(OculoError, match="too few pixels"):
        fixations(write(tmp_path, case("glasses.tsv").replace("1920", "1.920")))


def test_naming_pro_labs_normalised_columns_changes_nothing():
    columns = {axis: f"Fixation point {axis} (MCSnorm)" for axis in "xy"}
    assert rows(fixations(CASES / "prolab_normalised.tsv", columns=columns), "x", "y") == PRO_LAB


def test_glasses_gaze_on_a_snapshot():
    export = pd.read_csv(CASES / "glasses.tsv", sep="\t")
    columns = {axis: f"Mapped fixation {axis.upper()} [shelf]" for axis in "xy"}
    export[list(columns.values())] = export[["Fixation point X", "Fixation point Y"]].iloc[2:] / 2
    assert "--column x=NAME" in notes(export)
    found = fixations(export, columns=columns)
    assert rows(found, "stimulus", "x", "coordinates") == [("shelf", x, "stimulus_px") for x in (150, 350)]


def test_a_folder_of_pupil_exports_gives_each_recordings_fixations_on_its_videos_clock(tmp_path):
    found = fixations(exports.pupil_core_study(tmp_path))
    assert list(found.participant.unique()) == ["2024_05_01/000", "ann"]
    assert rows(found[:2], "onset_ms", "y", "coordinates") == [
        (250, 0.25, "scene_fraction"),
        (500, 0.5, "scene_fraction"),
    ]
    assert [file.name for file in gaze_files([tmp_path / "ann/exports/000/surfaces"])] == [
        "fixations_on_surface_a.csv"
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gaze-on-screen", "eye-in-head", "on no stimulus"),
        ('"pixel"', '"cm"', "--units"),
        ('"Columns"', '"Other"', "Columns: Field required"),
        ("{", "[" * 100_000, "no JSON object"),
        ("x_coordinate", "cardiac", "no column 'x_coordinate'"),
    ],
    ids=range(5),
)
def test_a_bids_sidecar_that_rules_out_a_reading_is_named(tmp_path, old, new, message):
    path = shutil.copy(CASES / f"{BIDS}.tsv.gz", tmp_path)
    with pytest.raises(OculoError, match=r"no _physio\.json"):
        fixations(path)
    write(tmp_path, case(f"{BIDS}.json").replace(old, new), f"{BIDS}.json")
    with pytest.raises(OculoError, match=message):
        fixations(path)


def test_any_table_may_be_gzipped_and_a_damaged_one_is_named(tmp_path):
    (path := tmp_path / "gaze.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    assert fixations(tmp_path).equals(fixations(write(tmp_path, PLAIN)))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(OculoError, match="damaged gzip"):
        fixations(path)
