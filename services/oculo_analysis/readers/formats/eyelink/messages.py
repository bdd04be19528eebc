"""What an EyeLink experiment says of each trial, in the messages that Data Viewer defines."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import NamedTuple

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.trials import PHASES, XY, Presentation, RecordedTrial

_NUMBER = r"\s+(-?\d+(?:\.\d*)?)"
_SCREEN = re.compile(rf"(?:GAZE|DISPLAY)_COORDS(?:\s+=)?{_NUMBER * 4}")
_IMAGE = re.compile(rf"!V IMGLOAD (FILL|TOP_LEFT|CENTER)\s+(.+?)(?:{_NUMBER * 2}(?:{_NUMBER * 2})?)?")
_FRAME = re.compile(rf"!V VFRAME\s+\d+{_NUMBER * 2}\s+(.+?)(?:\s+resize{_NUMBER * 2})?")
_VARIABLE = re.compile(r"!V TRIAL_VAR\s+(\S+)\s+(.*)")


class AscMessage(NamedTuple):
    sent_ms: float
    time_ms: float
    """When the thing that it reports happened: a message may carry an offset."""
    text: str


def screen_size(messages: list[AscMessage]) -> XY | None:
    """Experiments give either the last pixel (1023) or the width (1024), and screens are even."""
    for message in messages:
        if match := _SCREEN.match(message.text):
            left, top, right, bottom = map(float, match.groups())
            return right - left + (right - left) % 2, bottom - top + (bottom - top) % 2
    return None


def describe(
    trial: RecordedTrial, messages: list[AscMessage], options: ReadOptions, log: ReadingLog
) -> tuple[RecordedTrial, set[str]]:
    """The trial with its stimulus and labels, and the --column names that were found."""
    videos: dict[str, tuple[AscMessage, re.Match[str]]] = {}
    images: dict[str, tuple[AscMessage, re.Match[str]]] = {}
    variables = {}
    for message in messages:
        if match := _FRAME.fullmatch(message.text):
            videos.setdefault(match[3], (message, match))
        elif match := _IMAGE.fullmatch(message.text):
            images.setdefault(match[2], (message, match))
        elif match := _VARIABLE.fullmatch(message.text):
            variables[match[1].casefold()] = match[2]
    chosen = {"stimulus": "stimulus"} | options.columns
    labels = {
        ours: variables[name.casefold()] for ours, name in chosen.items() if name.casefold() in variables
    }
    media, shown, file = videos or images, trial.shown, trial.recording.file
    named = {
        path: media[path] for path in media if _file_name(path) == _file_name(labels.get("stimulus", ""))
    }
    if len(media := named or media) == 1:
        shown = _presentation(trial, *next(iter(media.values())))
    elif media:
        log.note("A trial shows several stimuli; name the one to analyse in a design table", file.name)
    if "stimulus" in options.columns or not shown.stimulus:
        shown = replace(shown, stimulus=_file_name(labels.get("stimulus", shown.stimulus)))
    name, phase = labels.get("trial", trial.name), labels.get("phase", trial.phase).casefold()
    if phase not in ("", *PHASES):
        raise OculoError(f"{file}, trial {name}: the phase {phase!r} is none of {', '.join(PHASES)}.")
    marker = options.columns.get("onset_ms", "SYNCTIME" if shown.onset_ms is None else "").casefold()
    if marks := [each for each in messages if marker and f"{each.text.casefold()} ".startswith(f"{marker} ")]:
        shown, labels["onset_ms"] = replace(shown, onset_ms=marks[0].time_ms), marker
    trial = replace(trial, name=name, phase=phase, group=labels.get("group", ""), shown=shown)
    return trial.of(labels.get("participant", "")), set(labels)


def _presentation(trial: RecordedTrial, message: AscMessage, match: re.Match[str]) -> Presentation:
    if match.re is _FRAME:
        x, y, path, width, height = match.groups()
        anchor = "TOP_LEFT"
    else:
        anchor, path, x, y, width, height = match.groups()
    # Many scripts name the image before or after the recording, which says nothing of when it appeared.
    timely = trial.span.start_ms <= message.time_ms < trial.span.end_ms - 100
    size = (float(width), float(height)) if width else None
    point, screen = (float(x), float(y)) if x else None, trial.shown.screen
    shown = Presentation(_file_name(path), message.time_ms if timely else None, size=size, screen=screen)
    if anchor == "FILL":
        return replace(shown, corner=screen and (0.0, 0.0), size=screen)
    if anchor == "TOP_LEFT":
        return replace(shown, corner=point or (0.0, 0.0))
    return replace(shown, centre=point or (screen and (screen[0] / 2, screen[1] / 2)))


def _file_name(path: str) -> str:
    return PureWindowsPath(path.strip('"')).name  # Which splits at either kind of slash.
