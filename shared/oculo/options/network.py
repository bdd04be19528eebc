"""The settings of the simple recurrent network. The defaults are Schlesinger, Johnson and Amso's (2014)."""

from typing import Annotated, Literal

from pydantic import Field

from oculo.options.base import Flag, OptionGroup


class NetworkOptions(OptionGroup):
    """How one network is built and trained."""

    hidden: Annotated[int, Field(ge=1, le=4096), Flag("N")] = 400
    """Hidden units, and so context units."""
    learning_rate: Annotated[float, Field(gt=0, le=100), Flag("X")] = 0.1
    """Divided, in each trial, by that trial's number of fixations."""
    epochs: Annotated[int, Field(ge=1, le=10_000), Flag("N")] = 200
    """Passes over a participant's trials."""
    weight_range: Annotated[float, Field(gt=0, le=100), Flag("X")] = 1.0
    """Weights and biases start uniform between minus and plus this."""
    delta_rule: Annotated[Literal["cross-entropy", "squared-error"], Flag("RULE")] = "cross-entropy"
    """The output delta: cross-entropy, or squared-error, which also has the logistic's slope."""
    recurrent: bool = True
    """False leaves out the context units, so that the network has no memory of earlier fixations."""
