"""Centre-of-gaze patches: cutting them out, and one participant's sequences of them."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from oculo_analysis.features.measures import Points, nearest_pixel
from oculo_analysis.serialization import pack, unpack

Greys = NDArray[np.uint8]
Observer = Literal["observed", "shuffled", "random", "saliency", "revisiting"]
"""Who chose where to look: the participant, or an artificial observer yoked to the participant's trials."""


def random_for(seed: int, participant: str, *purpose: str) -> np.random.Generator:
    """A participant's draws do not depend on who else is in the study."""
    streams = (int.from_bytes(hashlib.sha256(word.encode()).digest()) for word in (participant, *purpose))
    return np.random.default_rng([seed, *streams])


def cut_patches(grey: Greys, points: Points, patch_px: int) -> Greys:
    """The squares centred on `points`, a row of pixels each. Beyond the border, edge pixels repeat."""
    height, width = grey.shape
    x, y = nearest_pixel(points).T[..., None] + np.arange(patch_px) - patch_px // 2
    squares: Greys = grey[y.clip(0, height - 1)[:, :, None], x.clip(0, width - 1)[:, None, :]]
    return squares.reshape(len(points), -1)


@dataclass(frozen=True, eq=False)
class Sequences:
    """What one observer saw in one participant's habituation trials: all that a network trains on."""

    participant: str
    observer: Observer
    patches: Greys
    """[fixations, pixels], trial after trial."""
    positions: NDArray[np.float32]
    """[fixations, 2], x and y in 0..1."""
    lengths: NDArray[np.int64]
    """Each trial's number of fixations, which may be 0."""

    @cached_property
    def rows(self) -> list[NDArray[np.int64]]:
        """Each trial's rows of `patches` and `positions`."""
        return np.split(np.arange(len(self.patches)), np.cumsum(self.lengths)[:-1])

    @cached_property
    def trials(self) -> NDArray[np.int64]:
        """Each row's trial."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        """The rows that are ever predicted: all but each trial's first."""
        return np.flatnonzero(np.diff(self.trials) == 0) + 1

    def shuffled_rows(self, random: np.random.Generator) -> list[NDArray[np.int64]]:
        """Each trial's first fixation stays first, which leaves the targets as observed, in another order."""
        return [np.concatenate([rows[:1], random.permutation(rows[1:])]) for rows in self.rows]

    def shuffled(self, random: np.random.Generator) -> "Sequences":
        """Only for still images. On a video, this would shuffle the frames too."""
        rows = np.concatenate(self.shuffled_rows(random))
        return replace(self, patches=self.patches[rows], positions=self.positions[rows])

    @cached_property
    def key(self) -> str:
        """Names these very sequences: any change to them gives another key."""
        return hashlib.sha256(self.to_bytes()).hexdigest()[:32]

    @property
    def longest_trial(self) -> int:
        """The trial whose predictions the report shows: of several as long, the latest."""
        return int(np.argsort(self.lengths, kind="stable")[-1])

    @cached_property
    def mean_patch(self) -> NDArray[np.float64]:
        """The mean of the targets, in 0..1."""
        return np.asarray(self.patches[self.targets].mean(axis=0) / 255)

    @cached_property
    def mean_patch_errors(self) -> NDArray[np.float64]:
        """Each target's RMSE when the prediction is the mean patch. NaN for the other rows."""
        errors = np.full(len(self.patches), np.nan)
        for rows in np.array_split(self.targets, len(self.targets) // 1000 + 1):  # Floats take 8x the room.
            errors[rows] = np.sqrt(((self.patches[rows] / 255 - self.mean_patch) ** 2).mean(axis=1))
        return errors

    def by_trial(self, errors: NDArray[np.float64]) -> list[float]:
        """The mean over each trial's targets. NaN with under two fixations."""
        return [errors[rows[1:]].mean() if len(rows) > 1 else np.nan for rows in self.rows]

    def to_bytes(self) -> bytes:
        return pack({field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Sequences":
        return cls(**unpack(packed))
