"""A model of patches: it is fitted on some of a participant's trials, and scored on the others."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from oculo_analysis.features.patches import Sequences

Errors = NDArray[np.float64]

FOLDS = 3


class Split(NamedTuple):
    """One fold of a participant's trials, held out from the rest."""

    sequences: Sequences
    fold: int
    held_out: NDArray[np.bool_]
    """By trial."""

    @property
    def targets(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The rows to be fitted on, and those to be predicted. A trial's first fixation is in neither."""
        targets = self.sequences.targets
        held_out = self.held_out[self.sequences.trials[targets]]
        return targets[~held_out], targets[held_out]


class Model(Protocol):
    def score(self, split: Split) -> Errors:
        """The RMSE of its prediction for each held-out target. It may learn nothing from those trials."""


def splits(sequences: Sequences) -> list[Split]:
    """Trials take turns, so that each fold has early and late ones. One trial alone can't be split."""
    usable = sequences.lengths > 1
    folds = min(FOLDS, int(usable.sum()))
    turn = (np.cumsum(usable) - 1) % folds
    return [Split(sequences, fold, usable & (turn == fold)) for fold in range(folds) if folds > 1]


def held_out_errors(model: Model, sequences: Sequences) -> Errors:
    """By fixation, each from the fold that holds its trial out. NaN where there is no prediction."""
    errors = np.full(len(sequences.patches), np.nan)
    for split in splits(sequences):
        errors[split.targets[1]] = model.score(split)
    return errors


def rmse(differences: NDArray[np.floating]) -> Errors:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", differences, differences) / differences.shape[1]), float)
