"""What was shown in each trial of an EyeLink experiment, from the messages that Data Viewer defines."""

import re
from dataclasses import replace

from oculo.options.reading import ReadOptions
from oculo_analysis.readers.axes import ORIGINS, Axes, Origin
from oculo_analysis.readers.formats.messages import LoggedMessage, file_name, labelled, marking_onset
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.trials import XY, Presentation, RecordedTrial

_NUMBER = r"\s+(-?\d+(?:\.\d*)?)"
_SCREEN = re.compile(rf"(GAZE|DISPLAY)_COORDS(?:\s+=)?{_NUMBER * 4}")
_IMAGE = re.compile(rf"!V IMGLOAD (FILL|TOP_LEFT|CENTER)\s+(.+?)(?:{_NUMBER * 2}(?:{_NUMBER * 2})?)?")
_FRAME = re.compile(rf"!V VFRAME\s+\d+{_NUMBER * 2}\s+(.+?)(?:\s+resize{_NUMBER * 2})?")
_VARIABLE = re.compile(r"!V TRIAL_VAR\s+(\S+)\s+(.*)")
_SYNC = re.compile(r"(?i)SYNCTIME\s+(\d{1,9})")


def screen_and_axes(messages: list[LoggedMessage], options: ReadOptions) -> tuple[XY | None, Axes]:
    """The tracker's own GAZE_COORDS say what the positions are, and the script's DISPLAY_COORDS may."""
    axes = Axes(origin=ORIGINS[options.origin or "top-left"])
    stated = [match for message in messages if (match := _SCREEN.match(message.text))]
    if not stated:
        return None, axes
    match = next((each for each in stated if each[1] == "GAZE"), stated[0])
    left, top, right, bottom = map(float, match.groups()[1:])
    # Experiments give either the last pixel (1023) or the width (1024), and screens are even.
    width, height = (side + side % 2 for side in (abs(right - left), abs(bottom - top)))
    if left < 0 or top > bottom:
        axes = Axes(origin=Origin(0.5, 0.5, top > bottom) if left < 0 else ORIGINS["bottom-left"])
    return (width, height) if width and height else None, axes


def topic(message: LoggedMessage) -> str:
    """Names the messages that scripts send outside their trial, too."""
    if match := _VARIABLE.fullmatch(message.text):
        return f"variable {match[1].casefold()}"
    return "image" if _IMAGE.fullmatch(message.text) else ""


def describe(
    trial: RecordedTrial, messages: list[LoggedMessage], options: ReadOptions, log: ReadingLog
) -> tuple[RecordedTrial, set[str]]:
    """The trial with its stimulus and labels, and the --column names that were found."""
    videos: dict[str, tuple[LoggedMessage, re.Match[str]]] = {}
    images: dict[str, tuple[LoggedMessage, re.Match[str]]] = {}
    variables = {}
    for message in messages:
        if match := _FRAME.fullmatch(message.text):
            videos.setdefault(match[3], (message, match))
        elif match := _IMAGE.fullmatch(message.text):
            images.setdefault(match[2], (message, match))
        elif match := _VARIABLE.fullmatch(message.text):
            variables[match[1].casefold()] = match[2]
    media, shown, file = videos or images, trial.shown, trial.recording.file.name
    wanted = file_name(variables.get(options.columns.get("stimulus", "stimulus").casefold(), ""))
    if len(media := {path: media[path] for path in media if file_name(path) == wanted} or media) == 1:
        shown = _presentation(trial, *next(iter(media.values())))
    elif media:
        log.note("A trial shows several stimuli; name the one to analyse in a design table", file)
    marker = options.columns.get("onset_ms")
    onsets_ms = [_onset_ms(each) for each in marking_onset(messages, marker or "SYNCTIME")]
    if onsets_ms and (marker or shown.onset_ms is None):
        shown = replace(shown, onset_ms=onsets_ms[0])
        if len(onsets_ms) > 1:
            log.note("A trial marks several onsets, and the first is used; see --column onset_ms=TEXT", file)
    elif len(onsets_ms) == 1 and shown.onset_ms and not videos:  # An image may be named before it is drawn.
        shown = replace(shown, onset_ms=max(shown.onset_ms, *onsets_ms))
    trial, found = labelled(replace(trial, shown=shown), variables, options)
    return trial, found | ({"onset_ms"} if onsets_ms else set())


def _onset_ms(message: LoggedMessage) -> float:
    """A number after SYNCTIME is how long before the message the display changed, as is one before it."""
    delay = _SYNC.fullmatch(message.text)
    return (
        message.sent_ms - int(delay[1]) if delay and message.time_ms == message.sent_ms else message.time_ms
    )


def _presentation(trial: RecordedTrial, message: LoggedMessage, match: re.Match[str]) -> Presentation:
    if match.re is _FRAME:
        x, y, path, width, height = match.groups()
        anchor = "TOP_LEFT"
    else:
        anchor, path, x, y, width, height = match.groups()
    # Many scripts name the image before or after the recording, which says nothing of when it appeared.
    timely = trial.span.start_ms <= message.time_ms < trial.span.end_ms - 100
    size, screen = (float(width), float(height)) if width else None, trial.shown.screen
    point = trial.axes.to_px(float(x), float(y), screen) if x else None
    shown = Presentation(file_name(path), message.time_ms if timely else None, size=size, screen=screen)
    if anchor == "FILL":
        return replace(shown, corner=screen and (0.0, 0.0), size=screen)
    if anchor == "TOP_LEFT":
        return replace(shown, corner=point or (0.0, 0.0))
    return replace(shown, centre=point or (screen and (screen[0] / 2, screen[1] / 2)))
