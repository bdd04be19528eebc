"""Every path does the reference's arithmetic.

With short trials, ±1 weights and the cross-entropy rule, training magnifies rounding until even two float64
runs part (docs/srn.md). These cases stay clear of that, so any difference is a fault.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo_analysis.models.srn import cpu, train
from tests.harness.srn_reference import autograd, simulated

RULES = ["cross-entropy", "squared-error"]
DEVICES = ["cpu"] if "NUMBA_CPU_NAME" in os.environ else ["cpu", "torch-cpu"]
"""The last test runs this file again for other processors, which only the compiled kernel can tell apart."""


def assert_trains_like(reference, network, device, within):
    [(_, trained)] = train([network], device)
    np.testing.assert_allclose(trained.errors, reference.errors, rtol=0, atol=within)
    np.testing.assert_allclose(trained.last_errors, reference.last_errors, rtol=0, atol=5 * within)
    assert trained.predictions.shape == reference.predictions.shape
    assert np.abs(trained.predictions - reference.predictions).sum() <= 10 * within * trained.predictions.size


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("epochs", [4, pytest.param(30, marks=pytest.mark.ci)])
def test_the_error_curve_at_full_size_is_the_references(rule, epochs):
    network = simulated([70, 1, 60, 70], epochs=epochs, delta_rule=rule, show_trial=2)
    reference = autograd(network)
    assert np.nanmean(reference.errors[0] - reference.errors[-1]) > 0.002, "there is learning to compare"
    for device in DEVICES:
        assert_trains_like(reference, network, device, within=1e-4)


@settings(max_examples=25)
@given(
    lengths=st.lists(st.integers(0, 30), min_size=1, max_size=5),
    side=st.integers(1, 7),
    hidden=st.integers(1, 40),
    rule=st.sampled_from(RULES),
    recurrent=st.booleans(),
)
def test_any_size_trains_like_the_reference(lengths, side, hidden, rule, recurrent):
    network = simulated(
        lengths,
        side,
        show_trial=0,
        hidden=hidden,
        epochs=3,
        learning_rate=1,
        delta_rule=rule,
        recurrent=recurrent,
    )
    reference = autograd(network)
    for device in DEVICES:
        assert_trains_like(reference, network, device, within=2e-6)


@pytest.mark.parametrize("most_overlaps", [0, 10_000])
def test_both_forms_of_the_input_weights_carry_updates_between_blocks(most_overlaps, monkeypatch):
    monkeypatch.setattr(cpu, "MOST_OVERLAPS", most_overlaps)
    network = simulated([50, 70, 30], side=9, hidden=20, epochs=3, learning_rate=2, show_trial=1)
    assert_trains_like(autograd(network), network, "cpu", within=2e-6)


def test_a_batch_of_ragged_and_unlike_networks_trains_each_as_if_alone():
    small = {"side": 5, "hidden": 9, "epochs": 3, "learning_rate": 1}
    networks = [
        simulated([20, 25], show_trial=1, **small),
        simulated([3, 0, 30, 1], seed=1, show_trial=2, **small),
        simulated([4], run=1, **small),
        simulated([1], **small),
        simulated([20, 25], recurrent=False, **small),
        simulated([20, 25], **small | {"side": 4}),
    ]
    results = dict(train(networks, "torch-cpu"))
    for index, network in enumerate(networks):
        for ours, reference in zip(results[index], autograd(network), strict=True):
            np.testing.assert_allclose(ours, reference, rtol=0, atol=1e-5)


def test_saturated_units_give_the_references_errors():
    network = simulated([5], side=6, hidden=10, epochs=1, weight_range=100, learning_rate=0.001)
    assert_trains_like(autograd(network), network, "cpu", within=1e-5)


@pytest.mark.ci
@pytest.mark.parametrize("processor", ["generic", "haswell"])
def test_narrower_processors_do_the_same_arithmetic(processor, tmp_path):
    target = {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "+avx2,+fma" if processor == "haswell" else "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    result = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
