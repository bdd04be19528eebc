"""Trains one network on one core: lays out its weights for the kernel, and feeds it blocks of patterns.

The input weights stay out of the kernel. A block's inputs are known in advance, so one matrix product gives
their drive on the hidden units, and another applies the block's updates. In between, the kernel corrects each
drive, exactly, for the updates made earlier in the block: that needs only the inputs' dot products.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from oculo_analysis.srn.kernel import learn
from oculo_analysis.srn.network import Errors, Floats, Indices, Network, Patterns
from oculo_analysis.srn.simd import LANES, ROWS, TILE

BLOCK = 64
MOST_OVERLAPS = 4096
"""The most fixations whose dot products are all kept: 64 MB of them."""
CACHE_LINE = 64


def train_each(networks: Sequence[Network], advance: Callable[[int], None]) -> list[Errors]:
    """Trains the networks in turn, calling `advance(updates)` every few milliseconds."""
    return [_train(network, advance) for network in networks]


def _train(network: Network, advance: Callable[[int], None]) -> Errors:
    options, patterns, weights = network.options, Patterns(network), network.starting_weights()
    width, height = _round_up(options.hidden, LANES), _round_up(network.pixels, ROWS)
    fixations, inputs = patterns.inputs.shape
    layer_type = _FewInputs if fixations <= min(2 * inputs, MOST_OVERLAPS) else _ManyInputs
    layer = layer_type(patterns.inputs, _padded(weights.input.T, inputs, width))
    context = _tiled(weights.context, width, width)
    fixed = (
        context if options.recurrent else context[:0],
        _tiled(weights.output, height, width),
        _padded(weights.output_bias, height),
        _padded(np.ones(network.pixels), height),
        _padded(np.ones(options.hidden), width),
        _padded(np.zeros((0,0)), 5, width),
        _padded(np.zeros(0), height),
        patterns.inputs, patterns.rates, patterns.starts_trial, options.delta_rule == "squared-error",
    )
    curve = []
    for rows in patterns.epochs():
        errors = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), BLOCK):
            block = rows[start : start + BLOCK]
            drives, overlaps = layer.drive(block)
            learn(*fixed, block, drives, overlaps, errors[start:])
            layer.update(block, drives)
            advance(len(block))
        curve.append(patterns.by_trial(rows, np.sqrt(errors / network.pixels)))
    return np.array(curve)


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


def _padded(values: Floats, *shape: int) -> Floats:
    """A copy, filled out to `shape` with zeros, that starts on a cache line: no vector then straddles two."""
    size = 4 * math.prod(shape)
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    padded = memory[start : start + size].view(np.float32).reshape(shape)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _tiled(matrix: Floats, height: int, width: int) -> Floats:
    bands, tiles = height // ROWS, width // LANES
    by_tile = _padded(matrix, height, width).reshape(bands, ROWS, tiles, LANES).swapaxes(1, 2)
    return _padded(by_tile.reshape(bands, tiles, TILE), bands, tiles, TILE)
