"""The unit of training: one network, for one participant, in one condition and one run."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from oculo.options.analysis import AnalysisOptions
from oculo.options.network import NetworkOptions
from oculo_analysis.features.patches import Observer, Sequences
from oculo_analysis.models.base import Errors, Split, splits
from oculo_analysis.models.srn import Network, PatchSequence

Condition = Literal["observed", "shuffled", "random", "saliency", "revisiting", "no_context"]

CONDITIONS: dict[Condition, str] = {
    "observed": "Observed gaze",
    "shuffled": "Shuffled order",
    "no_context": "No context",
    "saliency": "Saliency observer",
    "random": "Random observer",
    "revisiting": "Revisiting observer",
}

_VERSION = version("oculo")


class TrainingTask(BaseModel):
    """Small enough to be a queue's message. With the sequences that it names, it is all a worker needs."""

    model_config = ConfigDict(frozen=True)

    participant: str
    condition: Condition
    run: int
    seed: int
    options: NetworkOptions
    sequences: str
    """The key of the `Sequences` to train on."""
    fold: int | None = None
    """The fold of trials that it is scored on, and does not learn from. None for the paper's own networks."""

    @property
    def key(self) -> str:
        """A hash of everything that the outcome depends on, so an outcome kept under it is never stale."""
        return hashlib.sha256((_VERSION + self.model_dump_json()).encode()).hexdigest()[:32]

    @property
    def is_shown(self) -> bool:
        """Whether the report shows this network's predictions."""
        return self.condition == "observed" and self.run == 0 and self.fold is None

    def network(self, sequences: Sequences) -> Network:
        rows = sequences.rows
        if self.condition == "shuffled" and sequences.observer == "observed":
            rows = sequences.shuffled_rows(
                np.random.default_rng([self.seed, self.run, int(self.sequences, 16)])
            )
        shown = sequences.longest_trial if self.is_shown else None
        held_out = [] if self.fold is None else np.flatnonzero(splits(sequences)[self.fold].held_out).tolist()
        return Network(
            _Trials(sequences, rows), self.options, self.seed, self.run, shown, frozenset(held_out)
        )


def training_tasks(own: Mapping[Observer, Sequences], options: AnalysisOptions) -> list[TrainingTask]:
    """One participant's networks: the paper's in each condition and run, and the first run's in each fold."""
    observed, without_context = own["observed"], options.network.model_copy(update={"recurrent": False})

    def task(condition: Condition, run: int, sequences: Sequences, fold: int | None = None) -> TrainingTask:
        network = without_context if condition == "no_context" else options.network
        about = {"participant": observed.participant, "seed": options.seed, "sequences": sequences.key}
        return TrainingTask.model_validate(
            about | {"condition": condition, "run": run, "options": network, "fold": fold}
        )

    gaze: dict[str, Sequences] = {"shuffled": observed, "no_context": observed}
    gaze |= own.items()
    conditions = [each for each in CONDITIONS if each in gaze and (options.controls or each == "observed")]
    tasks = [task(condition, run, gaze[condition]) for condition in conditions for run in range(options.runs)]
    return tasks + [task("observed", 0, observed, split.fold) for split in splits(observed) if options.runs]


@dataclass(frozen=True)
class TrainedFolds:
    """The network as a `Model`. Its folds are fitted as tasks, wherever there are workers."""

    errors: Mapping[int, Errors]
    """Each fold's network's last errors."""

    def score(self, split: Split) -> Errors:
        return self.errors[split.fold][split.targets[1]]


@dataclass(frozen=True)
class _Trials:
    """Makes a trial's floats when asked, so that only the networks in training take up memory."""

    sequences: Sequences
    rows: list[NDArray[np.int64]]

    def __iter__(self) -> Iterator[PatchSequence]:
        patches, positions = self.sequences.patches, self.sequences.positions
        return (
            PatchSequence(np.divide(patches[at], 255, dtype=np.float32), positions[at]) for at in self.rows
        )
