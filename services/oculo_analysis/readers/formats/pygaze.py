"""The logs that PyGaze, and so OpenSesame, writes for Tobii and EyeTribe: samples, among messages."""

import math
import re
from dataclasses import replace

from oculo.storage.inputs import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from oculo_analysis.readers.formats import messages, samples, units
from oculo_analysis.readers.formats.dividing import divided
from oculo_analysis.readers.formats.messages import LoggedMessage, TrialBounds
from oculo_analysis.readers.formats.rows import GazeTable
from oculo_analysis.readers.tabular.table import Aside, Layout
from oculo_analysis.readers.trials import EYES, RecordedTrial, Span

KIND = "PyGaze"
LAYOUT: Layout = {
    "time": ("time", "TimeStamp"),
    **{f"{eye}_{axis}": (f"GazePoint{axis}{eye}", f"{eye[0]}raw{axis}") for eye in EYES for axis in "xy"},
}
_MARKER = re.compile(r"(?i)(start|stop)_(trial|recording)\b\s*(.*)")
_VARIABLE = re.compile(r"var\s+(\S+)\s+(.*)")


def recognises(table: GazeTable) -> bool:
    return (table.has("Event") and table.has("PupilValidityLeft")) or (
        table.has("Lrawx") and table.has("state")
    )


def read(table: GazeTable) -> list[RecordedTrial]:
    columns = table.columns(LAYOUT, *LAYOUT)
    if table.has("Lrawx"):  # Its messages are MSG, the date, the time and the text.
        aside = Aside({"mark": 0, "time": 2, "text": 3}, "^MSG$")
    else:
        event = table.find({"text": ("Event",)})["text"]
        aside = Aside({"mark": event, "time": columns["time"], "text": event}, ".")
    rows = table.rows(columns, *samples.NUMBERS, aside=aside)
    for pair in samples.gaze_columns(rows).values():
        units.blank_lost(rows, *pair, (0.0, -1.0))
    rows.axes = units.stated_axes(rows, "left_x", "left_y")
    rows.state_screen(
        " ".join(re.findall(r"display resolution: (\d+x\d+)", "\n".join(table.source.head))[:1])
    )
    logged = [LoggedMessage(time, time, text) for time, text in messages.timed_texts(table, aside, _MARKER)]
    whole = samples.sample_trials(rows, time_unit="ms")
    return [part for trial in whole for part in divided(trial, _trials(table, trial, logged))]


def _trials(table: GazeTable, whole: RecordedTrial, logged: list[LoggedMessage]) -> list[RecordedTrial]:
    """From each start_trial to its stop_trial. A script that logs none may start and stop the recording."""
    marks = [(i, match) for i, message in enumerate(logged) if (match := _MARKER.match(message.text))]
    marks = [mark for mark in marks if mark[1][2].lower() == "trial"] or marks
    times = [logged[i].sent_ms for i, _ in marks] + [whole.span.end_ms]
    starts = [
        (TrialBounds(i, start_ms, end_ms), match[3])
        for (i, match), start_ms, end_ms in zip(marks, times, times[1:], strict=False)
        if match[1].lower() == "start"
    ] or [(TrialBounds(0, whole.span.start_ms, math.inf), "")]
    shares = messages.share_out(logged, [bounds for bounds, _ in starts], _variable_name, named=True)
    found: set[str] = set()
    trials = []
    for number, ((bounds, name), own) in enumerate(zip(starts, shares, strict=True), start=1):
        variables = {
            match[1].casefold(): match[2] for each in own if (match := _VARIABLE.fullmatch(each.text))
        }
        media = {
            value for value in variables.values() if value.lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES)
        }
        shown = replace(whole.shown, stimulus=messages.file_name(media.pop()) if len(media) == 1 else "")
        if (marker := table.options.columns.get("onset_ms")) and (
            onsets := messages.marking_onset(own, marker)
        ):
            shown = replace(shown, onset_ms=onsets[0].time_ms)
            found.add("onset_ms")
        span = Span(bounds.opens_ms, min(bounds.closes_ms, whole.span.end_ms), running_clock=True)
        trial = replace(whole, name=name or str(number) * bool(marks), shown=shown, span=span)
        trial, used = messages.labelled(trial, variables, table.options)
        found |= used
        trials.append(trial)
    messages.refuse_unfound(table.source, found, table.options, "variable")
    return list(messages.named_apart(trials))


def _variable_name(message: LoggedMessage) -> str:
    return match[1].casefold() if (match := _VARIABLE.fullmatch(message.text)) else ""
