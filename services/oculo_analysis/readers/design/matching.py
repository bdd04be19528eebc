"""Matches a design table's rows to trials."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

from oculo.errors import OculoError
from oculo_analysis.formatting import listed
from oculo_analysis.readers.design.table import KEYS, DesignRow
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.naming import path_parts
from oculo_analysis.readers.trials import RecordedTrial, Recording, Trial, grouped

_RowKey = tuple[Path | None, str, str]
_PLACES = ("left", "top", "position")


class BoundDesign:
    """A design table, bound to a study's trials."""

    def __init__(self, name: str, rows: list[DesignRow], trials: list[RecordedTrial]) -> None:
        self.name, self._rows = name, rows
        self._matched: set[DesignRow] = set()
        self._heeded: dict[DesignRow, set[str]] = defaultdict(set)
        self._outranked: dict[DesignRow, set[str]] = defaultdict(set)
        by_file = grouped(trials, lambda trial: trial.recording.file)
        find = _file_finder(by_file)
        files = {pattern: find(pattern) for pattern in {row.file for row in rows} if pattern}
        self._names = self._participants(files, by_file)
        participant_for = _speller(trial.participant for trial in self.named(trials))
        trial_for = _speller(trial.name for trial in trials)
        self._index: dict[_RowKey, list[DesignRow]] = {}
        self._cuts: dict[tuple[Path | None, str], list[DesignRow]] = {}
        for row in rows:
            row.participant, row.trial = participant_for(row.participant), trial_for(row.trial)
            for file in files.get(row.file, [None]):
                self._index.setdefault((file, row.participant, row.trial), []).append(row)
                if row.cuts and row.trial:
                    self._cuts.setdefault((file, row.participant), []).append(row)

    def named(self, trials: list[RecordedTrial]) -> list[RecordedTrial]:
        """The trials under the participants' names that the table gives their files."""
        return [trial.of(self._names.get(trial.recording.file, trial.participant)) for trial in trials]

    def cut_rows(self, recording: Recording) -> list[DesignRow]:
        """The rows that name a stretch of this recording."""
        keys = product((None, recording.file), ("", recording.participant))
        return [row for key in keys for row in self._cuts.get(key, [])]

    def rows_for(self, recording: Recording, name: str) -> list[DesignRow]:
        """The rows that match a trial of this name in this recording."""
        keys = product((None, recording.file), ("", recording.participant), ("", name))
        return [row for key in keys for row in self._index.get(key, [])]

    def merge(self, rows: list[DesignRow]) -> dict[str, Any]:
        """A row with more keys overrides one with fewer. Between equals, skip wins, and others must agree."""
        chosen: dict[str, DesignRow] = {}
        for row in sorted(
            rows, key=lambda row: (-sum(row.keys), row.values.get("phase") != "skip", row.line)
        ):
            for name, value in row.values.items():
                rival = chosen.get(name) or next(
                    (chosen[n] for n in _PLACES if name in _PLACES and n in chosen), row
                )
                if rival is row or rival.values.get(name) == value:
                    chosen.setdefault(name, row)
                    self._heeded[row].add(name)
                elif (name, rival.values.get(name)) == ("phase", "skip"):
                    continue
                elif sum(rival.keys) > sum(row.keys):
                    self._outranked[row].add(name)
                else:
                    raise OculoError(
                        f"{self.name}, lines {rival.line} and {row.line}, disagree on a trial's {name}. "
                        "Remove one, or fill in more of file, participant and trial in the row that should "
                        "win."
                    )
        return {name: row.values[name] for name, row in chosen.items()}

    def values_for(self, trial: Trial) -> dict[str, Any]:
        """Only a row that names it can bring back a trial that its file skips, such as a calibration."""
        rows = self.rows_for(trial.recording, trial.name)
        self._matched.update(rows)
        values = self.merge(rows)
        if trial.phase == "skip" and not any(row.trial and "phase" in row.values for row in rows):
            values.pop("phase", None)
        return values

    def check_use(self, trials: list[Trial], log: ReadingLog, strict: bool) -> None:
        """A row that matches nothing is a typing slip, unless rows like it already cover every trial."""
        trials = [trial for trial in trials if trial.phase != "skip"]
        covered = Counter(
            keys for trial in trials for keys in {r.keys for r in self.rows_for(trial.recording, trial.name)}
        )
        idle = [row for row in self._rows if row not in self._matched]
        for row in idle:
            if len(idle) == len(self._rows) or (strict and covered[row.keys] < len(trials)):
                wanted = ", ".join(f"{name} {getattr(row, name)!r}" for name in KEYS if getattr(row, name))
                raise OculoError(
                    f"{self.name}, line {row.line}, matches no trial: there is none with {wanted}. Correct "
                    "or remove the row. `oculo design` lists the trials."
                )
        if idle:
            log.note(f"These lines of the design table match no trial: {listed(row.line for row in idle)}")
        for row in self._rows:
            if row in self._matched and (lost := self._without_effect(row)):
                if strict:
                    raise OculoError(
                        f"{self.name}, line {row.line}, has no effect on {listed(lost)}: rows that fill in "
                        "more of file, participant and trial override it. Empty those cells, here or there."
                    )
                log.note("These lines of the design table are overridden by others", row.line)

    def _without_effect(self, row: DesignRow) -> list[str]:
        """The row's cells that always lose. A row that matches everything holds defaults, so some may."""
        if not self._heeded[row]:
            return list(row.values)
        return sorted(self._outranked[row] - self._heeded[row]) if any(row.keys) else []

    def _participants(
        self, files: dict[str, list[Path]], by_file: dict[Path, list[RecordedTrial]]
    ) -> dict[Path, str]:
        """A participant that a row's files don't have is the name for the one participant that each has."""
        present = {file: {trial.participant for trial in trials} for file, trials in by_file.items()}
        namers: dict[Path, DesignRow] = {}
        for row in self._rows:
            if not (row.file and row.participant) or row.file.startswith("*"):
                continue
            known = {name for file in files[row.file] for name in present[file]}
            if all(len(present[file]) == 1 for file in files[row.file]):
                name = _speller(known)(row.participant)
                for file in files[row.file]:
                    if name in known and name not in present[file]:
                        continue
                    row.participant = name
                    if (first := namers.setdefault(file, row)).participant != name:
                        raise OculoError(
                            f"{self.name}, lines {first.line} and {row.line}, give {file} to two "
                            f"participants, {first.participant!r} and {name!r}. Give the same name in each "
                            "of its rows."
                        )
        return {file: row.participant for file, row in namers.items()}


def _file_finder(files: Iterable[Path]) -> Callable[[str], list[Path]]:
    """Finds files by the end of their path, in any case, or by wildcard. The extension is optional."""
    tails: dict[str, list[Path]] = {}
    for file in files:
        parts = [part.casefold() for part in path_parts(file)]
        for depth in range(1, len(parts) + 1):
            tail = "/".join(parts[-depth:]).replace("\\", "/").replace("//", "/")
            for spelling in {tail, tail.removesuffix(file.suffix.casefold())}:
                tails.setdefault(spelling, []).append(file)

    def find(pattern: str) -> list[Path]:
        pattern = re.sub(r"^(\.\.?/)+", "", pattern.casefold().replace("\\", "/"))
        alike = (tail for tail in tails if tail.count("/") == pattern.count("/"))
        matches = (
            [pattern] if pattern in tails or not {"*", "?"} & set(pattern) else fnmatch.filter(alike, pattern)
        )
        return list(dict.fromkeys(file for tail in matches for file in tails.get(tail, [])))

    return find


def _speller(names: Iterable[str]) -> Callable[[str], str]:
    """Restores a name that a spreadsheet or a typist has bent, such as 7 for 007, where only one fits."""

    def loosely(name: str) -> str:
        return name.lstrip("0") or "0" if name.isdecimal() else name.casefold()

    alike: dict[str, set[str]] = {}
    for name in names:
        alike.setdefault(loosely(name), set()).add(name)
    unique = {loose: min(spellings) for loose, spellings in alike.items() if len(spellings) == 1}
    return lambda name: unique.get(loosely(name), name)
