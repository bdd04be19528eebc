"""Puts each participant's trials in the order in which they were seen."""

import warnings

import pandas as pd

from oculo.errors import OculoError
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.naming import path_parts
from oculo_analysis.readers.trials import Trial, grouped, natural


def in_order(trials: list[Trial], log: ReadingLog) -> list[Trial]:
    """Sorts each participant's trials by the design table's order, recording time or first appearance."""
    ordered = []
    for participant, theirs in grouped(trials, lambda trial: trial.participant).items():
        recordings = list(grouped(theirs, lambda trial: trial.recording).values())
        rules = []
        if len(recordings) > 1:
            recordings, rule = _recordings_in_order(recordings)
            rules.append(rule)
        for recording in recordings:
            if timed := all(trial.span.running_clock for trial in recording):
                recording.sort(key=lambda trial: trial.span.start_ms)
            if len(recording) > 1:
                rules.append("recording time" if timed else "first appearance")
        mine = [trial for recording in recordings for trial in recording]
        if any(trial.order is not None for trial in mine):
            mine, rules = _by_design(mine), ["the design table"]
        if rules:
            log.note(f"Trials are ordered by {', then '.join(dict.fromkeys(rules))}", participant)
        ordered += mine
    return ordered


def _recordings_in_order(recordings: list[list[Trial]]) -> tuple[list[list[Trial]], str]:
    """By date only where it makes no difference whether the day or the month is written first."""
    recordings.sort(key=lambda trials: natural("/".join(path_parts(trials[0].recording.file))))
    written = [trials[0].recording.date for trials in recordings]
    with warnings.catch_warnings(action="ignore"):
        dates = [
            pd.to_datetime(written, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
            for day_first in (True, False)
        ]
    orders = {tuple(reading.argsort()) for reading in dates if reading.is_unique and not reading.hasnans}
    if len(orders) == 1:
        return [recordings[place] for place in orders.pop()], "recording time"
    several_files = len({trials[0].recording.file for trials in recordings}) > 1
    return recordings, "file name" if several_files else "first appearance"


def _by_design(trials: list[Trial]) -> list[Trial]:
    for trial in trials:
        if trial.order is None and trial.phase != "skip":
            raise OculoError(
                f"The design table gives no order for {trial}, though it does for that participant's other "
                "trials. Give an order for all of them, or for none. To leave a trial out, keep its row and "
                "set its phase to skip."
            )
    return sorted(trials, key=lambda trial: (trial.order is None, trial.order))
