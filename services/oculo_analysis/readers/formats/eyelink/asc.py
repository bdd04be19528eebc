"""EyeLink's ASC files, as edf2asc writes them. Only events are read; the samples are passed over."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.formats.eyelink.messages import AscMessage, describe, screen_size
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.tabular.text import TextSource
from oculo_analysis.readers.trials import EYES, Presentation, RecordedTrial, Recording, Span

KIND = "EyeLink ASC"

_SIGNATURE = re.compile(
    r"\*\* (CONVERTED FROM|TYPE: EDF)|MSG\s+\d+(\.\d+)?\s|START\s+\d+\s+(LEFT|RIGHT)|EFIX [LR]\s"
)
_EVENT = re.compile(r"\n(EFIX|MSG|START|END|EVENTS)[ \t]+([^\n]*)")
_MESSAGE = re.compile(r"(\S+)\s*(?:([-+]?\d+)\s+(?=\S))?(.*)")
_FIXATION_FIELDS = ("eye", "start", "end", "duration", "x", "y")


@dataclass
class _Block:
    """From a START line to its END."""

    start_ms: float
    end_ms: float = math.inf
    fixations: dict[str, list[list[float]]] = field(default_factory=dict)


def recognises(source: TextSource) -> bool:
    return any(_SIGNATURE.match(line) for line in source.head)


def read(source: TextSource, options: ReadOptions, log: ReadingLog) -> list[RecordedTrial]:
    blocks, messages = _parse(source)
    if not blocks:
        raise OculoError(
            f"{source} has no START line, so no recording. Convert the EDF again, with its events."
        )
    dates = (line.removeprefix("** DATE:").strip() for line in source.head if line.startswith("** DATE:"))
    blank = RecordedTrial(
        Recording(source.path, source.sheet, date=next(dates, "")),
        shown=Presentation(screen=screen_size(messages)),
    )
    marked = list(_split(blank, blocks, [each for each in messages if each.text.startswith("TRIALID")]))
    times = [message.sent_ms for message in messages]
    bounds = [bisect_left(times, announced_ms) for announced_ms, _ in marked] + [len(times)]
    names: Counter[str] = Counter()
    unused = {"participant", "trial", "stimulus", "phase", "group", "onset_ms"} & set(options.columns)
    trials = []
    for (_, trial), first, last in zip(marked, bounds, bounds[1:], strict=False):
        trial, used = describe(trial, messages[first:last], options, log)
        unused -= used
        names[trial.name] += 1
        again = names[trial.name] > 1  # An aborted trial is run again under its old id.
        trials.append(replace(trial, name=f"{trial.name} ({names[trial.name]})") if again else trial)
    for ours in sorted(unused):
        kind = "message" if ours == "onset_ms" else "TRIAL_VAR"
        raise OculoError(f"{source} has no {kind} {options.columns[ours]!r}. Correct --column {ours}=NAME.")
    return trials


def _parse(source: TextSource) -> tuple[list[_Block], list[AscMessage]]:
    blocks: list[_Block] = []
    messages = []
    lines_before = 0
    for text in source.blocks(errors="replace"):  # Messages hold whatever bytes the experiment sent.
        for event in _EVENT.finditer("\n" + text):
            try:
                if event[1] != "MSG":
                    _take(event[1], event[2].split(), blocks)
                elif parts := _MESSAGE.match(event[2]):
                    sent_ms = _number("time", parts[1])
                    messages.append(AscMessage(sent_ms, sent_ms - int(parts[2] or 0), parts[3].strip()))
            except ValueError as error:
                line = lines_before + text.count("\n", 0, event.start()) + 1
                raise OculoError(f"{source}, line {line}, {error}.") from None
        lines_before += text.count("\n")
    return blocks, sorted(messages, key=lambda message: message.sent_ms)


def _take(kind: str, words: list[str], blocks: list[_Block]) -> None:
    if kind == "START":
        if "SAMPLES" in words and "EVENTS" not in words:
            raise ValueError("START: no events were kept. Convert the EDF again with its events")
        eyes: dict[str, list[list[float]]] = {eye: [] for eye in EYES if eye.upper() in words}
        blocks.append(_Block(_number("time", "".join(words[:1])), fixations=eyes))
    elif kind == "END" and blocks:
        blocks[-1].end_ms = _number("time", "".join(words[:1]))
    elif kind == "EVENTS" and "HREF" in words:
        raise ValueError("EVENTS: positions are head-referenced. Convert the EDF again with gaze positions")
    elif kind == "EFIX":
        if len(words) < len(_FIXATION_FIELDS) or words[0] not in ("L", "R"):
            raise ValueError(
                f"EFIX: the line should give {', '.join(_FIXATION_FIELDS)}. Convert the EDF again"
            )
        start, _, duration, x, y = map(_number, _FIXATION_FIELDS[1:], words[1:])
        if not blocks:
            blocks.append(_Block(start))
        blocks[-1].fixations.setdefault(EYES[words[0] == "R"], []).append([start, duration, x, y])


def _number(name: str, word: str) -> float:
    if name in ("x", "y") and word in (".", "1e+08", "100000000.0"):
        return math.nan
    if not re.fullmatch(r"[-+]?\d{1,20}([.,]\d*)?([eE][-+]?\d\d?)?", word):
        raise ValueError(f"column {name}: {word[:60]!r} is not a number")
    return float(word.replace(",", "."))


def _split(
    blank: RecordedTrial, blocks: list[_Block], ids: list[AscMessage]
) -> Iterator[tuple[float, RecordedTrial]]:
    """Each trial, and when its messages begin. A block is one trial, unless TRIALID messages divide it."""
    sent = [message.sent_ms for message in ids]
    taken = 0
    next_starts = [block.start_ms for block in blocks[1:]] + [math.inf]
    for number, (block, next_start_ms) in enumerate(zip(blocks, next_starts, strict=True), start=1):
        fixations = {eye: np.array(rows).reshape(-1, 4) for eye, rows in block.fixations.items()}
        if block.end_ms == math.inf:  # The recording was cut off.
            last = [(rows[:, 0] + rows[:, 1]).max() for rows in fixations.values() if len(rows)]
            block.end_ms = min(next_start_ms, max(last, default=block.start_ms))
        started = max(taken, bisect_right(sent, block.start_ms))
        ended = max(started, bisect_left(sent, block.end_ms))
        marks = [
            (m.sent_ms, m.text.removeprefix("TRIALID").strip())
            for m in ids[taken:started][-1:] + ids[started:ended]
        ]
        if started == taken and len(marks) > 1:
            marks.insert(0, (block.start_ms, f"gap {number}"))
        marks = marks or [(block.start_ms, f"block {number}" if ids else "")]
        taken = ended
        edges = [-math.inf, *(time_ms for time_ms, _ in marks[1:]), math.inf]
        for (time_ms, name), start_ms, end_ms in zip(marks, edges, edges[1:], strict=False):
            span = Span(max(start_ms, block.start_ms), min(end_ms, block.end_ms), running_clock=True)
            tracks = {eye: f[(f[:, 0] >= start_ms) & (f[:, 0] < end_ms)] for eye, f in fixations.items()}
            phase = "skip" if name == f"gap {number}" else ""
            trial = replace(blank, name=name or str(number), phase=phase, span=span, tracks=tracks)
            yield min(time_ms, span.start_ms), trial
