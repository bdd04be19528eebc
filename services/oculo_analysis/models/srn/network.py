"""What a network is given: its trials, its starting weights and its schedule. The same on every device."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oculo.options.network import NetworkOptions

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Errors = NDArray[np.float64]

FIRST_CONTEXT = 0.5
"""Each context unit's activation at the start of a trial."""

_WEIGHTS_STREAM, _ORDER_STREAM = 0, 1


class PatchSequence(NamedTuple):
    """One sequence of fixations."""

    patches: Floats
    """[fixations, pixels], grey levels in 0..1."""
    positions: Floats
    """[fixations, 2], x and y in 0..1."""


class Weights(NamedTuple):
    """Each matrix has a row for each unit that it feeds."""

    input: Floats
    """[hidden, pixels + 3]: from the patch, the next x and y, and a constant 1 (the bias)."""
    context: Floats
    """[hidden, hidden]"""
    output: Floats
    """[pixels, hidden]"""
    output_bias: Floats
    """[pixels]"""


class Outline(NamedTuple):
    """Enough of a network to plan its training."""

    options: NetworkOptions
    pixels: int
    updates: int


class Trained(NamedTuple):
    """What training one network gives."""

    errors: Errors
    """[epochs, trials]: each prediction's RMSE before its update, averaged over the trial. NaN for a trial
    with under two fixations."""
    predictions: Floats
    """[patterns, pixels]: the last epoch's predictions in the network's `show_trial`, if it has one."""
    last_errors: Errors | None = None
    """[fixations]: the RMSE of each one's prediction in the last epoch. NaN for a trial's first."""


@dataclass(frozen=True, eq=False)
class Network:
    """One network to train. `seed` and `run` alone decide its starting weights and its orders of trials."""

    trials: Iterable[PatchSequence]
    """It is read several times."""
    options: NetworkOptions = field(default_factory=NetworkOptions)
    seed: int = 0
    run: int = 0
    show_trial: int | None = None
    """The index of a trial whose predictions are wanted."""
    held_out: frozenset[int] = frozenset()
    """Trials that it never learns from. It predicts them once, at a learning rate of 0, at the end."""

    @property
    def pixels(self) -> int:
        return int(next(iter(self.trials)).patches.shape[1])

    @property
    def updates(self) -> int:
        """How many weight updates its training takes."""
        patterns = enumerate(max(len(trial.patches) - 1, 0) for trial in self.trials)
        return sum(
            count * (1 if index in self.held_out else self.options.epochs) for index, count in patterns
        )

    def starting_weights(self) -> Weights:
        random = np.random.default_rng([self.seed, self.run, _WEIGHTS_STREAM])
        hidden, pixels = self.options.hidden, self.pixels
        shapes = (hidden, pixels + 3), (hidden, hidden), (pixels, hidden), (pixels,)
        return Weights(*((random.random(s, np.float32) * 2 - 1) * self.options.weight_range for s in shapes))

    def trial_orders(self) -> Iterator[Indices]:
        """For each epoch, the trials' indices in the order in which they are shown."""
        random = np.random.default_rng([self.seed, self.run, _ORDER_STREAM])
        trials = sum(1 for _ in self.trials)
        return (random.permutation(trials) for _ in range(self.options.epochs))


class Patterns:
    """A network's trials as one table with a row per fixation.

    Row `i` is the input of a pattern whose target is the patch in row `i + 1`. The last row of a trial is
    only a target, and no epoch names it.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        lengths = np.array([len(trial.patches) for trial in network.trials])
        starts = np.cumsum(lengths) - lengths
        pixels = network.pixels

        self.inputs: Floats = np.ones((lengths.sum(), pixels + 3), np.float32)
        for start, (patches, positions) in zip(starts, network.trials, strict=True):
            rows = self.inputs[start : start + len(patches)]
            rows[:, :pixels] = patches
            rows[:-1, pixels:-1] = positions[1:]

        self._trial = np.repeat(np.arange(len(lengths)), lengths)
        self._rows = [np.arange(start, start + n - 1) for start, n in zip(starts, lengths, strict=True)]
        self._counts = np.where(lengths > 1, lengths - 1, np.nan)
        self.rates: Floats = (network.options.learning_rate / lengths[self._trial]).astype(np.float32)
        self.rates[np.isin(self._trial, list(network.held_out))] = 0
        self.starts_trial: NDArray[np.bool_] = np.arange(len(self.inputs)) == starts[self._trial]

    def epochs(self) -> Iterator[Indices]:
        """For each epoch, the rows to learn from, in order."""
        network = self.network
        for epoch, order in enumerate(network.trial_orders(), start=1):
            trials = [trial for trial in order if trial not in network.held_out]
            trials += sorted(network.held_out) if epoch == network.options.epochs else []
            yield np.concatenate([self._rows[trial] for trial in trials])

    def shown(self, rows: Indices) -> NDArray[np.bool_]:
        """Which of these rows are in the trial whose predictions are wanted."""
        return np.asarray(self._trial[rows] == self.network.show_trial)

    def by_trial(self, rows: Indices, errors: Floats) -> Errors:
        """Averages the errors of one epoch's `rows` by trial: NaN for a trial with no pattern."""
        return np.bincount(self._trial[rows], errors, len(self._counts)) / self._counts

    def by_fixation(self, rows: Indices, errors: Floats) -> Errors:
        """Puts the errors of one epoch's `rows` at the fixations that they predicted."""
        placed = np.full(len(self.inputs), np.nan)
        placed[rows + 1] = errors
        return placed
