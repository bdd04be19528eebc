"""What every reader makes of its file: trials, each holding fixations or raw samples."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oculo_analysis.wording import listed

Floats = NDArray[np.float64]
Pair = tuple[float, float]
Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""

PHASES = ("habituation", "test", "skip")
EYES = ("left", "right")


@dataclass(frozen=True, eq=False)
class Samples:
    """One eye's raw gaze in time order, in pixels. Lost gaze is NaN."""

    time_ms: Floats
    x: Floats
    y: Floats
    rate_hz: float


Track = Floats | Samples
"""Raw samples, or fixations as rows of onset_ms, duration_ms, x and y."""


@dataclass(eq=False)
class Trial:
    """A stretch of a recording. Times are on the file's own clock, and positions in its own frame."""

    participant: str = ""
    name: str = ""
    """Empty, like `participant`, until naming fills in what the file does not say."""
    stimulus: str = ""
    phase: str = ""
    group: str = ""
    order: float | None = None
    tracks: dict[str, list[Track]] = field(default_factory=dict)
    """By eye: "left", "right", or "" where the file gives one gaze point."""
    windows: tuple[Pair, ...] = ((-math.inf, math.inf),)
    """The fixations of the tracks that start in one of these are this trial's."""
    leftover: bool = False
    """Holds what a design table's cuts leave over."""

    start_ms: float = 0.0
    end_ms: float = 0.0
    onset_ms: float | None = None
    """When the stimulus appeared, if known."""
    running_clock: bool = False
    """Whether the clock runs on from one trial of the session to the next."""
    session: str = ""
    """Tells apart one participant's recordings within a file."""
    recorded: str = ""
    """The session's date and time, as written."""

    corner: Pair | None = None
    """Where the stimulus's top left was, if known."""
    centre: Pair | None = None
    """Where its centre was, for when only that is known."""
    size: Pair | None = None
    """Its size as shown, if known."""
    screen: Pair | None = None
    fractions: bool = False
    """Positions are 0..1 across the screen."""

    file: Path = Path()
    sheet: str = ""

    def __str__(self) -> str:
        return f"{self.file} (participant {self.participant}, trial {self.name})"

    @property
    def in_pixels(self) -> bool:
        return not self.fractions or self.screen is not None

    @property
    def recording(self) -> tuple[Path, str, str, str]:
        """Is equal for trials that were recorded in one go."""
        return self.file, self.sheet, self.participant, self.session


class Account:
    """Gathers what the user should be told: each choice that was made for them, and everything left out."""

    def __init__(self) -> None:
        self._notes: dict[str, dict[str, None]] = {}
        self.dropped: Counter[tuple[str, str]] = Counter()
        """Fixations, by participant and reason."""

    def note(self, sentence: str, subject: object = "") -> None:
        """Says something of a file or participant. Subjects that get the same sentence share one note."""
        self._notes.setdefault(sentence, {})[str(subject)] = None

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{sentence} ({listed(subjects)})." if any(subjects) else f"{sentence}."
            for sentence, subjects in self._notes.items()
        )


def natural(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts "trial 2" before "trial 10"."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)
    ], text
