"""What each fixation saw. One pass over each stimulus gives patches, salience and the yoked observers."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage, spatial

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.measures import Points, nearest_pixel
from oculo_analysis.features.patches import Greys, Observer, cut_patches, random_for
from oculo_analysis.features.saliency import Map, saliency_map
from oculo_analysis.progress import Progress
from oculo_analysis.stimuli import Bgr, Stimulus

THUMBNAIL_PX = 360
_NEIGHBOURS = 200
"""How many of the fixations within a patch are searched for an earlier one, which bounds the time."""


@dataclass(frozen=True)
class Views:
    """Each array has a row for each fixation."""

    salience: NDArray[np.float64]
    points: dict[Observer, Points]
    patches: dict[Observer, Greys]
    thumbnails: dict[str, bytes]


def view(
    fixations: pd.DataFrame, stimuli: dict[str, Stimulus], options: AnalysisOptions, progress: Progress
) -> Views:
    """`fixations` all lie on their stimulus, and have its displayed width and height."""
    points: dict[Observer, Points] = {"observed": fixations[["x", "y"]].to_numpy(float)}
    on_video = bool(fixations.moment_ms.notna().any())
    if options.controls:
        chance = _draws(fixations, options.seed)
        points["random"] = chance[:, :2] * fixations[["width", "height"]].to_numpy(float) - 0.5
        points["saliency"] = np.empty_like(points["random"])
    if options.controls or on_video:
        points |= _by_trial(fixations, points, options, on_video)
    patches = {observer: np.empty((len(fixations), options.patch_px**2), np.uint8) for observer in points}
    views = Views(np.empty(len(fixations)), points, patches, {})

    done = 0
    for name, rows, frame, previous in _frames(fixations, stimuli, loop=options.video_end == "loop"):
        saliency = saliency_map(frame, previous)
        size = frame.shape[1::-1]
        views.salience[rows] = _salience_at(saliency, (nearest_pixel(points["observed"][rows]) + 0.5) / size)
        if options.controls:
            points["saliency"][rows] = _salient_places(saliency, chance[rows, 2:]) * size - 0.5
        grey = np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), np.uint8)
        for observer in points:
            patches[observer][rows] = cut_patches(grey, points[observer][rows], options.patch_px)
        if name not in views.thumbnails:
            views.thumbnails[name] = thumbnail(frame)
        done += len(rows)
        progress("Patches and salience", done, len(fixations))
    return views


def thumbnail(picture: Bgr, longer_side_px: int = THUMBNAIL_PX) -> bytes:
    height, width = picture.shape[:2]
    scale = min(1, longer_side_px / max(width, height))
    small = _as_shown(picture, (max(1, round(width * scale)), max(1, round(height * scale))))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes()


def _frames(
    fixations: pd.DataFrame, stimuli: dict[str, Stimulus], *, loop: bool
) -> Iterator[tuple[str, NDArray[np.intp], Bgr, Bgr | None]]:
    """Each fixated frame as it was displayed, with its stimulus, its fixations' rows and the frame before."""
    for _, shown in fixations.groupby(["stimulus", "width", "height"]):
        name, size = shown.stimulus.iloc[0], (int(shown.width.iloc[0]), int(shown.height.iloc[0]))
        indices = stimuli[name].frame_at(shown.onset_ms.to_numpy(float), loop=loop)
        rows = shown.groupby(indices).groups
        wanted = sorted({*indices.tolist(), *(indices[indices > 0] - 1).tolist()})
        previous = None
        for index, frame in zip(wanted, stimuli[name].frames(wanted), strict=True):
            frame = _as_shown(frame, size)
            if index in rows:
                yield name, np.asarray(rows[index]), frame, previous
            previous = frame


def _as_shown(picture: Bgr, size: tuple[int, int]) -> Bgr:
    if picture.shape[1::-1] == size:
        return picture
    how = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=how), np.uint8)


def _draws(fixations: pd.DataFrame, seed: int) -> NDArray[np.float64]:
    """Five numbers in 0..1 for each fixation."""
    draws = np.empty((len(fixations), 5))
    for participant, rows in fixations.groupby("participant").indices.items():
        draws[rows] = random_for(seed, str(participant)).random((len(rows), 5))
    return draws


def _by_trial(
    fixations: pd.DataFrame, points: dict[Observer, Points], options: AnalysisOptions, on_video: bool
) -> dict[Observer, Points]:
    """The observers that depend on a trial's whole scanpath."""
    observed = points["observed"]
    shuffled, revisiting = observed.copy(), points.get("random", observed).copy()
    for participant, own in fixations.groupby("participant"):
        order, choice = (
            random_for(options.seed, str(participant), name) for name in ("shuffled", "revisiting")
        )
        for _, trial in own.groupby("trial", sort=False):
            rows = trial.index.to_numpy()
            # The positions are shuffled and the times are not, so that a video still runs forwards.
            shuffled[rows[1:]] = observed[order.permutation(rows[1:])]
            for number in _returns(observed[rows], options.patch_px) if options.controls else ():
                revisiting[rows[number]] = revisiting[rows[choice.integers(number)]]
    made: dict[Observer, Points] = {"shuffled": shuffled} if on_video else {}
    return made | ({"revisiting": revisiting} if options.controls else {})


def _returns(path: Points, patch_px: int) -> list[int]:
    """The fixations that fall within the patch of an earlier one."""
    neighbours = spatial.KDTree(path).query(path, _NEIGHBOURS, p=np.inf, distance_upper_bound=patch_px / 2)[1]
    return np.flatnonzero(neighbours.min(axis=1) < np.arange(len(path))).tolist()


def _salience_at(saliency: Map, places: Points) -> NDArray[np.float64]:
    """Interpolates the map at places in 0..1."""
    cells = places[:, ::-1] * saliency.shape - 0.5
    return ndimage.map_coordinates(saliency, cells.T, np.float64, order=1, mode="nearest")


def _salient_places(saliency: Map, draws: NDArray[np.float64]) -> Points:
    """Places in 0..1, drawn with odds of salience squared: one draw picks a cell, and two a spot in it."""
    odds = np.cumsum(saliency.astype(float) ** 2 + 1e-12)
    row, column = np.unravel_index(np.searchsorted(odds, draws[:, 0] * odds[-1]), saliency.shape)
    return np.asarray((np.column_stack([column, row]) + draws[:, 1:]) / saliency.shape[::-1])
