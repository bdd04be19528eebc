"""Gathers a table's rows into trials: the part that every tabular reader shares."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.axes import LISTED_AXES, Axes
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.tabular.rows import Rows
from oculo_analysis.readers.tabular.table import Layout, Table
from oculo_analysis.readers.trials import PHASES, XY, Presentation, RecordedTrial, Recording, Span

LABELS: Layout = {name: (name,) for name in ("participant", "trial", "stimulus", "phase", "group")}
"""What any table may say of a trial. A reader overrides those that its vendor has names for."""
FIXATION = ["onset_ms", "duration_ms", "x", "y"]
MAX_TRIAL_NAMES = 100_000
ON_STIMULUS = {"stimulus_left": 0.0, "stimulus_top": 0.0}

_KEYS = ("participant", "session", "trial")
PLACEMENT = ("stimulus_left", "stimulus_top", "shown_width", "shown_height")
FILE_FRAME = (*PLACEMENT, "trial_start_ms", "stimulus_onset_ms")
"""Where and when a trial was, on the file's own screen and clock."""
_PER_TRIAL = ["stimulus", "phase", "group", "order", "date", "screen_width", "screen_height"]
_PER_TRIAL += ["coordinates", *FILE_FRAME]
_EYES = {"l": "left", "left": "left", "r": "right", "right": "right"}
_EYES |= dict.fromkeys(["", "b", "both", "binocular", "average"], "")

Where = slice | NDArray[np.intp]


@dataclass
class GazeRows(Rows):
    options: ReadOptions
    log: ReadingLog
    defaults: dict[str, Any] = field(default_factory=dict)
    """Per-trial values that hold for the whole file, wherever no column gives them."""
    axes: Axes = Axes()  # noqa: RUF009

    def note(self, sentence: str) -> None:
        self.log.note(sentence, self.table.source.path.name)

    def state_screen(self, size: str) -> None:
        """Takes it as files write it, as in "1920 x 1080". Anything else says nothing."""
        if match := re.fullmatch(r"\W*([1-9]\d{1,4})[\Wx]+([1-9]\d{1,4})\W*", size):
            self.defaults |= {"screen_width": float(match[1]), "screen_height": float(match[2])}

    def trials(self) -> Iterator[tuple[RecordedTrial, dict[str, Where]]]:
        """In order of appearance: each trial, without its gaze, and the positions of each eye's rows."""
        self.translate("phase", {phase: phase for phase in ("", *PHASES)})
        self.translate("eye", _EYES)
        if self.data.empty:
            return
        if "trial" in self.data and self.data["trial"].nunique() > MAX_TRIAL_NAMES:
            raise OculoError(
                f"{self.table.source} has over {MAX_TRIAL_NAMES:,} different trials. Check that the right "
                "column is read as the trial, with --column trial=NAME."
            )
        keys = [name for name in _KEYS if name in self.data]
        described = keys + [name for name in _PER_TRIAL if name in self.data]
        starts = np.flatnonzero(changes(self.data, described))
        runs = self.data[described].iloc[starts]
        records = runs.to_dict("records") if described else [{}]
        found: dict[tuple[str, ...], tuple[dict[str, Any], list[slice]]] = {}
        for line, run, start, stop in zip(
            runs.index, records, starts, [*starts[1:], len(self.data)], strict=True
        ):
            values, spans = found.setdefault(tuple(run[name] for name in keys), ({}, []))
            spans.append(slice(start, stop))
            for name, value in run.items():
                if value != "" and not pd.isna(value) and values.setdefault(str(name), value) != value:
                    self._refuse_change(line, str(name), values[str(name)], value)
        eyes = self.data["eye"].cat if "eye" in self.data else None
        eye_codes = np.empty(0) if eyes is None else eyes.codes.to_numpy()
        for values, spans in found.values():
            where: Where = spans[0] if len(spans) == 1 else np.r_[tuple(spans)]
            by_eye = {"": where}
            if eyes is not None:
                mine = eye_codes[where]
                by_eye = {
                    eyes.categories[code]: _compact(np.r_[where][mine == code]) for code in pd.unique(mine)
                }
            yield self._trial(self.defaults | values), by_eye

    def fixation_trials(self) -> list[RecordedTrial]:
        """Trials from rows that are each one fixation, in milliseconds, with NaN for a lost position."""
        self.need_values("onset_ms", "duration_ms")
        self.refuse("duration_ms", self.data["duration_ms"] < 0, "a duration can't be negative")
        if "onset_ms" not in self.data:
            self.note("With no onsets given, each fixation is taken to start as the one before it ends")
            durations_ms = self.data["duration_ms"]
            self.data["onset_ms"] = durations_ms.groupby(self.sequences()).cumsum() - durations_ms
        fixations = self.data[FIXATION].to_numpy(float)
        trials = []
        for trial, by_eye in self.trials():
            tracks = {eye: fixations[where] for eye, where in by_eye.items()}
            end_ms = max((track[:, 0] + track[:, 1]).max() for track in tracks.values())
            trials.append(replace(trial, tracks=tracks, span=trial.span._replace(end_ms=end_ms)))
        return trials

    def sequences(self) -> "pd.Series[int]":
        """Is equal for the rows of one eye in one trial."""
        keys = [name for name in (*_KEYS, "eye") if name in self.data]
        return self.data.groupby(keys, observed=True).ngroup() if keys else pd.Series(0, self.data.index)

    def _trial(self, values: dict[str, Any]) -> RecordedTrial:
        def pair(first: str, second: str) -> XY | None:
            return (values[first], values[second]) if first in values and second in values else None

        source, who = self.table.source, (values.get(name, "") for name in ("participant", "session", "date"))
        axes = LISTED_AXES.get(values.get("coordinates", ""), self.axes)
        return RecordedTrial(
            Recording(source.path, source.sheet, *who),
            name=values.get("trial", ""),
            phase=values.get("phase", ""),
            group=values.get("group", ""),
            order=values.get("order"),
            shown=Presentation(
                values.get("stimulus", ""),
                values.get("stimulus_onset_ms"),
                corner=pair("stimulus_left", "stimulus_top"),
                size=pair("shown_width", "shown_height"),
                screen=pair("screen_width", "screen_height"),
                fills=values.get("fills", axes.medium != "screen" and axes.needs_size),
            ),
            span=Span(values.get("trial_start_ms", 0.0)),
            axes=axes,
        )

    def _refuse_change(self, line: int, name: str, before: object, now: object) -> None:
        problem = f"{now!r} follows {before!r} within one trial. Give each trial a name of its own"
        if name in self.columns:
            raise self.table.fault(line, self.columns[name], problem)
        raise OculoError(f"{self.table.source}, line {line}: {problem}.")


def _compact(places: NDArray[np.intp]) -> Where:
    """Evenly spaced rows, as when eyes take turns, can be had without a copy."""
    step = places[1] - places[0] if len(places) > 1 else 1
    return slice(places[0], places[-1] + 1, step) if (np.diff(places) == step).all() else places


@dataclass(frozen=True)
class GazeTable(Table):
    """A table that may hold gaze, with what the user says of it. This is all that a reader is given."""

    options: ReadOptions
    log: ReadingLog
    with_tracking: bool = False
    """Whether the samples behind a tracker's own fixations are wanted."""

    def columns(self, layout: Layout, *needed: str) -> dict[str, int]:
        """The position of each column of the layout that is here, under its own header or by --column."""
        found = self.find(layout, self.options.columns)
        self.require(found, layout, *needed)
        return found

    def rows(self, columns: Mapping[str, int], *numbers: str, **how: Any) -> GazeRows:
        """Reads the columns. Those of a fixation or a placement are numbers, as are `numbers`."""
        data = self.read(columns, {*FIXATION, *PLACEMENT, *numbers}, **how)
        rows = GazeRows(self, columns, data, self.options, self.log)
        for side in {"shown_width", "screen_width"} & set(data):
            rows.refuse(
                side,
                data[side].between(1, 8, "neither"),
                "that is too few pixels. Write it without thousands marks",
            )
        return rows


def changes(data: pd.DataFrame, names: list[str]) -> NDArray[np.bool_]:
    """Marks the first row, and each that differs from the one above in any of these columns."""
    changed = np.zeros(len(data), bool)
    changed[:1] = True
    codes: NDArray[np.integer]
    for name in names:
        column = data[name]
        if column.dtype == np.float64:
            codes = column.to_numpy().view(np.int64)  # As bits, NaN equals itself.
        else:
            codes = column.astype("category").cat.codes.to_numpy()
        changed[1:] |= codes[1:] != codes[:-1]
    return changed


def number_trials(data: pd.DataFrame, starts: NDArray[np.bool_]) -> None:
    """Adds a trial column that counts from 1 within each participant's session, rising at each start."""
    keys = [name for name in _KEYS[:2] if name in data]
    firsts = np.flatnonzero(starts | changes(data, keys))
    counts = data[keys].iloc[firsts].groupby(keys or np.zeros(len(firsts)), observed=True).cumcount()
    codes = np.repeat(counts.to_numpy(np.int32), np.diff([*firsts, len(data)]).astype(int))
    data["trial"] = pd.Categorical.from_codes(codes, pd.Index([str(n + 1) for n in range(len(firsts))]))
