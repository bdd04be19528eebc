"""What an analysis found, as tables and sentences. The report is drawn from this."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oculo_analysis.study import Study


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
