"""Times one weight update of the recurrent network: torch autograd, a BLAS loop, Oculo, and the floor.

    python -m benchmarks.srn

Times are microseconds on one core, on simulated gaze: the best of several rounds, taken in turns.
"""

import os

# Some hosts pin OpenBLAS to an older processor's kernel. Let it choose its best, for the peer and for Oculo.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import time
import tracemalloc
from dataclasses import replace

import numba
import numpy as np
import torch
from scipy.linalg.blas import sgemv, sger
from scipy.special import expit
from threadpoolctl import threadpool_info, threadpool_limits

from oculo_analysis.models.srn import train
from oculo_analysis.models.srn.cpu import _aligned
from oculo_analysis.models.srn.network import FIRST_CONTEXT, Patterns
from oculo_analysis.models.srn.simd import TILE, load, store, zeros
from tests.harness.srn_reference import autograd, simulated

ROUNDS = 3
PEER_UPDATES = 1500
OCULO_UPDATES = 36_000
"""As many as one participant's network takes with the defaults. Oculo's time includes its set-up."""
CASES = [  # fixations, patch side, hidden units
    (200, 41, 400),
    (2000, 41, 400),
    (20_000, 41, 400),
    (200, 21, 100),
    (200, 31, 250),
    (200, 41, 150),
    (200, 61, 700),
]


def blas_loop(network):
    """The method by hand: five in-place BLAS calls an update, with denormals flushed to zero.

    Returns the errors, and the seconds spent after setting up.
    """
    patterns, weights, pixels = Patterns(network), network.starting_weights(), network.pixels
    into_hidden, into_output = (
        _aligned(network.options.hidden, pixels + 3 + network.options.hidden),
        _aligned(*weights.output.shape),
    )
    into_hidden[:], into_output[:] = np.hstack([weights.input, weights.context]), weights.output
    into_hidden, into_output, bias = into_hidden.T, into_output.T, weights.output_bias
    layer, hidden, curve = _aligned(len(into_hidden)), None, []
    torch.set_flush_denormal(True)  # sets this thread's floating-point mode, for BLAS too
    start = time.perf_counter()
    for rows in patterns.epochs():
        squares = np.empty(len(rows), np.float32)
        for step, row in enumerate(rows):
            layer[: pixels + 3] = patterns.inputs[row]
            layer[pixels + 3 :] = FIRST_CONTEXT if patterns.starts_trial[row] else hidden
            hidden = expit(sgemv(1, into_hidden, layer, trans=1))
            delta = expit(sgemv(1, into_output, hidden, 1, bias, trans=1)) - patterns.inputs[row + 1, :pixels]
            squares[step] = delta @ delta
            delta *= patterns.rates[row]
            hidden_delta = sgemv(1, into_output, delta) * hidden * (1 - hidden)
            sger(-1, hidden, delta, a=into_output, overwrite_a=True)
            sger(-1, layer, hidden_delta, a=into_hidden, overwrite_a=True)
            bias -= delta
        curve.append(patterns.by_trial(rows, np.sqrt(squares / pixels)))
    elapsed_s = time.perf_counter() - start
    torch.set_flush_denormal(False)
    return np.array(curve), elapsed_s


@numba.njit
def read(weights, times):
    for _ in range(times):
        sums = zeros(TILE)
        for at in range(0, len(weights) - TILE + 1, TILE):
            sums += load(weights, at, TILE)
        store(weights, 0, sums)


def seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def oculo(networks, workers=1):
    return list(train(networks, "cpu", workers))


def with_updates(network, updates):
    epochs = max(1, round(updates * network.options.epochs / network.updates))
    return replace(network, options=network.options.model_copy(update={"epochs": epochs}))


def compare(fixations, side, hidden):
    """Microseconds an update for autograd, the BLAS loop, Oculo and the floor; and Oculo's peak megabytes."""
    network = simulated([10] * (fixations // 10), side, hidden=hidden)
    ours, peers = with_updates(network, OCULO_UPDATES), with_updates(network, PEER_UPDATES)
    few = with_updates(replace(network, trials=network.trials[:20]), PEER_UPDATES / 2)
    live_weights = _aligned(hidden * (side**2 + hidden))  # the context and output layers
    live_weights[:] = 0  # gives each page memory of its own
    rounds = [
        (
            seconds(autograd, few, torch.float32) / few.updates,
            blas_loop(peers)[1] / peers.updates,
            seconds(oculo, [ours]) / ours.updates,
            seconds(read, live_weights, 2000) / 2000,
        )
        for _ in range(ROUNDS)
    ]
    tracemalloc.start()
    oculo([peers])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return *np.min(rounds, axis=0) * 1e6, peak_bytes / 1e6


def main():
    torch.set_num_threads(1)
    threadpool_limits(1)
    check = simulated([70, 60], epochs=2)
    np.testing.assert_allclose(blas_loop(check)[0], oculo([check])[0][1].errors, atol=1e-4)
    print("BLAS kernel:", *{pool["architecture"] for pool in threadpool_info() if pool["user_api"] == "blas"})
    print("| Fixations | Patch | Hidden | Autograd | BLAS | Oculo | Floor | × autograd | × BLAS | Peak MB |")
    print("|---" * 10 + "|")
    for case in CASES:
        slow, blas, ours, floor, megabytes = compare(*case)
        times = f"{slow:.0f}", f"{blas:.0f}", f"{ours:.1f}", f"{floor:.1f}"
        cells = *map(str, case), *times, f"{slow / ours:.0f}", f"{blas / ours:.1f}", f"{megabytes:.0f}"
        print("|", " | ".join(cells), "|")

    networks = [simulated([10] * 20, run=run) for run in range(4)]
    one, two = np.min([[seconds(oculo, networks, cores) for cores in (1, 2)] for _ in range(ROUNDS)], axis=0)
    print(f"Four networks: {one:.2f} s on one core, {two:.2f} s on two, {one / two:.2f} times as fast")


if __name__ == "__main__":
    main()
