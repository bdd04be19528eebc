"""The settings of the simple recurrent network. The defaults are Schlesinger, Johnson and Amso's (2014)."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DeltaRule = Literal["cross-entropy", "squared-error"]


class NetworkOptions(BaseModel):
    """How one network is built and trained."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    hidden: int = Field(400, ge=1, le=4096)
    """Hidden units, and so context units."""
    learning_rate: float = Field(0.1, gt=0, le=100)
    """Divided, in each trial, by that trial's number of fixations."""
    epochs: int = Field(200, ge=1, le=10_000)
    weight_range: float = Field(1.0, gt=0, le=100)
    """Weights and biases start uniform between minus and plus this."""
    delta_rule: DeltaRule = "cross-entropy"
    """The output delta: `output − target`, which "squared-error" multiplies by the logistic's slope."""
    recurrent: bool = True
    """False leaves out the context units, so that the network has no memory of earlier fixations."""
