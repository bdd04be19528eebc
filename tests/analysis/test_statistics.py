import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from oculo_analysis.features.measures import MEASURES
from oculo_analysis.stats.tests import correlate, holm, independent, paired
from tests.analysis.studies import analyze, scene, wandering
from tests.harness.simulated_studies import null_p_values


@pytest.fixture(scope="module")
def result():
    """Eight participants in two groups. The second group looks for longer, and everyone's looking falls."""
    gaze = wandering(8, trials=9)
    late = gaze.participant > "p4"
    gaze["group"] = np.where(late, "older", "younger")
    gaze["duration_ms"] *= np.where(late, 2, 1) * 0.8**gaze.trial
    gaze["phase"] = np.where(gaze.trial > 7, "test", "habituation")
    return analyze(gaze)


def means(trials, numbers, measure):
    return trials[trials.order.isin(numbers)].groupby("participant")[measure].mean()


@pytest.mark.parametrize("measure", sorted(MEASURES.keys() - {"fixations"}))
def test_table1_is_scipys_paired_test_of_first_and_last_three(result, measure):
    early, late = means(result.trials, [1, 2, 3], measure), means(result.trials, [5, 6, 7], measure)
    expected, row = stats.ttest_rel(late, early), result.table1.set_index("measure").loc[measure]
    assert [row.n, row.t, row.p] == pytest.approx([8, expected.statistic, expected.pvalue])
    assert [row.ci_low, row.ci_high] == pytest.approx(expected.confidence_interval())
    assert row.effect == pytest.approx((late - early).mean() / (late - early).std())


def test_table2_is_scipys_correlation_over_participants_and_over_trials(result):
    trials, table = result.trials, result.table2.set_index(["unit", "error", "looking_time"])
    late = trials[trials.order.between(5, 7)]
    error = means(trials, [5, 6, 7], "residual_error")
    for unit, looking, x, y in [
        ("participants", "early_looking_time_s", error, means(trials, [1, 2, 3], "looking_time_s")),
        ("participants", "test_looking_time_s:scene.png", error, means(trials, [8, 9], "looking_time_s")),
        ("trials", "late_looking_time_s", late.residual_error, late.looking_time_s),
    ]:
        row, expected = table.loc[unit, "late_residual_error", looking], stats.pearsonr(x, y)
        assert [row.n, row.r, row.p] == pytest.approx([len(x), *expected])
        assert [row.ci_low, row.ci_high] == pytest.approx(expected.confidence_interval())


def test_groups_are_compared_by_welchs_test(result):
    looking = means(result.trials, range(1, 8), "looking_time_s")
    row, expected = result.groups.iloc[0], stats.ttest_ind(looking[:4], looking[4:], equal_var=False)
    assert list(row[["first", "second", "of", "measure"]]) == ["older", "younger", "mean", "looking_time_s"]
    assert [row.t, row.df, row.p] == pytest.approx([expected.statistic, expected.df, expected.pvalue])


def test_planted_effects_are_found(result):
    looking = result.table1.iloc[0]
    assert looking.difference < 0
    assert looking.p_holm < 0.01
    assert set(result.groups.measure[result.groups.p_holm < 0.05]) == {
        "looking_time_s",
        "fixation_duration_s",
    }
    assert result.participants.habituated_at_trial.between(6, 7).sum() >= 6


def test_effect_sizes_worked_by_hand():
    assert paired([0, 0, 0], [1, 2, 3]).effect == pytest.approx(2)
    assert independent([1, 2, 3], [3, 4, 5]).effect == pytest.approx(2 * (1 - 3 / 15))


@given(st.integers(3, 300), st.floats(-3000, 3000))
def test_an_effects_interval_holds_it_and_excludes_zero_when_p_does(n, shift):
    test = paired(np.zeros(n), np.linspace(-1, 1, n) + shift)
    assert test.effect_ci_low < test.effect < test.effect_ci_high
    assert (test.effect_ci_low * test.effect_ci_high > 0) == (test.p < 0.05)


def test_an_effects_limits_put_t_in_each_tail():
    test = paired(np.zeros(12), np.linspace(-1, 2.5, 12))
    limits = np.array([test.effect_ci_low, test.effect_ci_high]) * 12**0.5
    assert stats.nct.cdf(test.t, 11, limits) == pytest.approx([0.975, 0.025])


def test_holm():
    assert holm([0.04, np.nan, 0.01, 0.03, 0.6]) == pytest.approx(
        [0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("test", [paired, independent, correlate])
@pytest.mark.parametrize(
    "samples", [([], []), ([1], [2]), ([1, 2, np.nan], [2, 5, 4]), ([0.3, 0.1 + 0.2, 0.3], [1, 1, 1])]
)
def test_a_test_that_cannot_be_made_says_why(test, samples):
    outcome = test(*samples)
    assert outcome.note
    assert np.isnan(outcome.p)


def test_few_trials_are_named():
    gaze = pd.concat([wandering([f"of {n}"], trials=n, seed=n) for n in (3, 5, 6, 7)])
    result = analyze(gaze)
    left_out, overlapping = result.limits["change"]
    assert left_out.endswith("three habituation trials or fewer: of 3.")
    assert "overlap" in overlapping
    assert overlapping.endswith(": of 5.")
    assert set(result.table1.n) == {3}


def test_a_change_of_stimulus_from_early_to_late_is_pointed_out():
    gaze = wandering(1).assign(stimulus=lambda table: np.where(table.trial > 3, "late", "early"))
    gaze["phase"] = np.where(gaze.trial == 6, "test", "habituation")
    caution = analyze(gaze, {"early": scene(), "late": scene()}).limits["change"][-1]
    assert "different stimuli" in caution


@pytest.mark.ci
def test_null_studies_give_about_five_percent_false_positives():
    rates = (null_p_values(studies=60).set_index("family").p < 0.05).groupby("family").mean()
    assert rates[["table 1", "table 2", "groups"]].between(0.025, 0.08).all(), rates
    assert rates["shuffled order"] < 0.14, rates
