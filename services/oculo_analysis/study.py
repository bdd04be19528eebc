"""A study that is checked and measured, and lacks only its networks' errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.patches import Sequences
from oculo_analysis.models.tasks import TrainingTask, training_tasks
from oculo_analysis.serialization import pack, unpack

Subject = Literal["participants", "simulated", "robot"]


@dataclass(frozen=True, eq=False)
class Study:
    """Holds all that the result needs, so the files and stimuli need not be at hand when it is concluded."""

    options: AnalysisOptions
    subject: Subject
    trials: pd.DataFrame
    """participant, trial, phase, stimulus, order, group, the seven gaze measures and fixations_dropped."""
    fixations: pd.DataFrame
    """Those on the stimulus: the reader's columns, then salience, and the displayed width and height."""
    sequences: dict[str, Sequences]
    """By key. A participant with no habituation trial of two fixations has none."""
    thumbnails: dict[str, bytes]
    """A small JPEG by stimulus name."""
    notes: list[str]
    dropped: pd.DataFrame
    """participant, reason, fixations"""
    inputs: pd.DataFrame
    """name, kind, sha256"""

    @cached_property
    def tasks(self) -> list[TrainingTask]:
        """The networks to train."""
        return [
            task for sequences in self.sequences.values() for task in training_tasks(sequences, self.options)
        ]

    def to_bytes(self) -> bytes:
        return pack(
            {name: getattr(self, name) for name in self.__dataclass_fields__}
            | {"options": self.options.model_dump_json()}
            | {"sequences": {key: sequences.to_bytes() for key, sequences in self.sequences.items()}}
        )

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Study":
        fields = unpack(packed)
        fields["options"] = AnalysisOptions.model_validate_json(fields["options"])
        fields["sequences"] = {key: Sequences.from_bytes(each) for key, each in fields["sequences"].items()}
        return cls(**fields)
