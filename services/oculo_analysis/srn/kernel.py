"""The compiled inner loop: one pass over the live weights for each update.

The weights outgrow a core's own caches, so an update costs the time that it takes to read them. Each *band*
of `ROWS` units is therefore read once, and used for the forward pass, the backward pass and its own update
while it is in the first-level cache. Matrices are [bands, tiles, TILE], which makes that one linear read.

A *step* is a unit's delta times the learning rate: its weights change by minus the step times their inputs.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from oculo_analysis.srn.network import FIRST_CONTEXT, Floats, Indices
from oculo_analysis.srn.simd import (
    LANES,
    ROWS,
    TILE,
    add_rows,
    along_rows,
    down_columns,
    load,
    logistic,
    row_sums,
    store,
    zeros,
)

_inlined = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy", _nrt=False)


@_inlined
def _context_pass(weights, last_steps, last_context, context, drive):
    bands, tiles, _ = weights.shape
    for band in range(bands):
        steps = along_rows(load(last_steps, band * ROWS, ROWS))
        sums = zeros(TILE)
        for tile in range(tiles):
            at = (band * tiles + tile) * TILE
            updated = load(weights, at, TILE) - steps * down_columns(load(last_context, tile * LANES, LANES))
            store(weights, at, updated)
            sums += updated * down_columns(load(context, tile * LANES, LANES))
        store(drive, band * ROWS, load(drive, band * ROWS, ROWS) + row_sums(sums))


@_inlined
def _output_pass(weights, bias, is_pixel, hidden, target, rate, with_slope, backwards, blame):
    bands, tiles, _ = weights.shape
    squares = zeros(ROWS)
    steps = zeros(TILE)
    band, stride = (bands - 1, -1) if backwards else (0, 1)
    behind = band
    for done in range(bands + 1):
        sums = zeros(TILE)
        for tile in range(tiles):
            inputs = down_columns(load(hidden, tile * LANES, LANES))
            sums += load(weights, (band * tiles + tile) * TILE, TILE) * inputs
            at = (behind * tiles + tile) * TILE
            old = load(weights, at, TILE)
            store(blame, tile * LANES, add_rows(load(blame, tile * LANES, LANES), old * steps))
            store(weights, at, old - steps * inputs)
        if done == bands:
            break
        unit = band * ROWS
        output = logistic(row_sums(sums) + load(bias, unit, ROWS))
        delta = (output - load(target, unit, ROWS)) * load(is_pixel, unit, ROWS)
        squares += delta * delta
        if with_slope:
            delta *= output * (1 - output)
        store(bias, unit, load(bias, unit, ROWS) - rate * delta)
        steps = along_rows(rate * delta)
        behind = band
        if done < bands - 1:
            band += stride
    return squares


@numba.njit(nogil=True, cache=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
def learn(context_weights, output_weights, output_bias, is_pixel, is_unit, state, target, inputs, rates, starts_trial, with_slope, rows, drives, overlaps, errors):
    width = len(is_unit)
    pixels = inputs.shape[1] - 3
    hidden, context, last_context, last_steps, blame = state[0], state[1], state[2], state[3], state[4]
    for t in range(len(rows)):
        row, drive = rows[t], drives[t]
        for unit in range(0, width, LANES):
            total = load(drive, unit, LANES)
            for earlier in range(t):
                total -= overlaps[t, earlier] * load(drives, earlier * width + unit, LANES)
            store(drive, unit, total)
            store(last_context, unit, load(context, unit, LANES))
            store(context, unit, FIRST_CONTEXT * load(is_unit, unit, LANES) if starts_trial[row] else load(hidden, unit, LANES))
        _context_pass(context_weights, last_steps, last_context, context, drive)
        for unit in range(0, width, LANES):
            store(hidden, unit, logistic(load(drive, unit, LANES)) * load(is_unit, unit, LANES))
            store(blame, unit, zeros(LANES))
        for pixel in range(pixels):
            target[pixel] = inputs[row + 1, pixel]
        squares = _output_pass(output_weights, output_bias, is_pixel, hidden, target, rates[row], with_slope, t % 2 == 1, blame)
        store(target, 0, squares)
        s = 0.0
        for i in range(ROWS):
            s += target[i]
        errors[t] = s
        for unit in range(0, width, LANES):
            active = load(hidden, unit, LANES)
            steps = load(blame, unit, LANES) * active * (1 - active)
            store(last_steps, unit, steps)
            store(drive, unit, steps)
