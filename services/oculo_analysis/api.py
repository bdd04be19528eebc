"""The analysis for notebooks and scripts: DataFrames or files in, DataFrames out."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from oculo.options.analysis import AnalysisOptions
from oculo_analysis import readers
from oculo_analysis.pipeline.conclude import Result
from oculo_analysis.pipeline.prepare import prepare
from oculo_analysis.pipeline.run import run
from oculo_analysis.progress import progress_bars, quietly
from oculo_analysis.stimuli import Bgr, Library

PathLike = str | os.PathLike[str]
Gaze = pd.DataFrame | PathLike | Sequence[PathLike]
Pictures = PathLike | Mapping[str, Bgr] | None
Design = pd.DataFrame | PathLike | None


def analyze(
    gaze: Gaze,
    stimuli: Pictures = None,
    design: Design = None,
    *,
    aois: Design = None,
    out: PathLike | None = None,
    device: str = "auto",
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Result:
    """Does what `oculo analyze` does. Blocks while the networks train, which can take minutes.

    `gaze` is files, folders or wildcards, or a DataFrame with the columns participant, trial, stimulus, x, y
    and duration_ms, and optionally onset_ms, phase and group. `stimuli` is a folder, or uint8 RGB or grey
    arrays by name. `settings` are fields of AnalysisOptions, NetworkOptions and ReadOptions, such as
    `runs=2, epochs=50, controls=True`. `runs=0` gives the verdict in seconds, with no networks. `aois` is a
    table of areas of interest. With `out`, the files are written there and it can resume.

    Raises OculoError, before any training, for whatever is wrong with the input.
    """
    inputs = _sources(gaze), _path(stimuli), _path(design), AnalysisOptions.of(**settings)
    with progress_bars() if progress else nullcontext(quietly) as shown:
        return run(*inputs, _path(out), device, workers, shown, _path(aois))


def measure(
    gaze: Gaze, stimuli: Pictures = None, design: Design = None, *, aois: Design = None, **settings: Any
) -> pd.DataFrame:
    """Each trial's gaze measures and areas of interest: `analyze` with all of its checks and no models."""
    options = AnalysisOptions.of(**settings)
    return prepare(_sources(gaze), _path(stimuli), _path(design), options, aois=_path(aois)).trials


def read_fixations(
    gaze: Gaze, design: Design = None, *, stimuli: Pictures = None, **settings: Any
) -> pd.DataFrame:
    """The table that `oculo fixations` prints. `.attrs["notes"]` says how the files were read."""
    options = AnalysisOptions.of(**settings).reading
    sizes_of = Library(_path(stimuli)).known_sizes
    return _annotated(*readers.list_fixations(_sources(gaze), options, _path(design), sizes_of=sizes_of))


def draft_design(gaze: Gaze, **settings: Any) -> pd.DataFrame:
    """The table that `oculo design` prints. `.attrs["notes"]` says what is left to fill in."""
    return _annotated(*readers.draft_design(_sources(gaze), AnalysisOptions.of(**settings).reading))


def _annotated(table: pd.DataFrame, notes: Sequence[str]) -> pd.DataFrame:
    table.attrs["notes"] = list(notes)
    return table


def _path(given: Any) -> Any:
    """Whatever is no path is left as it is."""
    return Path(given).expanduser() if isinstance(given, str | os.PathLike) else given


def _sources(gaze: Gaze) -> pd.DataFrame | list[Path]:
    if isinstance(gaze, pd.DataFrame):
        return gaze
    return [_path(gaze)] if isinstance(gaze, str | os.PathLike) else [_path(file) for file in gaze]
