import os
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from oculo.errors import OculoError
from oculo_analysis.models.srn import batched, train, training
from oculo_analysis.models.srn.network import Outline
from tests.harness.srn_reference import simulated

TRAIN_ONE = """
import sys, numpy as np
from oculo_analysis.models.srn import Network, PatchSequence, train
list(train([Network([PatchSequence(np.zeros((2, 4), "f"), np.zeros((2, 2), "f"))])] * 20, workers=1))
from oculo_analysis.models.srn.kernel import learn
print(sum(learn.stats.cache_hits.values()), "torch" in sys.modules)
"""


def endless():
    return simulated([100] * 20, epochs=10_000)


def training_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("srn")]


def test_results_are_identical_whatever_the_number_of_workers():
    networks = [simulated([8, 12, n], seed=n, epochs=3) for n in range(5, 10)]
    alone, together = (dict(train(networks, "cpu", workers)) for workers in (1, 3))
    assert sorted(alone) == sorted(together) == list(range(5))
    for index, trained in alone.items():
        assert trained.errors.tobytes() == together[index].errors.tobytes()


def test_participants_share_a_runs_starting_weights_and_runs_differ():
    network = simulated([5, 5], weight_range=0.25)
    weights = network.starting_weights()
    other_participant = replace(network, trials=simulated([9]).trials)
    assert all(map(np.array_equal, weights, other_participant.starting_weights()))
    for changed in (replace(network, run=1), replace(network, seed=1)):
        assert not any(map(np.array_equal, weights, changed.starting_weights()))
    assert (weights.input.min(), weights.input.max()) == pytest.approx((-0.25, 0.25), abs=1e-4)


def test_each_epoch_shows_every_trial_once_in_a_new_order():
    orders = [tuple(order) for order in simulated([2] * 12, epochs=20).trial_orders()]
    assert len(set(orders)) == 20
    assert all(sorted(order) == list(range(12)) for order in orders)


def test_progress_counts_up_to_every_update():
    seen = []
    networks = [simulated([4, 1, 6], side=3, epochs=5), simulated([3], side=3, epochs=2)]
    list(train(networks, on_progress=lambda *counts: seen.append(counts)))
    assert seen == sorted(seen)
    assert seen[-1] == (44, 44)


@pytest.mark.parametrize("device", ["cpu", "torch-cpu"])
def test_an_interrupt_stops_training_in_the_middle_of_a_network(device):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(train([endless()] * 3, device, 2, interrupt))
    assert not training_threads()


@pytest.mark.parametrize(("device", "message"), [("gpu", "no device called"), ("cuda:99", "can't train on")])
def test_a_device_that_is_not_there_is_named(device, message):
    with pytest.raises(OculoError, match=message):
        list(train([simulated([3])], device))


def test_auto_takes_a_gpu_only_for_enough_networks(monkeypatch):
    monkeypatch.setattr(training, "_fault", lambda device: "")
    assert training.choose_device("auto", networks=120, cores=8) == "cuda"
    assert training.choose_device("auto", networks=10, cores=8) == "cpu"


def test_auto_passes_over_a_gpu_that_is_listed_and_cannot_multiply(monkeypatch):
    def unsupported(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(training, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", unsupported)
    assert training.choose_device("auto", networks=120, cores=8) == "cpu"
    with pytest.raises(OculoError, match="no kernel image"):
        training.choose_device("cuda", networks=120, cores=8)


def test_batches_are_bounded_in_memory_and_in_idling():
    options = simulated([2]).options
    lengths = [200] * 400 + [90]
    groups = batched.batches({i: Outline(options, 1681, n * options.epochs) for i, n in enumerate(lengths)})
    assert [len(group) for group in groups] == [291, 109, 1], "each takes 7.4 MB of 2 GiB"


def test_the_kernel_compiles_once_where_only_oculos_home_is_writable(tmp_path):
    # Root can write anywhere, so numba's other places are taken away by name.
    environment = os.environ | {
        "OCULO_HOME": str(tmp_path),
        "NUMBA_CACHE_DIR": "",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "CUDA_VISIBLE_DEVICES": "",
    }
    runs = [subprocess.check_output([sys.executable, "-c", TRAIN_ONE], env=environment) for _ in range(2)]
    assert [int(run.split()[0]) for run in runs] == [0, 1]
    assert (runs[0].split()[1] == b"True") == training._has_nvidia_driver(), "torch is only for GPUs"
