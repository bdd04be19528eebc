"""A study before its networks are trained, and what was found once they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
        return [task for each in self.sequences.values() for task in training_tasks(each, self.options)]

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


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    trials: pd.DataFrame
    participants: pd.DataFrame
    table1: pd.DataFrame
    """Early against late habituation."""
    table2: pd.DataFrame
    """Error against looking time."""
    groups: pd.DataFrame
    controls: pd.DataFrame
    curves: pd.DataFrame
    """participant, condition, epoch, error: the mean over trials and runs."""
    verdict: list[str]
    """Whether the gaze holds structure beyond how alike its patches are, in words."""
    cautions: list[str]
    """What limits the tables: too few trials, overlapping ones, and the like."""
    predictions: dict[str, NDArray[np.float32]]
    """By participant: the first run's last predictions in the longest trial, [fixations - 1, pixels]."""
    study: Study
