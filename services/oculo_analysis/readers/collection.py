"""The steps that every use of gaze files shares: from paths to ordered trials, and on to their fixations."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions, gaze_files
from oculo_analysis.readers import detection, naming
from oculo_analysis.readers.cutting import apply_design
from oculo_analysis.readers.design import Design
from oculo_analysis.readers.design_table import read_design
from oculo_analysis.readers.eyes import keep_one_eye
from oculo_analysis.readers.formats import read_file
from oculo_analysis.readers.model import Account, Floats, Progress, Samples, Trial, natural
from oculo_analysis.readers.ordering import in_order

Sources = Sequence[str | Path] | str | Path | pd.DataFrame
DesignTable = str | Path | pd.DataFrame | None


@dataclass
class Collection:
    trials: list[Trial]
    kinds: dict[Path, str]
    account: Account


def collect(
    sources: Sources,
    options: ReadOptions | None,
    design: DesignTable,
    progress: Progress | None,
    *,
    strict: bool = False,
) -> Collection:
    """Reads the files and applies the design table. With `strict`, refuses a row that looks mistyped."""
    options, account = options or ReadOptions(), Account()
    design = Path(design).expanduser() if isinstance(design, str) else design
    rows = None if design is None else read_design(design, account)
    trials: list[Trial] = []
    kinds = {}
    inputs = _inputs(sources, design)
    for done, given in enumerate(inputs, start=1):
        for source, kind, found in read_file(given, options, account):
            kinds[source.path] = kind
            if not found:
                account.note("A file has no rows of gaze", source.path.name)
            if all(trial.order is not None for trial in found):  # A file's own order holds only within it.
                found.sort(key=lambda trial: trial.order or 0)
            for trial in found:
                trial.order = None
            trials += found
        if progress:
            progress("Reading files", done, len(inputs))
    naming.name_from_paths(trials, account)
    bound = Design(*rows, trials) if rows else None
    naming.refuse_copies(trials)
    keep_one_eye(trials, options.eye, account)
    if bound:
        trials = apply_design(trials, bound, account)
        bound.check_use(trials, account, strict)
    groups: dict[str, str] = {}
    for trial in trials:
        trial.phase = trial.phase or "habituation"
        trial.group = groups.setdefault(trial.group.casefold(), trial.group)
        place(trial, trial.size)
    return Collection(in_order(trials, account), kinds, account)


def place(trial: Trial, size: tuple[float, float] | None) -> None:
    """Works out the stimulus's corner from its size: around its centre, or on a screen that it fills."""
    if size and not trial.corner:
        if trial.centre:
            trial.corner = trial.centre[0] - size[0] / 2, trial.centre[1] - size[1] / 2
        elif size == trial.screen:
            trial.corner = 0.0, 0.0


def fixations_of(trials: list[Trial], account: Account, progress: Progress | None) -> list[Floats]:
    """Each trial's fixations in time order, as rows of onset_ms, duration_ms, x and y.

    Onsets and positions count from the stimulus's onset and corner, else the trial's start and the screen.
    """
    detected = _detect(trials, account, progress)
    found = []
    for trial in trials:
        tracks = [track for tracks in trial.tracks.values() for track in tracks]
        rows = np.concatenate(
            [np.empty((0, 4)), *(detected[t] if isinstance(t, Samples) else t for t in tracks)]
        )
        rows = rows[np.searchsorted(np.ravel(trial.windows), rows[:, 0], "right") % 2 == 1]
        if (lost := np.isnan(rows).any(axis=1)).any():
            account.dropped[trial.participant, "without a position"] += int(lost.sum())
        rows = rows[~lost]
        rows[:, 0] -= trial.start_ms if trial.onset_ms is None else trial.onset_ms
        if trial.fractions and trial.screen:
            rows[:, 2:] *= trial.screen
        if trial.corner and trial.in_pixels:
            rows[:, 2:] -= trial.corner
        rows[:, :2], rows[:, 2:] = rows[:, :2].round(3), rows[:, 2:].round(6)
        found.append(rows[rows[:, 0].argsort(kind="stable")] + 0.0)  # Adding zero turns -0 into 0.
    return found


def _inputs(sources: Sources, design: Path | pd.DataFrame | None) -> Sequence[Path | pd.DataFrame]:
    if isinstance(sources, pd.DataFrame):
        return [sources]
    files = gaze_files([sources] if isinstance(sources, str | Path) else sources)
    files = [
        file for file in files if not (isinstance(design, Path) and filecmp.cmp(file, design, shallow=False))
    ]
    if not files:
        raise OculoError("No gaze file was given. Name a file, a folder or a wildcard.")
    return sorted(files, key=lambda file: natural(str(file.resolve())))


def _detect(trials: list[Trial], account: Account, progress: Progress | None) -> dict[Samples, Floats]:
    raw = {
        track: trial
        for trial in trials
        for tracks in trial.tracks.values()
        for track in tracks
        if isinstance(track, Samples)
    }
    done, total = 0, sum(len(samples.time_ms) for samples in raw)
    if raw and progress:
        progress("Finding fixations", done, total)
    detected = {}
    for samples, trial in raw.items():
        pieces = []
        for fixations, count in detection.detect(samples, trial.screen):
            pieces.append(fixations)
            done += count
            if progress:
                progress("Finding fixations", done, total)
        detected[samples] = np.concatenate(pieces)
        if len(samples.time_ms) > 20:
            rate = float(f"{samples.rate_hz:.2g}")
            account.note(f"I2MC found the fixations, in raw samples at about {rate:g} Hz", trial.participant)
    return detected
