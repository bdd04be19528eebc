"""Areas of interest, and the design table's covariates."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import oculo_analysis
from oculo.errors import OculoError
from oculo_analysis.stimuli import rods
from tests.analysis.studies import analyze, one_trial, scene, wandering

HEADER = "stimulus,area,shape,time_ms,left,top,width,height\n"


@pytest.fixture
def measure(tmp_path):
    def measured(points, areas, **columns):
        (tmp_path / "areas.csv").write_text(areas)
        stimuli = {"scene.png": scene(), "other.png": scene()}
        return oculo_analysis.measure(
            one_trial(points, **columns), stimuli, aois=tmp_path / "areas.csv"
        ).iloc[0]

    return measured


def test_dwell_first_look_and_transitions(measure):
    areas = HEADER + "scene.png,eyes,,,10,10,20,10\n,face,ellipse,,0,0,60,60\n,mouth,,,100,80,5,5\n"
    eyes, face, corner = (15, 15), (30, 40), (1, 1)
    trial = measure([corner, eyes, face, eyes, eyes, face], areas, duration_ms=[100, 200, 300, 400, 500, 600])
    assert trial.filter(like="dwell_s:").to_dict() == pytest.approx(
        {"dwell_s:eyes": 1.1, "dwell_s:face": 0.9, "dwell_s:mouth": 0, "dwell_s:background": 0.1}
    )
    assert trial.filter(like="first_look_s:").tolist() == pytest.approx([0.1, 0.3, np.nan, 0], nan_ok=True)
    assert trial.transitions == 4
    assert trial.transition_entropy_bits == pytest.approx(3 / 5 * stats.entropy([2, 1], base=2))


def test_a_moving_area_is_where_its_key_frames_put_it_and_only_between_them(measure):
    areas = HEADER + ",ball,,1000,100,0,10,10\n,ball,,0,0,0,10,10\n"
    points, onsets_ms = [(5, 5), (55, 5), (5, 5), (105, 5), (105, 5)], [0, 500, 700, 1000, 1200]
    trial = measure(points, areas, onset_ms=onsets_ms, duration_ms=[10, 20, 40, 80, 160])
    assert trial["dwell_s:ball"] == pytest.approx(0.11)


def test_an_area_that_was_not_shown_has_no_dwell():
    gaze = pd.concat([one_trial([(5, 5), (50, 50)]), one_trial([(5, 5)], "other.png", trial=2)])
    areas = pd.DataFrame(
        {"stimulus": ["scene.png"], "area": "a", "left": 0, "top": 0, "width": 9, "height": 9}
    )
    trials = oculo_analysis.measure(gaze, {"scene.png": scene(), "other.png": scene()}, aois=areas)
    assert trials["dwell_s:a"].tolist() == pytest.approx([0.1, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("areas", "message"),
    [
        (HEADER + "scnee.png,a,,,0,0,9,9\n", "no such stimulus"),
        (HEADER + "other.png,a,,,0,0,9,9\n", "none on any stimulus"),
        (HEADER + ",a,star,,0,0,9,9\n", "line 2, column shape"),
        (HEADER + ",a,,,0,0,0,9\n", "column width: a size must be above 0"),
        (HEADER + ",a,,,,0,9,9\n", "column left: the value is missing"),
        (HEADER + ",a,,5,0,0,9,9\n", "add a row for the time"),
        (HEADER + ",a,,5,0,0,9,9\n,a,,5,1,0,9,9\n", "two rows for this time"),
        ("area,time_s,left,top,width,height\na,1,0,0,9,9\n", "Give times as time_ms"),
        ("area,left,top,right,bottom\na,0,0,9,9\n", "no column"),
        (HEADER, "0 rows"),
    ],
)
def test_a_wrong_table_of_areas_is_explained(measure, areas, message):
    with pytest.raises(OculoError, match=message):
        measure([(5, 5), (6, 6)], areas)


@pytest.mark.parametrize("name", rods.DISPLAYS)
def test_the_built_in_areas_are_where_the_display_draws_them(name):
    display, random = rods.RodDisplay(name), np.random.default_rng(0)
    for index, frame in zip([0, 30, 70], display.frames([0, 30, 70]), strict=True):
        x, y = random.integers([0, 0], display.size, (5000, 2)).T
        areas = dict(display.areas(np.c_[x, y], np.full(5000, display.frame_onsets_ms[index])))
        green, blue = ((frame[y, x] == colour).all(axis=1) for colour in [(60, 205, 70), (205, 95, 45)])
        assert areas["rod"][green].all()
        assert green.sum() < areas["rod"].sum() < 4 * green.sum()
        assert np.array_equal(areas.get("box", np.zeros(5000, bool)), blue)


def test_the_error_is_lowest_in_the_area_that_is_plain():
    picture = scene()
    picture[:, :60] = 128
    areas = pd.DataFrame({"area": ["plain"], "left": 0, "top": 0, "width": 55, "height": 90})
    result = analyze(
        wandering(3, fixations=20), {"scene.png": picture}, aois=areas, runs=1, epochs=40, learning_rate=2
    )
    errors = result.areas.groupby("area")[["residual_error", "mean_patch_error", "held_out_error"]].mean()
    assert (errors.loc["plain"] < errors.loc["background"] / 2).all()
    assert (result.areas.fixations.sum(), result.transitions["count"].sum()) == (360, 342)
    assert "Looking and error, by area" in result.files()["report.html"].decode()


def test_numeric_columns_of_the_design_table_are_covariates(tmp_path):
    gaze = wandering(6)
    gaze["duration_ms"] *= gaze.participant.str[1].astype(int)
    design = tmp_path / "design.csv"
    design.write_text(
        "participant;age;sex;salience\n" + "".join(f"p{n};{n},5;f;{n % 2}\n" for n in range(1, 7))
    )
    result = oculo_analysis.analyze(gaze, {"scene.png": scene()}, design, runs=0, progress=False)
    assert result.participants.age.tolist() == [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
    assert set(result.covariates.covariate) == {"age", "salience (design)"}
    test = result.covariates.set_index(["covariate", "measure"]).loc["age", "looking_time_s"]
    assert test.r == pytest.approx(
        stats.pearsonr(result.participants.age, result.participants.looking_time_s)[0]
    )
    assert "age goes with looking time" in result.files()["report.html"].decode()
    assert any("not read: sex" in note for note in result.study.notes)

    design.write_text("participant,age\np1,4\np2,5\np3,6 months\n")
    with pytest.raises(OculoError, match="line 4, column age"):
        oculo_analysis.measure(gaze, {"scene.png": scene()}, design)
