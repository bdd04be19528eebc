"""The measures, against cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.options.analysis import AnalysisOptions
from oculo_analysis import OculoError, measure
from oculo_analysis.features.measures import habituated_at, revisit_rate
from oculo_analysis.features.patches import Sequences, cut_patches
from oculo_analysis.pipeline.prepare import prepare
from tests.analysis.studies import HEIGHT, WIDTH, analyze, one_trial, scene

SCENE = {"scene.png": scene()}


def test_a_rectangle_of_fixations():
    corners = [(10, 10), (70, 10), (70, 80), (10, 80)]
    gaze = one_trial(corners, duration_ms=[100, 200, 300, 600])
    trial = measure(gaze, SCENE).iloc[0]
    assert trial.looking_time_s == pytest.approx(1.2)
    assert trial.fixations == 4
    assert trial.fixation_duration_s == pytest.approx(0.3)
    assert trial.revisit_rate == 0.25
    assert trial.dispersion_px == pytest.approx((30**2 + 35**2) ** 0.5)
    assert trial.gaze_shift_px == pytest.approx((60 + 70 + 60) / 3)


@pytest.mark.parametrize(("apart", "rate"), [(0, 1), (40, 1), (40.4, 1), (40.5, 0.5), (41, 0.5)])
def test_windows_of_41_share_a_pixel_up_to_40_apart(apart, rate):
    assert revisit_rate(np.array([[10, 10], [10 + apart, 10]]), 41) == rate


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 19)), min_size=1, max_size=25))
def test_revisit_rate_is_the_papers_histogram(points):
    histogram = np.zeros((20, 30))
    for x, y in points:
        histogram[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4] += 1
    assert revisit_rate(np.array(points, float), 7) == histogram.max() / len(points)


@pytest.mark.parametrize(
    ("looking_s", "trial"),
    [
        ([20, 20, 20, 10, 10, 9], 6),
        ([20, 20, 20, 10, 10, 10], None),
        ([0.1, 0.2, 0.3, 0.1, 0.1, 0.1], None),
        ([60, 1, 1, 1, 1, 1], 5),
        ([60, 1, 1, 1], None),
        ([0, 0, 0, 0, 0], None),
    ],
)
def test_habituation_needs_under_half_and_five_trials(looking_s, trial):
    assert habituated_at(looking_s) == trial


def test_patches_round_halves_up_and_repeat_the_border():
    grey = np.arange(20, dtype=np.uint8).reshape(4, 5)
    middle, corner = cut_patches(grey, np.array([[2.5, 0.5], [-0.5, 3.4]]), 3).tolist()
    assert middle == [2, 3, 4, 7, 8, 9, 12, 13, 14]
    assert corner == [10, 10, 11, 15, 15, 16, 15, 15, 16]


def test_a_network_gets_opencv_grey_over_255_and_positions_over_the_size():
    red = np.full((50, 200, 3), (255, 0, 0), np.uint8)
    study = prepare(one_trial([(0, 25), (50, 25)]), {"scene.png": red}, None, AnalysisOptions(runs=1))
    (part,) = study.tasks
    (trial,) = part.network(study.sequences[part.sequences]).trials
    assert trial.patches == pytest.approx(np.full((2, 1681), 76 / 255))
    assert trial.positions.tolist() == [[0, 0.5], [0.25, 0.5]]


def test_the_mean_patch_is_of_targets_alone():
    patches = np.array([[255, 255], [0, 0], [102, 0], [9, 9], [200, 200], [51, 153]], np.uint8)
    sequences = Sequences("p", "observed", patches, np.zeros((6, 2), np.float32), np.array([3, 1, 0, 2]))
    assert sequences.mean_patch == pytest.approx([0.2, 0.2])
    by_trial = sequences.by_trial(sequences.mean_patch_errors)
    assert by_trial == pytest.approx([0.2, np.nan, np.nan, 0.08**0.5], nan_ok=True)


def test_fixations_off_the_stimulus_leave_every_measure_and_are_counted():
    on = [(-0.5, 5), (30, 40), (WIDTH - 0.6, HEIGHT - 0.6)]
    clean = analyze(one_trial(on))
    result = analyze(one_trial([(-0.6, 5), *on[:2], (WIDTH - 0.5, 5), (5, HEIGHT), on[2]]))
    pd.testing.assert_frame_equal(result.trials.assign(fixations_dropped=0), clean.trials)
    assert result.trials.fixations_dropped.tolist() == [3]
    assert result.study.dropped.values.tolist() == [["p", "off the stimulus", 3]]
    assert any("miss the stimulus" in caution for caution in result.cautions)


def test_short_and_test_trials_have_no_error_rather_than_zero():
    pair = [(5, 5), (50, 50)]
    trials = [one_trial(pair), one_trial([(5, 5)], trial=2), one_trial([(999, 5)], trial=3)]
    trials.append(one_trial(pair, trial=4, phase="test"))
    table = analyze(pd.concat(trials)).trials
    assert table.residual_error.notna().tolist() == [True, False, False, False]
    assert table.mean_patch_error.notna().tolist() == [True, False, False, False]
    assert table.looking_time_s.tolist() == [0.2, 0.1, 0, 0.2]
    assert table.gaze_shift_px.notna().tolist() == [True, False, False, True]


def test_a_stimulus_shown_larger_is_measured_as_displayed():
    design = pd.DataFrame({"width": [2 * WIDTH], "height": [2 * HEIGHT]})
    study = prepare(one_trial([(10, 10), (230, 170)]), SCENE, design, AnalysisOptions(patch_px=3))
    (sequences,) = study.sequences.values()
    assert sequences.patches[:, 4].tolist() == [scene()[5, 5], scene()[85, 115]]
    assert sequences.positions[1] == pytest.approx([230 / 240, 170 / 180])


@pytest.mark.parametrize(
    ("points", "message"),
    [([(500, 5), (600, 5)], "off the stimulus: at 500, 5.*120 × 90"), ([(5, 5)], "no sequence to learn")],
)
def test_a_study_with_nothing_to_learn_says_why(points, message):
    with pytest.raises(OculoError, match=message):
        analyze(one_trial(points))
