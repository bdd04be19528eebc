"""What an EyeLink experiment says of each trial, in the messages that Data Viewer defines."""

import re
from pathlib import PureWindowsPath
from typing import NamedTuple

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers.model import PHASES, Account, Pair, Trial
from oculo_analysis.readers.source import Source

_NUMBER = r"\s+(-?\d+(?:\.\d*)?)"
_SCREEN = re.compile(rf"(?:GAZE|DISPLAY)_COORDS(?:\s+=)?{_NUMBER * 4}")
_IMAGE = re.compile(rf"!V IMGLOAD (FILL|TOP_LEFT|CENTER)\s+(.+?)(?:{_NUMBER * 2}(?:{_NUMBER * 2})?)?")
_FRAME = re.compile(rf"!V VFRAME\s+\d+{_NUMBER * 2}\s+(.+?)(?:\s+resize{_NUMBER * 2})?")
_VARIABLE = re.compile(r"!V TRIAL_VAR\s+(\S+)\s+(.*)")


class Message(NamedTuple):
    sent_ms: float
    time_ms: float
    """When the thing that it reports happened: a message may carry an offset."""
    text: str


def screen_size(messages: list[Message]) -> Pair | None:
    """Experiments give either the last pixel (1023) or the width (1024), and screens are even."""
    for message in messages:
        if match := _SCREEN.match(message.text):
            left, top, right, bottom = map(float, match.groups())
            return right - left + (right - left) % 2, bottom - top + (bottom - top) % 2
    return None


def describe(
    trial: Trial, messages: list[Message], options: ReadOptions, account: Account, source: Source
) -> set[str]:
    """Fills in the trial's stimulus, its place and onset, and labels. Returns the --column names it found."""
    videos: dict[str, tuple[Message, re.Match[str]]] = {}
    images: dict[str, tuple[Message, re.Match[str]]] = {}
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
    shown = videos or images
    named = {
        path: shown[path] for path in shown if _file_name(path) == _file_name(labels.get("stimulus", ""))
    }
    if len(shown := named or shown) == 1:
        _place(trial, *next(iter(shown.values())))
    elif shown:
        account.note(
            "A trial shows several stimuli; name the one to analyse in a design table", source.path.name
        )
    if "stimulus" in options.columns or not trial.stimulus:
        trial.stimulus = _file_name(labels.get("stimulus", trial.stimulus))
    trial.name = labels.get("trial", trial.name)
    trial.participant, trial.group = labels.get("participant", ""), labels.get("group", "")
    trial.phase = labels.get("phase", trial.phase).casefold()
    if trial.phase not in ("", *PHASES):
        raise OculoError(
            f"{source}, trial {trial.name}: the phase {trial.phase!r} is none of {', '.join(PHASES)}."
        )
    marker = options.columns.get("onset_ms", "SYNCTIME" if trial.onset_ms is None else "").casefold()
    for message in messages:
        if marker and f"{message.text.casefold()} ".startswith(f"{marker} "):
            trial.onset_ms = message.time_ms
            return {*labels, "onset_ms"}
    return set(labels)


def _place(trial: Trial, message: Message, match: re.Match[str]) -> None:
    if match.re is _FRAME:
        x, y, path, width, height = match.groups()
        anchor = "TOP_LEFT"
    else:
        anchor, path, x, y, width, height = match.groups()
    trial.stimulus = _file_name(path)
    trial.size = (float(width), float(height)) if width else None
    point = (float(x), float(y)) if x else None
    if anchor == "FILL":
        trial.corner, trial.size = (0.0, 0.0) if trial.screen else None, trial.screen
    elif anchor == "TOP_LEFT":
        trial.corner = point or (0.0, 0.0)
    else:
        trial.centre = point or (trial.screen and (trial.screen[0] / 2, trial.screen[1] / 2))
    # Many scripts name the image before or after the recording, which says nothing of when it appeared.
    if trial.start_ms <= message.time_ms < trial.end_ms - 100:
        trial.onset_ms = message.time_ms


def _file_name(path: str) -> str:
    return PureWindowsPath(path.strip('"')).name  # Which splits at either kind of slash.
