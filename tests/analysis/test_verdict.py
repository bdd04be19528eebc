"""The verdict and the held-out measures, on gaze whose answer is known."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import oculo_analysis
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.models import scanpath
from oculo_analysis.models.base import held_out_errors, splits
from oculo_analysis.models.baselines import MeanPatch, Regression
from oculo_analysis.models.srn import train
from oculo_analysis.pipeline.prepare import prepare
from oculo_analysis.stats.tests import above
from tests.analysis.studies import SMALL, analyze, scene, wandering
from tests.harness import simulated_studies as simulated

KINDS = simulated.KINDS | simulated.FURTHER_KINDS


def verdict(gaze, stimuli=simulated.PICTURE):
    return oculo_analysis.analyze(gaze, stimuli, runs=0, progress=False)


def study(kind, **sizes):
    return simulated.simulated_study(KINDS[kind], 0, **sizes)


@pytest.mark.parametrize("name", simulated.KINDS)
def test_it_finds_what_is_there_and_nothing_else(name):
    findings = verdict(study(name)).findings
    for level, there in [("step", KINDS[name].step), ("route", KINDS[name].route)]:
        assert there is None or findings[level] == ("found" if there else "not found")


def test_spots_that_go_with_a_picture_are_no_route():
    gaze = study("Two sets of spots, by trial")
    gaze["stimulus"] = (gaze.trial % 2).astype(str)
    result = verdict(gaze, dict.fromkeys("01", simulated.PICTURE["picture"]))
    assert result.findings == {"step": "not found", "route": "not found"}
    assert result.participants.place_bits.mean() > 3


def test_a_tour_is_skilful_only_in_order_and_shows_in_each_person():
    precise = KINDS["A noisy tour"]._replace(gaze=partial(simulated.tour, noise_px=5))
    result = verdict(simulated.simulated_study(precise, 0))
    assert (result.participants.route_bits_p < 0.05).all()
    assert result.held_out.set_index("measure").finding["skill_over_shuffled"] == "found"
    summary = json.loads(result.files()["summary.json"])["results"]
    assert (summary["findings"]["route"], summary["residual_error"]) == ("found", None)


def test_one_person_is_judged_over_trials_with_a_caution():
    result = verdict(study("The rod's ends in turn", people=1))
    assert (result.findings["route"], result.held_out.unit[0]) == ("found", "trials")
    assert "describe this gaze alone" in result.cautions[0]


@pytest.mark.parametrize("sizes", [{"trials": 2}, {"trials": 3, "fixations": 8}])
def test_too_little_data_is_never_called_not_found(sizes):
    result = verdict(study("A noisy tour", **sizes))
    assert set(result.findings.values()) == {"too little data"}
    assert result.trials.route_bits.isna().all()


def test_test_trials_are_scored_and_teach_nothing():
    gaze = study("A noisy tour", people=1).assign(
        phase=lambda gaze: np.where(gaze.trial > 4, "test", "habituation")
    )
    changed = gaze.assign(x=gaze.x.where(gaze.trial < 6, 639 - gaze.x))
    first, second = (verdict(each).trials for each in (gaze, changed))
    assert first.route_bits[5] > 1 > second.route_bits[5]
    assert first.place_bits[:5].tolist() == pytest.approx(second.place_bits[:5].tolist())


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.floats(0.5, 2))
def test_uniform_gaze_gains_nothing(seed, aspect):
    """A density that summed to more than 1, or that had seen its own trial, would gain."""
    random, trials = np.random.default_rng(seed), np.repeat(np.arange(6), 40)
    gaze = scanpath.Scanpaths(random.random((240, 2), np.float32), aspect, trials, 0 * trials, trials >= 0)
    assert np.nanmean(scanpath.gains_in_bits(gaze, random), axis=0) == pytest.approx([-0.03] * 3, abs=0.1)


def test_a_choice_between_two_spots_is_worth_one_bit():
    random, trials = np.random.default_rng(0), np.repeat(np.arange(30), 40)  # Past the cap on kernels.
    spots = np.array([(0.2, 0.2), (0.8, 0.7)])[np.arange(1200) % 2]
    points = (spots + random.normal(0, 0.02, spots.shape)).astype(np.float32)
    gains = scanpath.gains_in_bits(scanpath.Scanpaths(points, 1, trials, 0 * trials, trials >= 0), random)
    place, step, route = np.nanmean(gains, axis=0)
    assert place == pytest.approx(-np.log2(2 * 2 * np.pi * np.e * 0.02**2), abs=0.2)
    assert step + route == pytest.approx(1, abs=0.1)


@pytest.fixture
def sequences():
    prepared = prepare(wandering(1), {"scene.png": scene()}, None, AnalysisOptions.of(**SMALL))
    return next(iter(prepared.sequences.values())), prepared.tasks


@pytest.mark.parametrize("model", ["mean patch", "regression", "cpu", "torch-cpu"])
def test_no_model_learns_from_a_held_out_trial(sequences, model):
    """Trials 1 and 4 are held out together. Changing one must leave the other's errors as they were."""
    observed, tasks = sequences
    changed = replace(observed, patches=np.where((observed.trials == 0)[:, None], 255, observed.patches))

    def errors(gaze):
        split = splits(gaze)[0]
        if model in ("mean patch", "regression"):
            return (MeanPatch if model == "mean patch" else Regression)().score(split)
        [(_, trained)] = train([next(task for task in tasks if task.fold == 0).network(gaze)], model)
        return trained.last_errors[split.targets[1]]

    before, after = errors(observed), errors(changed)
    assert before[7:] == pytest.approx(after[7:], abs=1e-6)
    assert np.abs(before[:7] - after[:7]).mean() > 0.05


def test_the_baseline_is_the_mean_of_the_training_folds_alone(sequences):
    observed, _ = sequences
    patches = observed.patches.reshape(6, 8, -1)[:, 1:] / 255
    expected = np.sqrt(((patches[0] - patches[[1, 2, 4, 5]].mean(axis=(0, 1))) ** 2).mean(axis=1))
    assert held_out_errors(MeanPatch(), observed)[1:8] == pytest.approx(expected, abs=1e-6)


def test_the_networks_are_scored_on_held_out_trials_and_do_not_change_the_verdict():
    trained, quick = (analyze(wandering(), runs=runs) for runs in (1, 0))
    assert trained.trials.srn_held_out_skill.between(-2, 0).all()
    pd.testing.assert_frame_equal(trained.held_out[:2], quick.held_out[:2], check_dtype=False)


def test_the_one_sided_test_is_scipys_and_has_the_power_that_it_states():
    random = np.random.default_rng(0)
    test = above(0.1, values := random.normal(0.5, 1, 12))
    expected = stats.ttest_1samp(values, 0.1, alternative="greater")
    assert (test.t, test.p) == pytest.approx((expected.statistic, expected.pvalue))
    assert (test.ci_low, test.ci_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    studies = random.normal(test.smallest_effect, values.std(ddof=1), (4000, 12))
    found = stats.ttest_1samp(studies, 0.1, axis=1, alternative="greater").pvalue < 0.025
    assert found.mean() == pytest.approx(0.8, abs=0.03)


def test_osie_has_steps_no_route_and_skill_for_everyone(test_data):
    result = verdict(test_data / "gaze/osie/fixations.csv", test_data / "gaze/osie/stimuli")
    assert result.findings == {"step": "found", "route": "not found"}
    assert result.participants.held_out_skill.min() > 0
    assert result.participants.held_out_skill.mean() >= 0.06
    assert result.held_out.reliability[0] >= 0.8
    assert not result.study.habituates


@pytest.mark.parametrize(("case", "route"), [("control_cycle", "found"), ("control_stare", "not found")])
def test_a_repeated_scanpath_is_found_and_staring_at_a_video_is_not(test_data, request, case, route):
    gaze = request.config.rootpath / "tests/cases" / f"{case}.csv"
    findings = verdict(gaze, test_data / "gaze/osie/stimuli").findings
    assert findings["route"] == route
    assert case == "control_cycle" or findings["step"] == "not found"
