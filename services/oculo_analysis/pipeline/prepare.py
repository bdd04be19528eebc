"""The first step of an analysis: every check, the patches and the gaze measures. Nothing is trained yet."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.areas import measure_areas
from oculo_analysis.features.extract import Views, view
from oculo_analysis.features.measures import TRIAL, measure_trials
from oculo_analysis.features.patches import Sequences
from oculo_analysis.pipeline.screening import screen
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.readers import GazeData, read_study
from oculo_analysis.readers.areas import read_areas
from oculo_analysis.stimuli import Library, Stimuli, Stimulus
from oculo_analysis.study import Study


def prepare(
    files: Sequence[Path] | pd.DataFrame,
    stimuli: Stimuli,
    design: Path | pd.DataFrame | None,
    options: AnalysisOptions,
    progress: Progress = quietly,
    aois: Path | pd.DataFrame | None = None,
) -> Study:
    """Raises OculoError for anything wrong with the input, so that training cannot fail on it later."""
    library, areas = Library(stimuli, options.background), [] if aois is None else read_areas(aois)
    gaze = read_study(files, options.reading, design, progress, library.sizes)
    screened = screen(gaze, library, areas, options)
    views = view(screened.fixations, screened.stimuli, options, progress)
    fixations = screened.fixations.assign(salience=views.salience)
    trials = measure_trials(screened.trials, fixations, options.patch_px).join(screened.quality, on=TRIAL)
    if degree_px := options.reading.degree_px:
        for name in ("dispersion", "gaze_shift", "precision"):
            trials[f"{name}_deg"] = trials[f"{name}_px"] / degree_px
    return Study(
        options=options,
        subject="participants",
        title=options.title or _title(gaze),
        date=date.today().isoformat(),
        trials=measure_areas(trials, fixations, screened.areas),
        fixations=fixations,
        areas=screened.areas,
        covariates=gaze.covariates,
        sequences={each.key: each for each in _sequences(trials, fixations, views)},
        thumbnails=views.thumbnails,
        notes=screened.notes,
        dropped=screened.dropped,
        excluded=screened.excluded,
        inputs=_inputs(gaze, {"design table": design, "areas of interest": aois}, screened.stimuli),
    )


def _sequences(trials: pd.DataFrame, fixations: pd.DataFrame, views: Views) -> list[Sequences]:
    sizes = fixations[["width", "height"]].to_numpy(float)
    positions = {who: (points / sizes).clip(0, 1).astype(np.float32) for who, points in views.points.items()}
    rows_of = fixations[fixations.phase == "habituation"].groupby("participant").groups
    sequences = []
    for participant, own in trials[trials.phase == "habituation"].groupby("participant", sort=False):
        if (lengths := own.fixations.to_numpy(np.int64)).max() > 1:
            rows = np.asarray(rows_of[participant])
            on_video = fixations.moment_ms.iloc[rows].notna().any()
            sequences += [
                Sequences(str(participant), observer, patches[rows], positions[observer][rows], lengths)
                for observer, patches in views.patches.items()
                if observer != "shuffled" or on_video
            ]
    return sequences


def _title(gaze: GazeData) -> str:
    """The name of the one file, or of the folder that holds them all."""
    paths = [Path(path).absolute() for path in gaze.files.path]
    return Path(os.path.commonpath(paths)).name if len({path.anchor for path in paths}) == 1 else ""


def _inputs(gaze: GazeData, tables: Mapping[str, object], stimuli: dict[str, Stimulus]) -> pd.DataFrame:
    """The files read, named without the folders above them: a report gets published."""
    paths = [Path(path).absolute() for path in gaze.files.path]
    one_drive = len({path.anchor for path in paths}) == 1
    above = os.path.commonpath([path.parent for path in paths]) if one_drive else None
    names = [path.relative_to(above or path.parent).as_posix() for path in paths]
    files = list(zip(names, gaze.files.kind, paths, strict=True))
    files += [(path.name, kind, path) for kind, path in tables.items() if isinstance(path, Path)]
    files += [(name, "stimulus", stimulus.path) for name, stimulus in stimuli.items() if stimulus.path]
    rows = [(name, kind, _sha256(path)) for name, kind, path in files]
    return pd.DataFrame(rows, columns=["name", "kind", "sha256"])


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
