"""A trial as its file recorded it, and as the design resolved it. Neither can be changed once it is made.

Times are in milliseconds on the file's own clock, and positions are in the file's own axes.
"""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from oculo.errors import OculoError
from oculo_analysis.readers.axes import Axes

Array = NDArray[np.float64]
XY = tuple[float, float]
Interval = tuple[float, float]

PHASES = ("habituation", "test", "skip")
EYES = ("left", "right")

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Samples:
    """Raw gaze in time order. Lost gaze is NaN."""

    time_ms: Array
    eyes: tuple[tuple[Array, Array], ...]
    """x and y of one gaze point, or of the left eye and the right."""
    rate_hz: float

    @property
    def end_ms(self) -> float:
        return float(self.time_ms[-1] + 1000 / self.rate_hz) if len(self.time_ms) else -math.inf

    def gaze(self, rows: slice) -> tuple[Array, Array]:
        """The mean of the eyes that are there."""
        (x, y), *other = ((x[rows], y[rows]) for x, y in self.eyes)
        for other_x, other_y in other:
            x, y = ((np.fmin(a, b) + np.fmax(a, b)) / 2 for a, b in [(x, other_x), (y, other_y)])
        return x, y

    def between(self, start_ms: float, end_ms: float) -> "Samples":
        rows = slice(*np.searchsorted(self.time_ms, [start_ms, end_ms]))
        return Samples(self.time_ms[rows], tuple((x[rows], y[rows]) for x, y in self.eyes), self.rate_hz)


Track = Array | Samples
"""Raw samples, or fixations as rows of onset_ms, duration_ms, x and y."""


class Tracking(NamedTuple):
    """As much of the samples as it takes to tell their quality."""

    valid: Array
    """Rows of start_ms and end_ms."""
    windows: Array
    """Rows of a short window's time, and its mean squared step from sample to sample in x and in y."""
    end_ms: float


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
    run: Path | None = field(default=None, compare=False)
    """Is equal for files that each hold one eye of it."""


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
    fills: bool = False
    """Positions are measured on the stimulus itself, which so takes the screen's place."""

    def placed(self, own_size: XY | None = None) -> "Presentation":
        """With the corner worked out from the size: around the centre, or on a screen that it fills."""
        if self.corner or not (size := self.size or own_size):
            return self
        if self.fills:
            return replace(self, corner=(0.0, 0.0), screen=size)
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
    """By eye: "left", "right", or "" for the two as one."""
    tracking: Mapping[str, Tracking] = field(default_factory=dict)
    """Likewise, for the samples behind a tracker's own fixations. Only an analysis reads those."""
    axes: Axes = Axes()  # noqa: RUF009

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
    tracking: tuple[Tracking, ...]
    order: float | None = None
    """As the design table gives it."""
    covariates: Mapping[str, float] = field(default_factory=dict)
    windows: tuple[Interval, ...] = ((-math.inf, math.inf),)
    """The fixations of the tracks that start in one of these are this trial's."""
    leftover: bool = False
    """Holds what a design table's cuts leave over."""

    @classmethod
    def as_recorded(cls, trial: RecordedTrial) -> "Trial":
        gaze = (*trial.tracks.values(),), (*trial.tracking.values(),)
        return cls(trial, trial.name, trial.phase, trial.group, trial.shown, trial.span, *gaze)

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
        return not self.recorded.axes.needs_size or self.shown.screen is not None

    def lacks_size(self) -> OculoError:
        axes = self.recorded.axes
        medium = "scene video" if axes.medium == "scene" else axes.medium
        how = "as fractions" if axes.units == "fraction" else "in a way that depends on the size"
        return OculoError(
            f"{self.recording.file} gives gaze {how} of the {medium}, but not its size in pixels. "
            f"Give it, as in --screen 1920x1080{', or give --stimuli' * self.shown.fills}."
        )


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
