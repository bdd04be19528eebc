"""Applies a design table: cuts recordings into trials, and gives each trial what the table says of it."""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any

from oculo.errors import OculoError
from oculo_analysis.readers.design.matching import BoundDesign
from oculo_analysis.readers.design.table import COVARIATE
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.trials import Interval, Presentation, Span, Trial, grouped


def apply_design(trials: list[Trial], design: BoundDesign, log: ReadingLog) -> list[Trial]:
    """The trials as the design table has them. Gaze outside every cut goes into trials to skip."""
    names = {(trial.participant, trial.name) for trial in trials}
    designed = []
    for recording in grouped(trials, lambda trial: trial.recording).values():
        if len(recording) > 1 and not all(trial.span.running_clock for trial in recording):
            for trial in recording:  # Each has a clock of its own, so it can be trimmed but not divided.
                designed += _cut([trial], _spans([trial], [], design))
            continue
        first = recording[0]
        # A row without a file, for a trial that another of the participant's files has, is about that one.
        new = [
            row.trial
            for row in design.cut_rows(first.recording)
            if row.file or (first.participant, row.trial) not in names
        ]
        designed += _cut(recording, _within(recording, _spans(recording, new, design), design, log))
    return [trial if trial.leftover else _with_values(trial, design.values_for(trial)) for trial in designed]


def _spans(recording: list[Trial], new_names: list[str], design: BoundDesign) -> dict[str, Interval]:
    """The start and end of each cut, in time order. One without an end runs up to the next."""
    own = {trial.name: trial for trial in recording}
    spans = []
    for name in dict.fromkeys([*own, *new_names]):
        values = design.merge([row for row in design.rows_for(recording[0].recording, name) if row.cuts])
        if "start_ms" in values or "end_ms" in values:
            trial = own.get(name, recording[0])
            open_end = trial.span.end_ms if name in own and len(own) > 1 else math.inf
            spans.append((values.get("start_ms", trial.span.start_ms), values.get("end_ms"), open_end, name))
    spans.sort(key=lambda span: span[0])
    cuts = {}
    for (start, end, open_end, name), following in zip(spans, [*spans[1:], None], strict=False):
        if following and (following[0] == start or (end is not None and following[0] < end)):
            raise OculoError(
                f"{design.name}: the trials {name} and {following[3]} of {recording[0].recording.file} "
                "overlap. Correct their start_ms and end_ms, which are on the file's own clock."
            )
        cuts[name] = (start, min(open_end, following[0] if following else math.inf) if end is None else end)
    return cuts


def _within(
    recording: list[Trial], cuts: dict[str, Interval], design: BoundDesign, log: ReadingLog
) -> dict[str, Interval]:
    """Leaves out cuts that the recording never reached, as when an infant stopped early."""
    first, last = min(t.span.start_ms for t in recording), max(t.span.end_ms for t in recording)
    kept = {name: (start, end) for name, (start, end) in cuts.items() if start <= last and end > first}
    if cuts and not kept:
        raise OculoError(
            f"{design.name}: start_ms and end_ms lie outside {recording[0].recording.file}, whose clock "
            f"runs from {first:.0f} to {last:.0f} ms. Give times on that clock."
        )
    if len(kept) < len(cuts):
        log.note("Trials cut from beyond the recording are left out", recording[0].participant)
    return kept


def _cut(recording: list[Trial], cuts: dict[str, Interval]) -> list[Trial]:
    """A cut takes after its home: the trial of the file that it overlaps most."""
    if not cuts:
        return recording
    homes = {name: max(recording, key=lambda trial: _overlap(trial, span)) for name, span in cuts.items()}
    cuts_from = Counter(homes.values())
    trials = []
    for name, (start, end) in cuts.items():
        home = homes[name]
        sources = [source for source in recording if source is home or _overlap(source, (start, end)) >= 0]
        tracks = tuple(track for source in sources for track in source.tracks)
        tracking = tuple({id(each): each for source in sources for each in source.tracking}.values())
        divided = name != home.name or cuts_from[home] > 1
        span = Span(start, end, divided or home.span.running_clock)
        trial = replace(home, name=name, tracks=tracks, tracking=tracking, windows=((start, end),), span=span)
        if divided and home.recorded.axes.medium != "scene":  # A scene video runs on through the cuts.
            trial = replace(trial, shown=replace(home.shown, onset_ms=None))
            if home.phase == "skip":
                trial = replace(trial, phase="", shown=Presentation(screen=home.shown.screen))
        trials.append(trial)
    edges = [-math.inf, *(edge for cut in cuts.values() for edge in cut), math.inf]
    between = tuple(pairwise(edges))[::2]
    for source in recording:
        span = source.span._replace(running_clock=trials[0].span.running_clock)
        rest = replace(source, windows=between, span=span)
        covered = any(start <= span.start_ms and span.end_ms <= end for start, end in cuts.values())
        if source in cuts_from or source.name in cuts or covered:
            rest = replace(rest, name=f"rest of {source.name}", phase="skip", leftover=True)
        trials.append(rest)
    return trials


def _overlap(trial: Trial, span: Interval) -> float:
    return min(trial.span.end_ms, span[1]) - max(trial.span.start_ms, span[0])


def _with_values(trial: Trial, values: dict[str, Any]) -> Trial:
    shown = replace(trial.shown, stimulus=values.get("stimulus", trial.shown.stimulus))
    if (shown.stimulus != trial.shown.stimulus or shown.fills) and ("left" in values or "position" in values):
        shown = replace(shown, size=None, fills=False)
    if "onset_ms" in values:
        shown = replace(shown, onset_ms=trial.span.start_ms + values["onset_ms"])
    if "width" in values:
        shown = replace(shown, size=(values["width"], values["height"]))
    if "left" in values:
        shown = replace(shown, corner=(values["left"], values["top"]))
    elif "position" in values:
        if not (screen := shown.screen):
            raise OculoError(
                f"The design table's position '{values['position']}' needs the screen's size, which "
                f"{trial.recording.file} does not state. Give it, as in --screen 1920x1080."
            )
        size = screen if values["position"] == "fill" else shown.size
        shown = replace(shown, corner=None, centre=(screen[0] / 2, screen[1] / 2), size=size)
    labels = {name: values[name] for name in ("phase", "group", "order") if name in values}
    covariates = {name.removeprefix(COVARIATE): values[name] for name in values if name.startswith(COVARIATE)}
    return replace(trial, shown=shown, covariates=covariates, **labels)
