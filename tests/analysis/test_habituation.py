"""The simulated infants follow the paper's procedure."""

import json

import pandas as pd
import pytest

from oculo_analysis.experiments.habituation import GAZE_FILE, simulate
from tests.analysis.studies import SMALL_FLAGS, oculo


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habituation")
    done = oculo("reproduce", "habituation", "--out", folder, *SMALL_FLAGS, "--runs", 1)
    assert done.returncode == 0, done.stderr
    return folder


def test_twelve_infants_see_the_occluded_rod_to_criterion_and_then_each_test_twice(out):
    participants, trials = (pd.read_csv(out / name) for name in ("participants.csv", "trials.csv"))
    assert len(participants) == 12
    assert participants.habituated_at_trial.tolist() == participants.habituation_trials.tolist()
    assert set(trials.stimulus[trials.phase == "habituation"]) == {"occluded-rod"}
    orders = trials.groupby("participant").tail(4).groupby("participant").stimulus.agg(tuple)
    assert {tuple(sorted(order)) for order in orders} == {("broken-rod",) * 2 + ("complete-rod",) * 2}
    assert orders.nunique() > 1


def test_every_file_says_that_it_is_simulated(out):
    assert json.loads((out / "summary.json").read_text("utf-8"))["subject"] == "simulated"
    assert "The infants are simulated" in (out / "report.html").read_text("utf-8")
    for name in ("trials.csv", "participants.csv", GAZE_FILE):
        assert pd.read_csv(out / name).participant.str.startswith("simulated").all()


def test_a_trial_ends_at_a_minute_or_a_two_second_look_away():
    gaze = simulate(infants=60)
    end_ms = gaze.onset_ms + gaze.duration_ms
    away_ms = gaze.onset_ms - end_ms.groupby([gaze.participant, gaze.trial]).shift()
    assert 59_900 < end_ms.max() <= 60_000
    assert 1000 < away_ms.max() <= 2000
    assert away_ms.min() > 0
