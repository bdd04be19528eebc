"""EyeLink's ASC files, as edf2asc writes them. The fixations are the tracker's own."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers import quality
from oculo_analysis.readers.formats.eyelink import display, sample_lines
from oculo_analysis.readers.formats.messages import (
    LoggedMessage,
    TrialBounds,
    named_apart,
    refuse_unfound,
    share_out,
)
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.tabular.text import TextSource
from oculo_analysis.readers.trials import EYES, Presentation, RecordedTrial, Recording, Span, Tracking

KIND = "EyeLink ASC"

_SIGNATURE = re.compile(
    r"(?m)^(\*\* (CONVERTED FROM|TYPE: EDF)|START\s+\d+\s+(LEFT|RIGHT)|EFIX [LR]\s)|\A\s*MSG\s+\d+(\.\d+)?\s"
)
_EVENT = re.compile(r"\n(EFIX|MSG|START|END|EVENTS)[ \t]+([^\n]*)")
_MESSAGE = re.compile(r"(\S+)\s*(?:([-+]?\d+)\s+(?=\S))?(.*)")
_FIXATION_FIELDS = ("eye", "start", "end", "duration", "x", "y")
_LOST = "ERROR MESSAGES LOST"


@dataclass
class _Block:
    """From a START line to its END."""

    start_ms: float
    end_ms: float = math.inf
    eyes: tuple[str, ...] = ()
    fixations: dict[str, list[list[float]]] = field(default_factory=dict)
    tracking: dict[str, list[Tracking]] = field(default_factory=dict)


def recognises(source: TextSource) -> bool:
    return bool(_SIGNATURE.search("\n".join(source.head)))


def read(
    source: TextSource, options: ReadOptions, log: ReadingLog, with_tracking: bool
) -> list[RecordedTrial]:
    blocks, messages = _parse(source, with_tracking)
    if not blocks:
        raise OculoError(
            f"{source} has no START line, so no recording. Convert the EDF again, with its events."
        )
    for message in messages:
        if message.text.startswith(_LOST):
            log.note(
                "The tracker lost messages. If one could have begun a trial, gaze is skipped up to the next",
                f"{source.path.name} at {message.sent_ms:.0f} ms",
            )
    dates = (line.removeprefix("** DATE:").strip() for line in source.head if line.startswith("** DATE:"))
    screen, axes = display.screen_and_axes(messages, options)
    recording = Recording(source.path, source.sheet, date=next(dates, ""))
    blank = RecordedTrial(recording, shown=Presentation(screen=screen or options.screen), axes=axes)
    marked = list(_split(blank, blocks, messages))
    bounds = [own for own, trial in marked if not trial.phase]
    named = any(message.text.startswith("TRIALID") for message in messages)
    shares = iter(share_out(messages, bounds, display.topic, named))
    found: set[str] = set()
    trials = []
    for _, trial in marked:
        if not trial.phase:
            trial, used = display.describe(trial, next(shares), options, log)
            found |= used
        trials.append(trial)
    refuse_unfound(source, found, options, "TRIAL_VAR")
    return list(named_apart(trials))


def _parse(source: TextSource, with_tracking: bool) -> tuple[list[_Block], list[LoggedMessage]]:
    blocks: list[_Block] = []
    messages = []
    lines_before = 0
    for text in source.blocks(errors="replace"):  # Messages hold whatever bytes the experiment sent.
        unsampled = 0
        for event in _EVENT.finditer("\n" + text):
            if with_tracking and event[1] in ("START", "END"):
                _take_samples(source, text[unsampled : event.start()], blocks)
                unsampled = event.start()
            try:
                if event[1] != "MSG":
                    _take(event[1], event[2].split(), blocks)
                elif parts := _MESSAGE.match(event[2]):
                    sent_ms = _number("time", parts[1])
                    messages.append(LoggedMessage(sent_ms, sent_ms - int(parts[2] or 0), parts[3].strip()))
            except ValueError as error:
                line = lines_before + text.count("\n", 0, event.start()) + 1
                raise OculoError(f"{source}, line {line}, {error}.") from None
        if with_tracking:
            _take_samples(source, text[unsampled:], blocks)
        lines_before += text.count("\n")
    return blocks, sorted(messages, key=lambda message: message.sent_ms)


def _take_samples(source: TextSource, text: str, blocks: list[_Block]) -> None:
    if blocks and (block := blocks[-1]).eyes and block.end_ms == math.inf:
        try:
            for eye, tracking in sample_lines.track(text, block.eyes).items():
                block.tracking.setdefault(eye, []).append(tracking)
        except ValueError as error:
            raise OculoError(
                f"{source} has a damaged sample after START {block.start_ms:.0f} ({error}). "
                "Convert the EDF again."
            ) from None


def _take(kind: str, words: list[str], blocks: list[_Block]) -> None:
    if kind == "START":
        if "SAMPLES" in words and "EVENTS" not in words:
            raise ValueError("START: no events were kept. Convert the EDF again with its events")
        eyes = tuple(eye for eye in EYES if eye.upper() in words)
        blocks.append(_Block(_number("time", "".join(words[:1])), eyes=eyes, fixations={e: [] for e in eyes}))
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
    if name in ("x", "y") and word in sample_lines.NO_POSITION:
        return math.nan
    if not re.fullmatch(r"[-+]?\d{1,20}([.,]\d*)?([eE][-+]?\d\d?)?", word):
        raise ValueError(f"column {name}: {word[:60]!r} is not a number")
    return float(word.replace(",", "."))


def _split(
    blank: RecordedTrial, blocks: list[_Block], messages: list[LoggedMessage]
) -> Iterator[tuple[TrialBounds, RecordedTrial]]:
    """A block is one trial, unless TRIALID messages divide it. Stretches that are no trial's are to skip."""
    times = [message.sent_ms for message in messages]
    ids = [i for i, message in enumerate(messages) if message.text.startswith("TRIALID")]
    losses = [i for i, message in enumerate(messages) if message.text.startswith(_LOST)]
    sent = [times[i] for i in ids]
    taken = 0
    next_starts = [block.start_ms for block in blocks[1:]] + [math.inf]
    for number, (block, next_start_ms) in enumerate(zip(blocks, next_starts, strict=True), start=1):
        fixations = {eye: np.array(rows).reshape(-1, 4) for eye, rows in block.fixations.items()}
        tracking = {eye: quality.joined(parts) for eye, parts in block.tracking.items()}
        if block.end_ms == math.inf:  # The recording was cut off.
            last = [(rows[:, 0] + rows[:, 1]).max() for rows in fixations.values() if len(rows)]
            block.end_ms = min(next_start_ms, max(last, default=block.start_ms))
        started = max(taken, bisect_right(sent, block.start_ms))
        ended = max(started, bisect_left(sent, block.end_ms))
        own = ids[taken:started][-1:] + ids[started:ended]
        marks: list[tuple[float, int, str | None]] = [
            (times[i], i, messages[i].text.removeprefix("TRIALID").strip()) for i in own
        ]
        at_start = block.start_ms, bisect_left(times, block.start_ms)
        if len(own) > 1:
            marks += [(times[i], i, None) for i in losses if block.start_ms < times[i] < block.end_ms]
            marks = [(*at_start, None)] * (started == taken) + sorted(marks, key=lambda mark: mark[1])
        marks = marks or [(*at_start, f"block {number}" if ids else "")]
        taken = ended
        edges = [-math.inf, *(time_ms for time_ms, *_ in marks[1:]), math.inf]
        for (time_ms, first, name), start_ms, end_ms in zip(marks, edges, edges[1:], strict=False):
            span = Span(max(start_ms, block.start_ms), min(end_ms, block.end_ms), running_clock=True)
            tracks = {eye: f[(f[:, 0] >= start_ms) & (f[:, 0] < end_ms)] for eye, f in fixations.items()}
            trial = replace(blank, name=name or str(number), span=span, tracks=tracks, tracking=tracking)
            if name is None:
                trial = replace(trial, name=f"gap {number}", phase="skip")
            # In a recording that runs on, only the gaze shows when a trial was over.
            onsets_ms = [track[-1, 0] for track in tracks.values() if len(track) and end_ms < math.inf]
            if time_ms > span.start_ms:
                first = min(first, bisect_left(times, span.start_ms))
            yield TrialBounds(first, min(time_ms, span.start_ms), max(onsets_ms, default=span.end_ms)), trial
