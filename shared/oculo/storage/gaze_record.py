"""The robot's own gaze: what the learner keeps of each fixation, and the analysis reads."""

from typing import Annotated, Literal

from pydantic import Field

from oculo.messages.base import Message

PATCH_PX = 41
FIXATIONS_PER_TRIAL = 20
FIXATIONS_KEPT = 2000


class Fixation(Message):
    """One fixation, as stored."""

    format: Literal[1] = 1
    trial: int
    """Counts from 1, and goes up after every `FIXATIONS_PER_TRIAL` fixations."""
    pan: float
    tilt: float
    """The head's pose, in its own motor units."""
    duration_ms: float | None = None
    """Until the next saccade; None where that is not known, as for the newest fixation."""
    patch: Annotated[bytes, Field(min_length=PATCH_PX**2, max_length=PATCH_PX**2)]
    """The grey pixels at the picture's centre, row by row."""


class GazeRecord(Message):
    """A head's latest fixations, oldest first."""

    head: str
    fixations: list[Fixation]
