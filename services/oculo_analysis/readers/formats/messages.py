"""What an experiment's messages say of each trial. EyeLink and PyGaze scripts both log theirs this way."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import NamedTuple

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.formats.rows import LABELS
from oculo_analysis.readers.tabular.table import Aside, Table
from oculo_analysis.readers.trials import PHASES, RecordedTrial, grouped


class LoggedMessage(NamedTuple):
    sent_ms: float
    time_ms: float
    """When the thing that it reports happened: a message may carry an offset."""
    text: str


class TrialBounds(NamedTuple):
    first: int
    """The index of the first message since it opened."""
    opens_ms: float
    closes_ms: float


def timed_texts(table: Table, aside: Aside, matters: re.Pattern[str]) -> list[tuple[float, str]]:
    """The messages among a table's samples, in time order. One that `matters` must have a time."""
    for line, time, text in aside.rows:
        if math.isnan(time) and matters.match(text):
            raise table.fault(line, aside.columns["time"], "the message has no time. Fill it in")
    return sorted(
        ((time, text) for _, time, text in aside.rows if not math.isnan(time)), key=lambda each: each[0]
    )


def share_out(
    messages: Sequence[LoggedMessage],
    bounds: Sequence[TrialBounds],
    topic: Callable[[LoggedMessage], str],
    named: bool,
) -> list[list[LoggedMessage]]:
    """Each trial's messages: those from its opening to the next trial's, but for any that are sent ahead.

    A script sends each `topic`, such as the image's name, on the same side of every trial. The file's two
    ends show which. Where they don't, a message between trials is the earlier one's if trials are `named` by
    a message that opens them, and otherwise the side is the one that is nearer in time.
    """
    if not bounds:
        return []
    runs = [messages[a:b] for a, b in pairwise([*(each.first for each in bounds), len(messages)])]
    late = [[m for m in run if m.sent_ms >= own.closes_ms] for run, own in zip(runs, bounds, strict=True)]
    before_all = {topic(message): message for message in messages[: bounds[0].first]}
    between = [
        {name: [message] for name, message in before_all.items()},
        *(grouped(each, topic) for each in late),
    ]
    votes: Counter[str] = Counter()
    for (earlier, later), gap in zip(pairwise(bounds), between[1:], strict=False):
        middle_ms = (earlier.closes_ms + later.opens_ms) / 2
        votes.update({name: 1 if own[0].sent_ms > middle_ms else -1 for name, own in gap.items()})
    ahead = {name for name in before_all if name not in between[-1] or (not named and votes[name] > 0)} - {""}
    shared = []
    for run, own, gap in zip(runs, bounds, between, strict=False):
        kept = [m for m in run if m.sent_ms < own.closes_ms or topic(m) not in ahead]
        shared.append([m for name in sorted(ahead - set(map(topic, kept))) for m in gap.get(name, [])] + kept)
    return shared


def labelled(
    trial: RecordedTrial, variables: Mapping[str, str], options: ReadOptions
) -> tuple[RecordedTrial, set[str]]:
    """The trial with the labels that --column takes from its variables, and the names of those found."""
    chosen = {"stimulus": "stimulus"} | options.columns
    labels = {
        ours: variables[name.casefold()] for ours, name in chosen.items() if name.casefold() in variables
    }
    shown = trial.shown
    if "stimulus" in options.columns or not shown.stimulus:
        shown = replace(shown, stimulus=file_name(labels.get("stimulus", shown.stimulus)))
    name, phase = labels.get("trial", trial.name), labels.get("phase", trial.phase).casefold()
    if phase not in ("", *PHASES):
        raise OculoError(
            f"{trial.recording.file}, trial {name}: the phase {phase!r} is none of {', '.join(PHASES)}."
        )
    trial = replace(trial, name=name, phase=phase, group=labels.get("group", ""), shown=shown)
    return trial.of(labels.get("participant", "")), set(labels)


def marking_onset(messages: Iterable[LoggedMessage], text: str) -> list[LoggedMessage]:
    """Those that start with these words."""
    return [each for each in messages if f"{each.text.casefold()} ".startswith(f"{text.casefold()} ")]


def refuse_unfound(source: object, found: set[str], options: ReadOptions, variable: str) -> None:
    for ours in sorted({*LABELS, "onset_ms"} & set(options.columns) - found):
        kind = "message" if ours == "onset_ms" else variable
        raise OculoError(f"{source} has no {kind} {options.columns[ours]!r}. Correct --column {ours}=NAME.")


def named_apart(trials: Iterable[RecordedTrial]) -> Iterator[RecordedTrial]:
    """An aborted trial is run again under its old name."""
    names: Counter[str] = Counter()
    for trial in trials:
        names[trial.name] += 1
        yield replace(trial, name=f"{trial.name} ({names[trial.name]})") if names[trial.name] > 1 else trial


def file_name(path: str) -> str:
    return PureWindowsPath(path.strip('"')).name  # Which splits at either kind of slash.
