"""A study before its networks are trained, and what was found once they are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.measures import WINDOW_TRIALS
from oculo_analysis.features.patches import Sequences
from oculo_analysis.models.tasks import TrainingTask, training_tasks
from oculo_analysis.readers.trials import grouped
from oculo_analysis.serialization import pack, unpack

Subject = Literal["participants", "simulated", "robot"]
EXCLUDED_COLUMNS = ["participant", "trial", "phase", "rule", "track_loss", "looking_time_s"]


@dataclass(frozen=True, eq=False)
class Study:
    """Holds all that the result needs, so the files and stimuli need not be at hand when it is concluded."""

    options: AnalysisOptions
    subject: Subject
    title: str
    date: str
    """Of the analysis, as in 2027-01-31."""
    trials: pd.DataFrame
    """participant, trial, phase, stimulus, order, group, fixations_dropped, and the measures."""
    fixations: pd.DataFrame
    """Those on the stimulus: the reader's columns, the displayed width and height, salience and area.

    On a video, moment_ms is how far it had played, and period_ms its length if it loops."""
    areas: dict[str, list[str]]
    """The names of each stimulus's areas of interest, if it has any."""
    covariates: pd.DataFrame
    """participant, and the design table's numeric columns."""
    sequences: dict[str, Sequences]
    """By key. A participant with no habituation trial of two fixations has none."""
    thumbnails: dict[str, bytes]
    """A small JPEG by stimulus name."""
    notes: list[str]
    dropped: pd.DataFrame
    """participant, reason, fixations"""
    inputs: pd.DataFrame
    """name, kind, sha256"""
    excluded: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=EXCLUDED_COLUMNS))
    """The trials that a rule took out of every other table."""

    @cached_property
    def tasks(self) -> list[TrainingTask]:
        """The networks to train."""
        by_participant = grouped(self.sequences.values(), lambda each: each.participant).values()
        own = ({each.observer: each for each in sequences} for sequences in by_participant)
        return [task for sequences in own for task in training_tasks(sequences, self.options)]

    @cached_property
    def habituates(self) -> bool:
        """Whether early and late trials mean anything: there are tests, or most see one stimulus again."""
        shown = self.trials[self.trials.phase == "habituation"].groupby("participant").stimulus
        repeats = shown.agg(lambda own: own.iloc[0] in set(own.iloc[1:].iloc[-WINDOW_TRIALS:]))
        return self.subject != "robot" and bool((self.trials.phase == "test").any() or repeats.mean() >= 0.5)

    def to_bytes(self) -> bytes:
        return pack(
            {name: getattr(self, name) for name in self.__dataclass_fields__}
            | {"options": self.options.model_dump_json()}
            | {"sequences": {key: sequences.to_bytes() for key, sequences in self.sequences.items()}},
            _MIGRATIONS,
        )

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Study":
        fields = unpack(packed, _MIGRATIONS)
        fields["options"] = AnalysisOptions.model_validate_json(fields["options"])
        fields["sequences"] = {key: Sequences.from_bytes(each) for key, each in fields["sequences"].items()}
        return cls(**fields)


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It does not say which stimuli are videos. Taking them all for videos can only find less, never more."""
    fixations = fields["fixations"]
    fixations = fixations.assign(moment_ms=fixations.get("onset_ms", np.nan), period_ms=np.nan, area="")
    nobody = pd.DataFrame({"participant": pd.Series(dtype=str)})
    trials = fields["trials"].assign(track_loss=np.nan, precision_px=np.nan)
    return fields | {
        "title": "",
        "date": "",
        "trials": trials,
        "fixations": fixations,
        "areas": {},
        "covariates": nobody,
    }


_MIGRATIONS = [_from_format_1]


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    findings: Mapping[str, str]
    """For `step` and `route`: "found", "not found" or "too little data"."""
    verdict: list[str]
    """The same in words, with the evidence, and then how well the patches were predicted."""
    held_out: pd.DataFrame
    """The tests behind the verdict."""
    trials: pd.DataFrame
    participants: pd.DataFrame
    table1: pd.DataFrame
    """Early against late habituation."""
    table2: pd.DataFrame
    """Predictability against looking time."""
    groups: pd.DataFrame
    covariates: pd.DataFrame
    """Each numeric column of the design table against each measure."""
    areas: pd.DataFrame
    """Dwell, first look and errors, by participant and area of interest."""
    transitions: pd.DataFrame
    """participant, from, to, count"""
    controls: pd.DataFrame
    """The residual error against the mean patch and each control."""
    curves: pd.DataFrame
    """participant, condition, epoch, error: the mean over trials and runs."""
    limits: Mapping[str, list[str]]
    """The cautions, by the kind of claim that they limit."""
    predictions: dict[str, NDArray[np.float32]]
    """By participant: the first run's last predictions in the longest trial, [fixations - 1, pixels]."""
    study: Study

    @property
    def cautions(self) -> list[str]:
        """What limits the results: too few trials, overlapping ones, and the like."""
        return [caution for cautions in self.limits.values() for caution in cautions]
