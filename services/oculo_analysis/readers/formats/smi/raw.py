"""SMI's samples: the text that BeGaze and the IDF Converter write, and BeGaze's table of raw data."""

from dataclasses import replace

from oculo_analysis.readers.formats import samples, units
from oculo_analysis.readers.formats.dividing import divided
from oculo_analysis.readers.formats.messages import timed_texts
from oculo_analysis.readers.formats.rows import LABELS, GazeTable, changes, number_trials
from oculo_analysis.readers.formats.smi.events import STIMULUS_MESSAGE
from oculo_analysis.readers.tabular.table import Aside, Layout
from oculo_analysis.readers.trials import EYES, RecordedTrial, Span

KIND = "SMI samples"
LAYOUT: Layout = {
    **LABELS,
    "time": ("Time", "RecordingTime [ms]"),
    **{axis: (f"B POR {axis} [px]",) for axis in "xy"},
    **{
        f"{eye}_{axis}": (f"{eye[0]} POR {axis} [px]", f"Point of Regard {eye} {axis} [px]")
        for eye in EYES
        for axis in "xy"
    },
}


def recognises(table: GazeTable) -> bool:
    positions = ("x", "left_x", "right_x")
    return any(table.has(*LAYOUT[name]) for name in positions) and table.options.columns.keys().isdisjoint(
        positions
    )


def read(table: GazeTable) -> list[RecordedTrial]:
    columns = table.columns(LAYOUT, "time")
    table.require(columns, LAYOUT, *(name[:-1] + "y" for name in columns if name.endswith("x")))
    kind = table.find({"mark": ("Type",)})
    aside = Aside(kind | {"time": columns["time"], "text": kind["mark"] + 2}, "^MSG$") if kind else None
    rows = table.rows(columns, *samples.NUMBERS, aside=aside)
    data = rows.data
    for pair in samples.gaze_columns(rows).values():
        units.blank_lost(rows, *pair, (0.0,))
    if "stimulus" in data:
        data["stimulus"] = data["stimulus"].map(lambda name: "" if name == "-" else name).astype("category")
        labels = [name for name in ("participant", "trial") if name in data]
        if (showings := changes(data, [*labels, "stimulus"])).sum() > changes(data, labels).sum():
            number_trials(data, showings)  # One of the tracker's trials may hold a whole experiment.
    rows.defaults |= {"participant": table.preamble("Subject"), "date": table.preamble("Date")}
    rows.state_screen(table.preamble("Calibration Area"))
    trials = samples.sample_trials(rows, time_unit=units.unit_in(rows.header("time")) or "us")
    if any(trial.shown.stimulus for trial in trials):
        return [_as_showing(trial) for trial in trials]
    logged = timed_texts(table, aside, STIMULUS_MESSAGE) if aside else []
    named = [(time / 1000, match[1]) for time, text in logged if (match := STIMULUS_MESSAGE.match(text))]
    return [part for trial in trials for part in divided(trial, _showings(trial, named))]


def _as_showing(trial: RecordedTrial) -> RecordedTrial:
    if not trial.shown.stimulus:
        return replace(trial, phase=trial.phase or "skip")
    return replace(trial, shown=replace(trial.shown, onset_ms=trial.span.start_ms))


def _showings(trial: RecordedTrial, named: list[tuple[float, str]]) -> list[RecordedTrial]:
    """Each message that names a stimulus starts a showing, which lasts until the next."""
    start_ms, end_ms, _ = trial.span
    own = [each for each in named if start_ms - units.SAMPLE_STEP_MS[1] <= each[0] < end_ms]
    ends_ms = [time_ms for time_ms, _ in own[1:]] + [end_ms]
    return [
        replace(
            trial,
            name=trial.name if len(own) == 1 else f"{trial.name}.{number}".lstrip("."),
            span=Span(onset_ms, ends_ms[number - 1], running_clock=True),
            shown=replace(trial.shown, stimulus=stimulus, onset_ms=onset_ms),
        )
        for number, (onset_ms, stimulus) in enumerate(own, start=1)
    ] or [trial]
