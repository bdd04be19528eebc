"""The compiled inner loop: one pass over the live weights for each update.

The weights outgrow a core's own caches, so an update costs the time that it takes to read them. Each *band*
of `ROWS` units is therefore read once, and serves the forward pass, the backward pass and its own update
while it is in the first-level cache.

A *step* is a unit's delta times the learning rate: its weights change by minus the step times their inputs.
"""

import math
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from oculo_analysis.models.srn.cache import cached
from oculo_analysis.models.srn.network import FIRST_CONTEXT, Floats, Indices
from oculo_analysis.models.srn.simd import (
    LANES,
    ROWS,
    TILE,
    add_rows,
    along_rows,
    down_columns,
    load,
    logistic,
    prefetch_tile,
    row_sums,
    store,
    total,
    zeros,
)

LOOK_AHEAD = 2048
"""How many weights ahead to prefetch. The processor's own prefetching falters between bands."""

_Function = TypeVar("_Function")


def _compiled(function: _Function) -> _Function:
    # The kernel allocates nothing, so it needs no reference counts (`_nrt`), which are slow to compile.
    options: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(**options)(function))


class Net(NamedTuple):
    """A network in training. Hidden units are padded to a multiple of `LANES`, and pixels of `ROWS`."""

    context_weights: Floats
    """[bands, tiles, TILE], so that a pass is one linear read. No bands where there is no context."""
    output_weights: Floats
    """[bands, tiles, TILE]"""
    output_bias: Floats
    is_pixel: Floats
    is_unit: Floats
    """1, or 0 for padding."""
    hidden: Floats
    context: Floats
    """[2, units]: this pattern's context, and the one before."""
    steps: Floats
    """The hidden units' latest steps, which the context weights take on their next pass."""
    with_slope: bool


@_compiled
def _context_pass(net: Net, drive: Floats) -> None:
    """Applies the previous pattern's update to the context weights, and adds their effect to `drive`."""
    weights, context, last_context = net.context_weights, net.context[0], net.context[1]
    bands, tiles, _ = weights.shape
    for band in range(bands):
        steps = along_rows(load(net.steps, band * ROWS, ROWS))
        sums = zeros(TILE)
        for tile in range(tiles):
            at = (band * tiles + tile) * TILE
            prefetch_tile(weights, at + LOOK_AHEAD)
            updated = load(weights, at, TILE) - steps * down_columns(load(last_context, tile * LANES, LANES))
            store(weights, at, updated)
            sums += updated * down_columns(load(context, tile * LANES, LANES))
        store(drive, band * ROWS, load(drive, band * ROWS, ROWS) + row_sums(sums))


@_compiled
def _output_pass(net: Net, patch: Floats, rate: float, direction: int) -> float:
    """Replaces the target in `patch` by its prediction, and returns the sum of squared errors.

    Updates the output layer, and adds its steps, sent back through the weights as they were, to `net.steps`.
    One band goes forward while the band before it goes backward, so that reading never waits for arithmetic.
    """
    weights = net.output_weights
    bands, tiles, _ = weights.shape
    band, first_tile = (0, 0) if direction > 0 else (bands - 1, tiles - 1)
    behind, steps, squares = band, zeros(TILE), zeros(ROWS)
    for done in range(bands + 1):
        sums = zeros(TILE)
        for count in range(tiles):
            tile = first_tile + direction * count
            hidden = down_columns(load(net.hidden, tile * LANES, LANES))
            at = (band * tiles + tile) * TILE
            prefetch_tile(weights, at + direction * LOOK_AHEAD)
            sums += load(weights, at, TILE) * hidden

            at = (behind * tiles + tile) * TILE
            old = load(weights, at, TILE)
            store(net.steps, tile * LANES, add_rows(load(net.steps, tile * LANES, LANES), old * steps))
            store(weights, at, old - steps * hidden)
        if done == bands:
            break
        pixel = band * ROWS
        bias = load(net.output_bias, pixel, ROWS)
        output = logistic(row_sums(sums) + bias)
        delta = (output - load(patch, pixel, ROWS)) * load(net.is_pixel, pixel, ROWS)
        store(patch, pixel, output)
        squares += delta * delta
        if net.with_slope:
            delta *= output * (1 - output)
        store(net.output_bias, pixel, bias - rate * delta)
        behind, steps = band, along_rows(rate * delta)
        band = min(max(band + direction, 0), bands - 1)
    return float(total(squares))


@cached
@_compiled
def learn(
    net: Net,
    inputs: Floats,
    rates: Floats,
    starts_trial: NDArray[np.bool_],
    rows: Indices,
    drives: Floats,
    overlaps: Floats,
    outputs: Floats,
    errors: Floats,
) -> None:
    """Learns from these `rows` of a table of `Patterns`, one after another.

    `drives` [rows, units] holds the input weights' effect on the hidden units, as it was before this call,
    and is replaced by the hidden units' steps. `overlaps` [rows, rows] holds the inputs' dot products. Each
    pattern's RMSE goes to `errors`, and its prediction to `outputs`, whose rows are reused if too few.
    """
    units, pixels = len(net.hidden), inputs.shape[1] - 3
    for now in range(len(rows)):
        row, drive, patch = rows[now], drives[now], outputs[now % len(outputs)]
        for unit in range(0, units, LANES):
            corrected = load(drive, unit, LANES)
            for earlier in range(now):
                corrected -= overlaps[now, earlier] * load(drives[earlier], unit, LANES)
            store(drive, unit, corrected)
            first = FIRST_CONTEXT * load(net.is_unit, unit, LANES)
            store(net.context[1], unit, load(net.context[0], unit, LANES))
            store(net.context[0], unit, first if starts_trial[row] else load(net.hidden, unit, LANES))
        _context_pass(net, drive)
        for unit in range(0, units, LANES):
            store(net.hidden, unit, logistic(load(drive, unit, LANES)) * load(net.is_unit, unit, LANES))
            store(net.steps, unit, zeros(LANES))

        for pixel in range(pixels):
            patch[pixel] = inputs[row + 1, pixel]
        # Going to and fro starts each pass with the weights that the last one left in the second-level cache.
        errors[now] = math.sqrt(_output_pass(net, patch, rates[row], 1 - now % 2 * 2) / pixels)

        for unit in range(0, units, LANES):
            hidden = load(net.hidden, unit, LANES)
            steps = load(net.steps, unit, LANES) * hidden * (1 - hidden)
            store(net.steps, unit, steps)
            store(drive, unit, steps)
