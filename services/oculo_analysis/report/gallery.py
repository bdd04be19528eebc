"""Pictures of the gaze: heat maps, scanpaths, and patches above the network's predictions of them."""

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
MOST_HEAT_MAPS = 24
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
    url: str


@dataclass(frozen=True)
class ParticipantPanel:
    participant: str
    scanpaths: list[Scanpath]
    strip: Strip | None


@dataclass(frozen=True)
class Gallery:
    portraits: list[ParticipantPanel]
    heat_maps: dict[str, str]
    """Data URLs, by stimulus."""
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
        predicted = result.predictions.get(name)
        strip = None if predicted is None else _strip(observed[name], predicted, list(trials.trial))
        portraits.append(ParticipantPanel(name, scanpaths, strip))
    shown = sorted(study.fixations.groupby("stimulus"), key=lambda pair: -len(pair[1]))[:MOST_HEAT_MAPS]
    heat_maps = {str(name): _heat_map(study.thumbnails[str(name)], own) for name, own in shown}
    return Gallery(
        portraits, heat_maps, [data_url("image/jpeg", study.thumbnails[name]) for name in pictures]
    )


def _heat_map(thumbnail: bytes, fixations: pd.DataFrame) -> str:
    """Everyone's looking time, blurred by 2% of the diagonal, over the stimulus in grey."""
    grey = np.asarray(cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE))
    places = (fixations[["y", "x"]].to_numpy() + 0.5) / fixations[["height", "width"]].to_numpy()
    weights = fixations.duration_ms.fillna(0).to_numpy() + 1
    heat = np.histogramdd(places, grey.shape, [(0, 1)] * 2, weights=weights)[0]
    heat = cv2.GaussianBlur(heat, (0, 0), 0.02 * np.hypot(*grey.shape))
    heat = heat / heat.max()
    colours = cv2.applyColorMap((64 + 191 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)
    opacity = 0.9 * np.sqrt(heat)[..., None]
    picture = (opacity * colours + (1 - opacity) * 0.7 * grey[..., None]).astype(np.uint8)
    return data_url("image/jpeg", cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes())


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
    return Strip(trials[sequences.longest_trial], data_url("image/png", png))
