"""Each participant's scanpaths, and a strip of patches above the network's predictions of them."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oculo_analysis.features.measures import TRIAL, WINDOW_TRIALS
from oculo_analysis.features.patches import Sequences
from oculo_analysis.report.drawing import data_url
from oculo_analysis.study import Findings

MOST_PARTICIPANTS = 200
MOST_FIXATIONS = 200
STRIP_PATCHES = 16
_GAP_PX = 2


@dataclass(frozen=True)
class Scanpath:
    trial: str
    stimulus: str
    picture: int | None
    """An index into the gallery's pictures; None for a trial with no fixation."""
    size: tuple[int, int]
    fixations: list[tuple[int, int, int]]
    """x, y and a radius whose circle's area grows with the duration, in stimulus pixels."""


@dataclass(frozen=True)
class Strip:
    trial: str
    patches: int
    url: str


@dataclass(frozen=True)
class ParticipantPanel:
    participant: str
    scanpaths: list[Scanpath]
    strip: Strip | None


@dataclass(frozen=True)
class Gallery:
    portraits: list[ParticipantPanel]
    pictures: list[str]
    """Data URLs. Each is in the page once, however many scanpaths lie over it."""


def gather(result: Findings) -> Gallery:
    study = result.study
    rows_of = study.fixations.groupby(TRIAL).indices
    observed = {each.participant: each for each in study.sequences.values() if each.observer == "observed"}
    habituation = result.trials[result.trials.phase == "habituation"].groupby("participant", sort=False)
    pictures: dict[str, int] = {}
    portraits = []
    for participant, trials in list(habituation)[:MOST_PARTICIPANTS]:
        name = str(participant)
        ends = pd.concat([trials.head(WINDOW_TRIALS), trials.tail(WINDOW_TRIALS)]).drop_duplicates("trial")
        scanpaths = [
            _scanpath(trial, stimulus, study.fixations.iloc[rows_of.get((name, trial), [])], pictures)
            for trial, stimulus in zip(ends.trial, ends.stimulus, strict=True)
        ]
        strip = (
            _strip(observed[name], result.predictions[name], list(trials.trial)) if name in observed else None
        )
        portraits.append(ParticipantPanel(name, scanpaths, strip))
    return Gallery(portraits, [data_url("image/jpeg", study.thumbnails[name]) for name in pictures])


def _scanpath(trial: str, stimulus: str, fixations: pd.DataFrame, pictures: dict[str, int]) -> Scanpath:
    if fixations.empty:
        return Scanpath(trial, stimulus, None, (4, 3), [])
    width, height = int(fixations.width.iloc[0]), int(fixations.height.iloc[0])
    x, y, duration_ms = fixations[["x", "y", "duration_ms"]].to_numpy(float)[:MOST_FIXATIONS].T
    radius = width / 55 * np.sqrt(np.nan_to_num(duration_ms, nan=300).clip(50, 1500) / 300)
    circles = np.column_stack([x, y, np.maximum(radius, 1)]).round().astype(int).tolist()
    return Scanpath(trial, stimulus, pictures.setdefault(stimulus, len(pictures)), (width, height), circles)


def _strip(sequences: Sequences, predictions: NDArray[np.float32], trials: list[str]) -> Strip:
    """Two rows: the patches fixated and those predicted. The mean patch stands apart at the end."""
    targets = sequences.patches[sequences.rows[sequences.longest_trial][1:]][:STRIP_PATCHES]
    side = round(targets.shape[1] ** 0.5)
    tiles = np.full((2, STRIP_PATCHES + 2, side, side), 255.0)
    tiles[0, : len(targets)] = targets.reshape(-1, side, side)
    tiles[1, : len(targets)] = predictions[:STRIP_PATCHES].reshape(-1, side, side) * 255
    tiles[1, -1] = sequences.mean_patch.reshape(side, side) * 255
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, _GAP_PX), (0, _GAP_PX)], constant_values=255)
    picture = np.block([list(row) for row in spaced]).round().astype(np.uint8)
    png = cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 4])[1].tobytes()
    return Strip(trials[sequences.longest_trial], len(targets), data_url("image/png", png))
