"""Two quick models of the next patch: the mean patch, and a regression on the fixations so far."""

import numpy as np

from oculo_analysis.features.patches import Sequences
from oculo_analysis.models.base import Errors, Split, rmse
from oculo_analysis.models.srn.network import Floats, Indices

NEAR = 0.085
"""How far patches stay alike, as a share of the stimulus's side: 60 px on 800 × 600."""
MOST_EXAMPLES = 300
"""Kernel regression is cubic in its examples, so it takes a sample of a longer record."""
KERNEL_WIDTHS = (0.1, 0.4, 1.6)
"""As shares of the examples' mean squared distance from each other."""
RIDGES = (0.1, 1.0, 10.0)


class MeanPatch:
    def score(self, split: Split) -> Errors:
        return rmse(_centred(split)[split.targets[1]])


class Regression:
    """Adds to the mean patch four shared coefficients, and then kernel ridge regression on the last patch.

    Like the paper's network, it is told where the eye goes next.
    """

    def score(self, split: Split) -> Errors:
        patches, (training, held_out) = _centred(split), split.targets
        left = _after_coefficients(patches, split.sequences, training)
        examples = training[np.linspace(0, len(training) - 1, min(len(training), MOST_EXAMPLES)).astype(int)]
        inputs, outputs = patches[examples - 1], left[examples]
        distances = _squared_distances(inputs, inputs)
        width, inverse = _tuned(distances, outputs, split.sequences.trials[examples])
        likeness = np.exp(-_squared_distances(patches[held_out - 1], inputs) / width)
        return rmse(left[held_out] - (likeness @ inverse).astype(np.float32) @ outputs)


def _centred(split: Split) -> Floats:
    """Every patch, less the mean of the training targets."""
    patches = split.sequences.patches
    mean = patches[split.targets[0]].mean(axis=0).astype(np.float32)
    return np.asarray((patches - mean) / np.float32(255))


def _after_coefficients(patches: Floats, sequences: Sequences, training: Indices) -> Floats:
    """What is left of each patch after a least-squares fit on the one before and the trial's brightness."""
    brightness, last = patches.mean(axis=1, dtype=float), np.roll(patches, 1, axis=0)
    jumps = np.linalg.norm(sequences.positions - np.roll(sequences.positions, 1, axis=0), axis=1)
    near = np.exp(-jumps / NEAR)
    firsts = (np.cumsum(sequences.lengths) - sequences.lengths)[sequences.trials]
    sums = np.cumsum(brightness) - brightness
    so_far = (sums - sums[firsts]) / np.maximum(np.arange(len(patches)) - firsts, 1)
    # A patch is its brightness plus a pattern. The two are orthogonal, so each has a fit of its own.
    last_brightness = np.roll(brightness, 1)
    features = np.c_[last_brightness, near * last_brightness, so_far]
    level = features @ np.linalg.lstsq(features[training], brightness[training], rcond=1e-6)[0]
    last -= last_brightness[:, None].astype(np.float32)
    last *= near[:, None]
    overlap, energy = (np.einsum("ij,ij->i", last, other)[training].sum() for other in (patches, last))
    last *= -overlap / (energy + 1e-6)
    last += patches
    last -= level[:, None].astype(np.float32)
    return last


def _tuned(distances: Errors, outputs: Floats, trials: Indices) -> tuple[float, Errors]:
    """The kernel's width, and its regularised inverse, that best predict whole trials that are left out."""
    products = (outputs @ outputs.T).astype(float)
    same_trial = trials[:, None] == trials
    least, best = np.trace(products), (1.0, np.zeros_like(distances))  # Those of predicting nothing.
    for width in (distances.mean() + 1e-9) * np.array(KERNEL_WIDTHS):
        for ridge in RIDGES:
            inverse = np.linalg.inv(np.exp(-distances / width) + ridge * np.eye(len(trials)))
            # Maps the outputs to their errors when each trial is left out in turn, with no refitting.
            left_out = np.linalg.solve(inverse * same_trial, inverse)
            if (error := np.sum(left_out @ products * left_out)) < 0.999 * least:
                least, best = error, (width, inverse)
    return best


def _squared_distances(one: Floats, other: Floats) -> Errors:
    lengths = [np.einsum("ij,ij->i", each, each) for each in (one, other)]
    return np.asarray(np.maximum(lengths[0][:, None] + lengths[1] - 2 * (one @ other.T), 0), float)
