"""Trains one network on one core: lays out its weights for the kernel, and feeds it blocks of patterns.

The input weights stay out of the kernel. A block's inputs are known in advance, so one matrix product gives
their drive on the hidden units, and another applies the block's updates. In between, the kernel corrects each
drive, exactly, for the updates made earlier in the block: that needs only the inputs' dot products.
"""

import math
from collections.abc import Callable

import numpy as np

from oculo_analysis.models.srn.kernel import Net, learn
from oculo_analysis.models.srn.network import Floats, Indices, Network, Patterns, Trained
from oculo_analysis.models.srn.simd import CACHE_LINE, LANES, ROWS, TILE

BLOCK = 96
MOST_OVERLAPS = 4096
"""The most fixations whose dot products are all kept: 64 MB of them."""


def train_one(network: Network, advance: Callable[[int], None]) -> Trained:
    """Calls `advance(updates)` every few milliseconds."""
    options, patterns, weights = network.options, Patterns(network), network.starting_weights()
    units, pixels = _round_up(options.hidden, LANES), _round_up(network.pixels, ROWS)
    fixations, inputs = patterns.inputs.shape
    layer_type = _FewInputs if fixations <= min(2 * inputs, MOST_OVERLAPS) else _ManyInputs
    input_layer = layer_type(patterns.inputs, _padded(weights.input.T, inputs, units))
    net = Net(
        context_weights=_tiled(weights.context, units, units)[: None if options.recurrent else 0],
        output_weights=_tiled(weights.output, pixels, units),
        output_bias=_padded(weights.output_bias, pixels),
        is_pixel=_padded(np.ones(network.pixels, np.float32), pixels),
        is_unit=_padded(np.ones(options.hidden, np.float32), units),
        hidden=_aligned(units),
        context=_aligned(2, units),
        steps=_aligned(units),
        with_slope=options.delta_rule == "squared-error",
    )
    table = patterns.inputs, patterns.rates, patterns.starts_trial
    outputs = _aligned(BLOCK, pixels)
    curve, predictions = [], [outputs[:0]]
    for epoch, rows in enumerate(patterns.epochs(), start=1):
        errors = np.zeros(len(rows), np.float32)
        last = epoch == options.epochs
        for start in range(0, len(rows), BLOCK):
            block = rows[start : start + BLOCK]
            drives, overlaps = input_layer.drive(block)
            learn(net, *table, block, drives, overlaps, outputs if last else outputs[:1], errors[start:])
            input_layer.update(block, steps=drives)
            if last:
                predictions.append(outputs[: len(block)][patterns.shown(block)])
            advance(len(block))
        curve.append(patterns.by_trial(rows, errors))
    shown = np.concatenate(predictions)[:, : network.pixels]
    return Trained(np.array(curve), shown, patterns.by_fixation(rows, errors))


class _ManyInputs:
    """The input weights, [inputs, hidden], as a plain matrix."""

    def __init__(self, inputs: Floats, weights: Floats) -> None:
        self._inputs, self._weights = inputs, weights

    def drive(self, rows: Indices) -> tuple[Floats, Floats]:
        """These rows' drive on the hidden units, [rows, hidden], and their dot products, [rows, rows]."""
        block = self._inputs[rows]
        return block @ self._weights, block @ block.T

    def update(self, rows: Indices, steps: Floats) -> None:
        self._weights -= self._inputs[rows].T @ steps


class _FewInputs:
    """The same weights, as their starting values less each input times the sum of its steps so far.

    The work then grows with the number of fixations, and not with the number of pixels.
    """

    def __init__(self, inputs: Floats, weights: Floats) -> None:
        self._first_drives = inputs @ weights
        self._overlaps = inputs @ inputs.T
        self._steps = np.zeros_like(self._first_drives)

    def drive(self, rows: Indices) -> tuple[Floats, Floats]:
        overlaps = self._overlaps[rows]
        return self._first_drives[rows] - overlaps @ self._steps, overlaps.take(rows, axis=1)

    def update(self, rows: Indices, steps: Floats) -> None:
        self._steps[rows] += steps


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = 4 * math.prod(shape)
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(np.float32).reshape(shape)


def _padded(values: Floats, *shape: int) -> Floats:
    padded = _aligned(*shape)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _tiled(matrix: Floats, height: int, width: int) -> Floats:
    bands, tiles = height // ROWS, width // LANES
    by_tile = _padded(matrix, height, width).reshape(bands, ROWS, tiles, LANES).swapaxes(1, 2)
    return _padded(by_tile.reshape(bands, tiles, TILE), bands, tiles, TILE)
