"""Divides a recording's samples among the trials that its messages or events mark."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from oculo_analysis.readers.trials import RecordedTrial, Samples, Span


def divided(whole: RecordedTrial, marked: list[RecordedTrial]) -> Iterator[RecordedTrial]:
    """Each marked trial with the samples in its span, and those in between as trials to skip."""
    if marked == [whole]:
        yield whole
        return
    numbers, reached_ms = count(1), whole.span.start_ms
    prefix = f"{whole.name} " * bool(whole.name)
    for trial in [*marked, None]:
        start_ms = min(trial.span.start_ms if trial else math.inf, whole.span.end_ms)
        gap = _within(replace(whole, span=Span(reached_ms, start_ms, running_clock=True)))
        if any(isinstance(track, Samples) and len(track.time_ms) > 1 for track in gap.tracks.values()):
            yield replace(gap, name=f"{prefix}gap {next(numbers)}", phase="skip")
        if trial and trial.span.start_ms < whole.span.end_ms and trial.span.end_ms > whole.span.start_ms:
            yield _within(trial)
            reached_ms = trial.span.end_ms


def _within(trial: RecordedTrial) -> RecordedTrial:
    start_ms, end_ms, _ = trial.span
    raw = {eye: track for eye, track in trial.tracks.items() if isinstance(track, Samples)}
    return replace(trial, tracks={eye: track.between(start_ms, end_ms) for eye, track in raw.items()})
