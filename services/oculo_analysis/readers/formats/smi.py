"""SMI BeGaze's event export, and its table of event statistics."""

import re

from oculo.options.reading import ReadOptions
from oculo_analysis.readers.model import Account, Trial
from oculo_analysis.readers.rows import LABELS, read_rows
from oculo_analysis.readers.table import Layout, Table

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
_STIMULUS_MESSAGE = re.compile(r"(?i)# Message: *(.+\.(?:bmp|jpe?g|png|gif|tiff?|avi|mp4|mpe?g|wmv|mov|mkv))")


def recognises(table: Table, options: ReadOptions) -> bool:
    return (table.has("Event Type") and table.has("Location X")) or table.has(*STATISTICS["x"])


def read(table: Table, options: ReadOptions, account: Account) -> list[Trial]:
    return (_read_events if table.has("Location X") else _read_statistics)(table, options, account)


def _read_events(table: Table, options: ReadOptions, account: Account) -> list[Trial]:
    """Each kind of event has its own columns, of which the first four are common. Times are microseconds."""
    columns = table.find(EVENTS)
    table.require(columns, EVENTS, *EVENTS)
    common = {name: columns[name] for name in ("trial", "onset_ms")} | {"text": columns["onset_ms"] + 1}
    events = table.read(common, ["onset_ms"], only="Fixation|Saccade|Blink|UserEvent").astype({"text": str})
    events["onset_ms"] /= 1000
    events["shown"] = events["text"].str.extract(_STIMULUS_MESSAGE, expand=False)
    rows = read_rows(table, columns, (), options, account, only="Fixation")
    data = rows.data
    data[["onset_ms", "duration_ms"]] /= 1000
    data["eye"] = data["eye"].str[len("Fixation") :].str.strip().astype("category")
    with_fixations = {trial.name: trial for trial in rows.fixation_trials()}
    trials = []
    for name, mine in events.groupby("trial", observed=True, sort=False):
        trial = with_fixations.get(str(name)) or Trial(name=str(name))
        trial.participant, trial.recorded = table.preamble("Subject"), table.preamble("Date")
        trial.running_clock, trial.start_ms = True, mine["onset_ms"].min()
        trial.end_ms = max(trial.end_ms, mine["onset_ms"].max())
        shown = mine.dropna(subset="shown")
        if len(shown) == 1:
            trial.stimulus, trial.onset_ms = shown["shown"].iloc[0], shown["onset_ms"].iloc[0]
        elif len(shown) > 1:
            rows.note("A trial shows several stimuli; cut it with start_ms and end_ms in a design table")
        trials.append(trial)
    if len(trials) == 1 and events["shown"].isna().all():
        trials[0].stimulus = table.preamble("Stimulus")
    return trials


def _read_statistics(table: Table, options: ReadOptions, account: Account) -> list[Trial]:
    columns = table.find(STATISTICS, options.columns)
    table.require(columns, STATISTICS, "y", "onset_ms", "duration_ms", "trial")
    rows = read_rows(table, columns, (), options, account)
    data = rows.data
    fixation = data["category"].str.casefold() == "fixation" if "category" in data else data["x"].notna()
    rows.data = data[fixation].assign(stimulus_onset_ms=0.0)
    return rows.fixation_trials()
