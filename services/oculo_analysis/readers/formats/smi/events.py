"""SMI BeGaze's event export, and its table of event statistics."""

import re
from dataclasses import replace

from oculo_analysis.readers.formats.rows import LABELS, GazeTable
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import Presentation, RecordedTrial, Recording, Span

KIND = "SMI BeGaze"
EVENTS: Layout = {
    "eye": ("Event Type",),
    "trial": ("Trial",),
    "onset_ms": ("Start",),
    "duration_ms": ("Duration",),
    "x": ("Location X",),
    "y": ("Location Y",),
}
STATISTICS: Layout = {
    **LABELS,
    "eye": ("Eye L/R",),
    "category": ("Category",),
    "onset_ms": ("Event Start Trial Time [ms]",),
    "duration_ms": ("Event Duration [ms]",),
    "x": ("Fixation Position X [px]",),
    "y": ("Fixation Position Y [px]",),
}
STIMULUS_MESSAGE = re.compile(r"(?i)# Message: *(.+\.(?:bmp|jpe?g|png|gif|tiff?|avi|mp4|mpe?g|wmv|mov|mkv))")


def recognises(table: GazeTable) -> bool:
    return (table.has("Event Type") and table.has("Location X")) or table.has(*STATISTICS["x"])


def read(table: GazeTable) -> list[RecordedTrial]:
    return (_read_events if table.has("Location X") else _read_statistics)(table)


def _read_events(table: GazeTable) -> list[RecordedTrial]:
    """Each kind of event has its own columns, of which the first four are common. Times are microseconds."""
    columns = table.find(EVENTS)
    table.require(columns, EVENTS, *EVENTS)
    common = {name: columns[name] for name in ("trial", "onset_ms")} | {"text": columns["onset_ms"] + 1}
    events = table.read(common, ["onset_ms"], only="Fixation|Saccade|Blink|UserEvent").astype({"text": str})
    events["onset_ms"] /= 1000
    events["shown"] = events["text"].str.extract(STIMULUS_MESSAGE, expand=False)
    rows = table.rows(columns, only="Fixation")
    data = rows.data
    data[["onset_ms", "duration_ms"]] /= 1000
    data["eye"] = data["eye"].str[len("Fixation") :].str.strip().astype("category")
    tracked = {trial.name: trial for trial in rows.fixation_trials()}
    source, by_trial = table.source, events.groupby("trial", observed=True, sort=False)
    recording = Recording(source.path, source.sheet, table.preamble("Subject"), date=table.preamble("Date"))
    only_stimulus = table.preamble("Stimulus") if len(by_trial) == 1 and events["shown"].isna().all() else ""
    trials = []
    for name, mine in by_trial:
        trial = tracked.get(str(name)) or RecordedTrial(recording, str(name))
        span = Span(
            mine["onset_ms"].min(), max(trial.span.end_ms, mine["onset_ms"].max()), running_clock=True
        )
        named = mine.dropna(subset="shown")[["shown", "onset_ms"]]
        if len(named) > 1:
            rows.note("A trial shows several stimuli; cut it with start_ms and end_ms in a design table")
        shown = Presentation(*named.iloc[0]) if len(named) == 1 else Presentation(only_stimulus)
        trials.append(replace(trial, recording=recording, span=span, shown=shown))
    return trials


def _read_statistics(table: GazeTable) -> list[RecordedTrial]:
    columns = table.columns(STATISTICS, "y", "onset_ms", "duration_ms", "trial")
    rows = table.rows(columns)
    data = rows.data
    fixation = data["category"].str.casefold() == "fixation" if "category" in data else data["x"].notna()
    rows.data = data[fixation].assign(stimulus_onset_ms=0.0)
    return rows.fixation_trials()
