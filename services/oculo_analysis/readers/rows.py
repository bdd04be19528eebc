"""Gathers a table's rows into trials: the part that every tabular reader shares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.model import PHASES, Account, Trial
from oculo_analysis.readers.table import Layout, Table

LABELS: Layout = {name: (name,) for name in ("participant", "trial", "stimulus", "phase", "group")}
"""What any table may say of a trial. A reader overrides those that its vendor has names for."""
FIXATION = ["onset_ms", "duration_ms", "x", "y"]
MAX_TRIAL_NAMES = 100_000

_KEYS = ("participant", "session", "trial")
PLACEMENT = ("stimulus_left", "stimulus_top", "shown_width", "shown_height")
_PER_TRIAL = ["stimulus", "phase", "group", "order", "recorded", "screen_width", "screen_height", *PLACEMENT]
_PER_TRIAL += ["coordinates", "trial_start_ms", "stimulus_onset_ms"]
_EYES = {"l": "left", "left": "left", "r": "right", "right": "right"}
_EYES |= dict.fromkeys(["", "b", "both", "binocular", "average"], "")

Where = slice | NDArray[np.intp]


@dataclass
class Rows:
    """A table's columns under our names, indexed by line, with what is needed to report on them."""

    table: Table
    columns: Mapping[str, int]
    data: pd.DataFrame
    options: ReadOptions
    account: Account

    def note(self, sentence: str) -> None:
        self.account.note(sentence, self.table.source.path.name)

    def header(self, name: str) -> str:
        return self.table.headers[self.columns[name]]

    def refuse(self, name: str, wrong: "pd.Series[bool]", problem: str) -> None:
        self.table.refuse(wrong, self.columns[name], problem)

    def need_values(self, *names: str) -> None:
        for name in names:
            if name in self.columns:
                cells = self.data[name]
                self.refuse(
                    name, cells.isna() | (cells == ""), "the value is missing. Fill it in, or remove the row"
                )

    def translate(self, name: str, words: Mapping[str, str]) -> None:
        """Replaces a column's words, in any letter case, and refuses others."""
        if name in self.data:
            cells = self.data[name]
            meanings = sorted(set(words.values()))
            for word in cells.unique():
                if word.casefold() not in words:
                    self.refuse(
                        name, cells == word, f"{word!r} is none of {', '.join(filter(None, meanings))}"
                    )
            codes = [meanings.index(words.get(word.casefold(), meanings[0])) for word in cells.cat.categories]
            self.data[name] = pd.Categorical.from_codes(
                np.array(codes, np.int8)[cells.cat.codes], pd.Index(meanings)
            )

    def trials(self) -> Iterator[tuple[Trial, dict[str, Any], dict[str, Where]]]:
        """In order of appearance: each trial, its per-trial values, and the positions of each eye's rows."""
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
            yield self._trial(values), values, by_eye

    def fixation_trials(self, *, running_clock: bool = False) -> list[Trial]:
        """Trials from rows that are each one fixation, in milliseconds, with NaN for a lost position."""
        self.need_values("onset_ms", "duration_ms")
        self.refuse("duration_ms", self.data["duration_ms"] < 0, "a duration can't be negative")
        fixations = self.data[FIXATION].to_numpy(float)
        trials = []
        for trial, _, by_eye in self.trials():
            trial.tracks = {eye: [fixations[where]] for eye, where in by_eye.items()}
            mine = np.concatenate([fixations[where] for where in by_eye.values()])
            if running_clock:
                trial.running_clock, trial.start_ms = True, mine[:, 0].min()
            trial.end_ms = (mine[:, 0] + mine[:, 1]).max()
            trials.append(trial)
        return trials

    def _trial(self, values: dict[str, Any]) -> Trial:
        def pair(first: str, second: str) -> tuple[float, float] | None:
            return (values[first], values[second]) if first in values and second in values else None

        return Trial(
            name=values.get("trial", ""),
            order=values.get("order"),
            start_ms=values.get("trial_start_ms", 0.0),
            onset_ms=values.get("stimulus_onset_ms"),
            corner=pair("stimulus_left", "stimulus_top"),
            size=pair("shown_width", "shown_height"),
            screen=pair("screen_width", "screen_height"),
            fractions=values.get("coordinates") == "screen_fraction",
            **{
                name: values.get(name, "")
                for name in ("participant", "stimulus", "phase", "group", "session", "recorded")
            },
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


def read_rows(
    table: Table,
    columns: Mapping[str, int],
    numbers: tuple[str, ...],
    options: ReadOptions,
    account: Account,
    **how: Any,
) -> Rows:
    """Reads the columns. Those of a fixation or a placement are numbers, as are those in `numbers`."""
    data = table.read(columns, {*FIXATION, *PLACEMENT, *numbers}, **how)
    return Rows(table, columns, data, options, account)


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
