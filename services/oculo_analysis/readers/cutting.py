"""Applies a design table: cuts recordings into trials, and gives each trial what the table says of it."""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any

from oculo.errors import OculoError
from oculo_analysis.readers.design import Design
from oculo_analysis.readers.model import Account, Pair, Track, Trial
from oculo_analysis.readers.naming import grouped


def apply_design(trials: list[Trial], design: Design, account: Account) -> list[Trial]:
    """The trials as the design table has them. Gaze outside every cut goes into trials to skip."""
    names = {(trial.participant, trial.name) for trial in trials}
    designed = []
    for recording in grouped(trials, lambda trial: trial.recording).values():
        if len(recording) > 1 and not all(trial.running_clock for trial in recording):
            for trial in recording:  # Each has a clock of its own, so it can be trimmed but not divided.
                designed += _cut([trial], _spans([trial], [], design))
            continue
        first = recording[0]
        # A row without a file, for a trial that another of the participant's files has, is about that one.
        new = [
            row.trial
            for row in design.cut_rows(first)
            if row.file or (first.participant, row.trial) not in names
        ]
        designed += _cut(recording, _within(recording, _spans(recording, new, design), design, account))
    for trial in designed:
        if not trial.leftover:
            _assign(trial, design.values_for(trial))
    return designed


def _spans(recording: list[Trial], new_names: list[str], design: Design) -> dict[str, Pair]:
    """The start and end of each cut, in time order. One without an end runs up to the next."""
    own = {trial.name: trial for trial in recording}
    spans = []
    for name in dict.fromkeys([*own, *new_names]):
        values = design.merge([row for row in design.rows_for(recording[0], name) if row.cuts])
        if "start_ms" in values or "end_ms" in values:
            trial = own.get(name, recording[0])
            open_end = trial.end_ms if name in own and len(own) > 1 else math.inf
            spans.append((values.get("start_ms", trial.start_ms), values.get("end_ms"), open_end, name))
    spans.sort(key=lambda span: span[0])
    cuts = {}
    for (start, end, open_end, name), following in zip(spans, [*spans[1:], None], strict=False):
        if following and (following[0] == start or (end is not None and following[0] < end)):
            raise OculoError(
                f"{design.name}: the trials {name} and {following[3]} of {recording[0].file} overlap. "
                "Correct their start_ms and end_ms, which are on the file's own clock."
            )
        cuts[name] = (start, min(open_end, following[0] if following else math.inf) if end is None else end)
    return cuts


def _within(
    recording: list[Trial], cuts: dict[str, Pair], design: Design, account: Account
) -> dict[str, Pair]:
    """Leaves out cuts that the recording never reached, as when an infant stopped early."""
    first, last = min(trial.start_ms for trial in recording), max(trial.end_ms for trial in recording)
    kept = {name: (start, end) for name, (start, end) in cuts.items() if start <= last and end > first}
    if cuts and not kept:
        raise OculoError(
            f"{design.name}: start_ms and end_ms lie outside {recording[0].file}, whose clock runs from "
            f"{first:.0f} to {last:.0f} ms. Give times on that clock."
        )
    if len(kept) < len(cuts):
        account.note("Trials cut from beyond the recording are left out", recording[0].participant)
    return kept


def _cut(recording: list[Trial], cuts: dict[str, Pair]) -> list[Trial]:
    """A cut takes after its home: the trial of the file that it overlaps most."""
    if not cuts:
        return recording
    homes = {name: max(recording, key=lambda trial: _overlap(trial, span)) for name, span in cuts.items()}
    cuts_from = Counter(homes.values())
    trials = []
    for name, (start, end) in cuts.items():
        home = homes[name]
        tracks: dict[str, list[Track]] = {}
        for source in recording:
            if source is home or _overlap(source, (start, end)) >= 0:
                for eye, eye_tracks in source.tracks.items():
                    tracks.setdefault(eye, []).extend(eye_tracks)
        trial = replace(home, name=name, tracks=tracks, windows=((start, end),), start_ms=start, end_ms=end)
        if name != home.name or cuts_from[home] > 1:
            trial.onset_ms, trial.running_clock = None, True
            if home.phase == "skip":
                trial.phase, trial.stimulus, trial.corner, trial.size = "", "", None, None
        trials.append(trial)
    edges = [-math.inf, *(edge for span in cuts.values() for edge in span), math.inf]
    between = tuple(pairwise(edges))[::2]
    for source in recording:
        rest = replace(source, windows=between, running_clock=trials[0].running_clock)
        covered = any(start <= source.start_ms and source.end_ms <= end for start, end in cuts.values())
        if source in cuts_from or source.name in cuts or covered:
            rest.name, rest.phase, rest.leftover = f"rest of {source.name}", "skip", True
        trials.append(rest)
    return trials


def _overlap(trial: Trial, span: Pair) -> float:
    return min(trial.end_ms, span[1]) - max(trial.start_ms, span[0])


def _assign(trial: Trial, values: dict[str, Any]) -> None:
    other_stimulus = values.get("stimulus", trial.stimulus) != trial.stimulus
    if other_stimulus and ("left" in values or "position" in values):
        trial.size = None
    for name in ("stimulus", "phase", "group", "order"):
        setattr(trial, name, values.get(name, getattr(trial, name)))
    if "onset_ms" in values:
        trial.onset_ms = trial.start_ms + values["onset_ms"]
    if "width" in values:
        trial.size = values["width"], values["height"]
    if "left" in values:
        trial.corner = values["left"], values["top"]
    elif "position" in values:
        if not trial.screen:
            raise OculoError(
                f"The design table's position '{values['position']}' needs the screen's size, which "
                f"{trial.file} does not state. Give it, as in --screen 1920x1080."
            )
        trial.corner, trial.centre = None, (trial.screen[0] / 2, trial.screen[1] / 2)
        if values["position"] == "fill":
            trial.size = trial.screen
