"""A trial as its file recorded it, and as the design resolved it. Neither can be changed once it is made.

Times are in milliseconds on the file's own clock, and positions are in the file's own frame.
"""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
XY = tuple[float, float]
Interval = tuple[float, float]

PHASES = ("habituation", "test", "skip")
EYES = ("left", "right")

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Samples:
    """One eye's raw gaze in time order, in pixels. Lost gaze is NaN."""

    time_ms: Array
    x: Array
    y: Array
    rate_hz: float


Track = Array | Samples
"""Raw samples, or fixations as rows of onset_ms, duration_ms, x and y."""


@dataclass(frozen=True)
class Recording:
    """Is equal for trials that were recorded in one go."""

    file: Path
    sheet: str = ""
    participant: str = ""
    session: str = ""
    """Tells apart one participant's recordings within a file."""
    date: str = field(default="", compare=False)
    """With its time of day, as written."""


class Span(NamedTuple):
    start_ms: float = 0.0
    end_ms: float = 0.0
    running_clock: bool = False
    """Whether the clock runs on from one trial of the recording to the next."""


@dataclass(frozen=True)
class Presentation:
    """What was shown, when and where. Whatever is unknown is empty or None."""

    stimulus: str = ""
    onset_ms: float | None = None
    corner: XY | None = None
    """The stimulus's top left."""
    centre: XY | None = None
    """For when only that is known."""
    size: XY | None = None
    screen: XY | None = None

    def placed(self, own_size: XY | None = None) -> "Presentation":
        """With the corner worked out from the size: around the centre, or on a screen that it fills."""
        if self.corner or not (size := self.size or own_size):
            return self
        if self.centre:
            return replace(self, corner=(self.centre[0] - size[0] / 2, self.centre[1] - size[1] / 2))
        return replace(self, corner=(0.0, 0.0)) if size == self.screen else self


@dataclass(frozen=True, eq=False)
class RecordedTrial:
    """What a file says of a stretch of gaze. Whatever it does not say is empty or None."""

    recording: Recording
    name: str = ""
    phase: str = ""
    group: str = ""
    order: float | None = None
    """Its rank within the file."""
    shown: Presentation = Presentation()
    span: Span = Span()  # noqa: RUF009
    tracks: Mapping[str, Track] = field(default_factory=dict)
    """By eye: "left", "right", or "" where the file gives one gaze point."""
    fractions: bool = False
    """Positions are 0..1 across the screen."""

    @property
    def participant(self) -> str:
        return self.recording.participant

    def of(self, participant: str) -> "RecordedTrial":
        return replace(self, recording=replace(self.recording, participant=participant))


@dataclass(frozen=True, eq=False)
class Trial:
    """A trial of the study: what the design table says of it, and otherwise what its file does."""

    recorded: RecordedTrial
    """What it was made from. For a cut, the recorded trial that it overlaps most."""
    name: str
    phase: str
    group: str
    shown: Presentation
    span: Span
    tracks: tuple[Track, ...]
    order: float | None = None
    """As the design table gives it."""
    covariates: Mapping[str, float] = field(default_factory=dict)
    windows: tuple[Interval, ...] = ((-math.inf, math.inf),)
    """The fixations of the tracks that start in one of these are this trial's."""
    leftover: bool = False
    """Holds what a design table's cuts leave over."""

    @classmethod
    def as_recorded(cls, trial: RecordedTrial) -> "Trial":
        return cls(
            trial, trial.name, trial.phase, trial.group, trial.shown, trial.span, (*trial.tracks.values(),)
        )

    def __str__(self) -> str:
        return f"{self.recording.file} (participant {self.participant}, trial {self.name})"

    @property
    def recording(self) -> Recording:
        return self.recorded.recording

    @property
    def participant(self) -> str:
        return self.recorded.participant

    @property
    def in_pixels(self) -> bool:
        return not self.recorded.fractions or self.shown.screen is not None


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def natural(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts "trial 2" before "trial 10"."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)
    ], text
