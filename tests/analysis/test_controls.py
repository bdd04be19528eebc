import cv2
import numpy as np
import pandas as pd
import pytest

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.pipeline.prepare import prepare
from tests.analysis.studies import HEIGHT, WIDTH, analyze, scene, wandering

LEARNS = {"epochs": 30, "hidden": 8, "patch_px": 3, "weight_range": 0.5, "learning_rate": 8, "controls": True}


def networks(gaze, stimulus, **settings):
    study = prepare(gaze, {"scene.png": stimulus}, None, AnalysisOptions.of(controls=True, **settings))
    return {(p.condition, p.run): p.network(study.sequences[p.sequences]) for p in study.tasks}


def test_each_control_is_yoked_to_the_observed_trials():
    by_condition = networks(wandering(1, trials=3).drop(index=[1, 2, 9]), scene(), runs=2)
    assert len(by_condition) == 5 * 2
    for (condition, run), network in by_condition.items():
        assert [len(trial.patches) for trial in network.trials] == [6, 7, 8]
        assert (network.run, network.options.recurrent) == (run, condition != "no_context")


def test_shuffling_keeps_the_targets_and_their_places_and_differs_by_run():
    by_condition = networks(wandering(1, trials=1, fixations=12), scene(), runs=2)
    keys = [("observed", 0), ("shuffled", 0), ("shuffled", 1)]
    observed, first, second = (np.hstack(next(iter(by_condition[key].trials))).tolist() for key in keys)
    assert observed != first != second
    assert observed[0] == first[0]
    assert sorted(observed) == sorted(first) == sorted(second)


def test_the_saliency_observer_goes_to_the_spot_and_the_random_one_everywhere():
    spot = cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (90, 20), 3, 255, cv2.FILLED)
    by_condition = networks(wandering(1, trials=1, fixations=400), spot, runs=1)
    salient, random = (next(iter(by_condition[name, 0].trials)).positions for name in ("saliency", "random"))
    assert np.median(np.linalg.norm(salient * (WIDTH, HEIGHT) - (90, 20), axis=1)) < 8
    assert random.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.05)
    assert random.std(axis=0) == pytest.approx([12**-0.5] * 2, abs=0.03)


def on_stripes(ordered):
    """Narrow stripes, so that position hardly foretells a patch. In order, dark and light alternate."""
    gaze, random = wandering(6, trials=4, fixations=12), np.random.default_rng(1)
    light = gaze.index % 2 if ordered else random.integers(2, size=len(gaze))
    gaze["x"] = 10 * random.integers(12, size=len(gaze)) + 5 * light + 2
    stripes = np.tile(np.repeat(np.array([30, 220], np.uint8), 5), (HEIGHT, 12))
    return analyze(gaze, {"scene.png": stripes}, **LEARNS)


def test_the_verdict_finds_planted_order():
    result = on_stripes(ordered=True)
    assert "holds structure beyond how alike its patches are" in result.verdict[0]
    assert "predict better than" in result.verdict[1]


def test_the_verdict_finds_none_in_the_same_patches_without_order():
    assert "shows no evidence of structure" in on_stripes(ordered=False).verdict[0]


def test_controls_leave_the_observed_results_alone():
    plain, controlled = (analyze(wandering(), controls=controls) for controls in (False, True))
    assert "was not tested" in plain.verdict[0]
    pd.testing.assert_frame_equal(controlled.trials[plain.trials.columns], plain.trials, check_exact=True)


def test_one_participant_is_tested_over_trials_and_says_so():
    result = analyze(wandering(1), controls=True)
    assert set(result.controls.unit) == {"trials"}
    assert set(result.controls.n) == {6}
    assert "over trials" in result.verdict[-1]
