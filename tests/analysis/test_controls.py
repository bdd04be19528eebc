import re

import cv2
import numpy as np
import pandas as pd
import pytest

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.pipeline.prepare import prepare
from oculo_analysis.stats.controls import in_words
from tests.analysis.studies import HEIGHT, WIDTH, analyze, one_trial, scene, wandering
from tests.harness import simulated_studies as simulated

LEARNS = {"epochs": 30, "hidden": 8, "patch_px": 3, "weight_range": 0.5, "learning_rate": 8, "controls": True}


def networks(gaze, stimulus, **settings):
    study = prepare(gaze, {"scene.png": stimulus}, None, AnalysisOptions.of(controls=True, **settings))
    return {
        (p.condition, p.run): p.network(study.sequences[p.sequences]) for p in study.tasks if p.fold is None
    }


def test_each_control_is_yoked_to_the_observed_trials():
    by_condition = networks(wandering(1, trials=3).drop(index=[1, 2, 9]), scene(), runs=2)
    assert len(by_condition) == 6 * 2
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


def test_shuffling_raises_the_error_of_planted_order_and_of_nothing_else():
    ordered, unordered = (in_words(each.controls, each.trials) for each in map(on_stripes, (True, False)))
    assert "predict better than" in ordered[0]
    assert re.match(r"With the fixations in shuffled order, the error is [\d.]+% higher", ordered[1])
    assert "not reliably different" in unordered[1]


def test_on_video_the_positions_are_shuffled_and_the_frames_are_not():
    """Staring at one pixel sees the same frames in any order of its positions."""
    gaze = simulated.simulated_study(simulated.KINDS["Staring at a video"], 0, people=1, trials=2)
    still, moving = (
        {
            task.condition: next(iter(task.network(study.sequences[task.sequences]).trials))
            for task in study.tasks
        }
        for each in (gaze.assign(x=300, y=100), gaze)
        for study in [prepare(each, None, None, AnalysisOptions.of(controls=True, runs=1))]
    )
    assert len(np.unique(still["observed"].patches, axis=0)) > 3
    assert np.array_equal(still["shuffled"].patches, still["observed"].patches)
    observed, shuffled = (moving[name].positions.tolist() for name in ("observed", "shuffled"))
    assert observed != shuffled
    assert sorted(observed) == sorted(shuffled)


def test_the_revisiting_observer_returns_just_when_the_participant_does():
    gaze = one_trial([(10, 10), (60, 60), (11, 9), (100, 20), (61, 62), (30, 80)])
    places = next(
        iter(networks(gaze, scene(), runs=1, patch_px=7)["revisiting", 0].trials)
    ).positions.tolist()
    assert [place in places[:number] for number, place in enumerate(places)] == [0, 0, 1, 0, 1, 0]


def test_controls_leave_the_observed_results_alone():
    plain, controlled = (analyze(wandering(), controls=controls) for controls in (False, True))
    pd.testing.assert_frame_equal(controlled.trials[plain.trials.columns], plain.trials, check_exact=True)


def test_one_participant_is_tested_over_trials_and_says_so():
    result = analyze(wandering(1), controls=True)
    assert set(result.controls.unit) == {"trials"}
    assert set(result.controls.n) == {6}
    assert "over trials" in in_words(result.controls, result.trials)[-1]
