"""The unit of training: one network, for one participant, in one condition and one run."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from oculo.options.analysis import AnalysisOptions
from oculo.options.network import NetworkOptions
from oculo_analysis.features.patches import Observer, Sequences
from oculo_analysis.models.srn import Network, PatchSequence

Condition = Literal["observed", "shuffled", "random", "saliency", "no_context"]


@dataclass(frozen=True)
class Treatment:
    label: str
    observer: Observer


CONDITIONS: dict[Condition, Treatment] = {
    "observed": Treatment("Observed gaze", "observed"),
    "shuffled": Treatment("Shuffled order", "observed"),
    "no_context": Treatment("No context", "observed"),
    "saliency": Treatment("Saliency observer", "saliency"),
    "random": Treatment("Random observer", "random"),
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

    @property
    def key(self) -> str:
        """A hash of everything that the outcome depends on, so an outcome kept under it is never stale."""
        return hashlib.sha256((_VERSION + self.model_dump_json()).encode()).hexdigest()[:32]

    @property
    def is_shown(self) -> bool:
        """Whether the report shows this network's predictions."""
        return self.condition == "observed" and self.run == 0

    def network(self, sequences: Sequences) -> Network:
        rows = sequences.rows
        if self.condition == "shuffled":
            # The first fixation is never a target. Left in place, it leaves the targets, and so the
            # mean-patch error, exactly as observed: only their order differs.
            random = np.random.default_rng([self.seed, self.run, int(self.sequences, 16)])
            rows = [np.concatenate([trial[:1], random.permutation(trial[1:])]) for trial in rows]
        shown = sequences.longest_trial if self.is_shown else None
        return Network(_Trials(sequences, rows), self.options, self.seed, self.run, shown)


def training_tasks(sequences: Sequences, options: AnalysisOptions) -> list[TrainingTask]:
    """Every network that trains on these sequences."""
    without_context = options.network.model_copy(update={"recurrent": False})
    return [
        TrainingTask(
            participant=sequences.participant,
            condition=condition,
            run=run,
            seed=options.seed,
            options=without_context if condition == "no_context" else options.network,
            sequences=sequences.key,
        )
        for condition, treatment in CONDITIONS.items()
        if treatment.observer == sequences.observer and (options.controls or condition == "observed")
        for run in range(options.runs)
    ]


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
