"""A robot's own gaze as a study. It looks at its picture's centre, so pan and tilt stand for x and y."""

import hashlib
from datetime import date

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo.storage.gaze_record import PATCH_PX, GazeRecord
from oculo_analysis.features.extract import thumbnail
from oculo_analysis.features.measures import Points, measure_trials, nearest_pixel
from oculo_analysis.features.patches import Greys, Sequences
from oculo_analysis.study import Study

_MOSAIC_PX = np.array([640, 480])
_NOTES = [
    "Trials are the record's own, oldest first. The first and last may be incomplete, and so shorter.",
    "Positions are pan and tilt, scaled to the range that the head visited.",
    "Salience, revisit rate, dispersion and gaze shift need stimulus pixels, so they are empty.",
]


def prepare_robot(record: GazeRecord, options: AnalysisOptions) -> Study:
    """Like `prepare`. Raises OculoError if the record holds no sequence to learn."""
    if options.patch_px != PATCH_PX:
        raise OculoError(
            f"A robot records patches of {PATCH_PX} pixels, not {options.patch_px}. Leave out --patch."
        )
    recorded = sorted(record.fixations, key=lambda fixation: fixation.trial)
    numbers, lengths = np.unique([fixation.trial for fixation in recorded], return_counts=True)
    if not (lengths > 1).any():
        raise OculoError(
            f"Head {record.head!r} has too few fixations on record to learn from: {len(recorded)}. "
            "Let it look around first, with `oculo look` or `oculo follow`."
        )
    poses = np.array([(fixation.pan, fixation.tilt) for fixation in recorded])
    span = np.ptp(poses, axis=0)
    positions = np.divide(poses - poses.min(axis=0), span, out=np.full_like(poses, 0.5), where=span > 0)
    patches = np.stack([np.frombuffer(fixation.patch, np.uint8) for fixation in recorded])
    sequences = Sequences(record.head, "observed", patches, positions.astype(np.float32), lengths)

    on_mosaic = PATCH_PX // 2 + np.abs(positions - (0, 1)) * (_MOSAIC_PX - PATCH_PX)  # Tilt grows upwards.
    constant = {"participant": record.head, "phase": "habituation", "stimulus": "", "area": ""}
    fixations = pd.DataFrame(on_mosaic, columns=["x", "y"]).assign(
        **constant,
        trial=[str(fixation.trial) for fixation in recorded],
        duration_ms=np.array([fixation.duration_ms for fixation in recorded], float),
        **dict.fromkeys(["salience", "moment_ms", "period_ms"], np.nan),
        width=_MOSAIC_PX[0],
        height=_MOSAIC_PX[1],
    )
    trials = fixations[["participant", "trial", "phase", "stimulus"]].drop_duplicates(ignore_index=True)
    trials = trials.assign(order=np.arange(len(numbers)) + 1, group="")
    digest = hashlib.sha256(poses.tobytes() + patches.tobytes()).hexdigest()
    return Study(
        options=options,
        subject="robot",
        title=options.title or f"The head “{record.head}”",
        date=date.today().isoformat(),
        trials=measure_trials(trials, fixations, window_px=None).assign(
            fixations_dropped=0, track_loss=np.nan, precision_px=np.nan
        ),
        fixations=fixations,
        areas={},
        covariates=pd.DataFrame({"participant": [record.head]}),
        sequences={sequences.key: sequences},
        thumbnails={"": thumbnail(_mosaic(patches, on_mosaic), int(_MOSAIC_PX[0]))},
        notes=list(_NOTES),
        dropped=pd.DataFrame({"participant": [], "reason": [], "fixations": []}),
        inputs=pd.DataFrame({"name": [record.head], "kind": ["robot's gaze record"], "sha256": [digest]}),
    )


def _mosaic(patches: Greys, centres: Points) -> Greys:
    """The world as far as the head fixated it, to draw scanpaths on."""
    mosaic = np.full(_MOSAIC_PX[::-1], 38, np.uint8)
    for patch, (left, top) in zip(patches, nearest_pixel(centres) - PATCH_PX // 2, strict=True):
        mosaic[top : top + PATCH_PX, left : left + PATCH_PX] = patch.reshape(PATCH_PX, PATCH_PX)
    return mosaic
