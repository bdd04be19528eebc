"""A plain table with one raw sample in each row, of one gaze point or of each eye."""

from oculo_analysis.formatting import listed
from oculo_analysis.readers.formats import plain, samples, units
from oculo_analysis.readers.formats.rows import GazeTable
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import EYES, RecordedTrial

KIND = "table of raw samples"
LAYOUT: Layout = {
    **plain.COMMON,
    "time": plain.timed("time", "timestamp", "t"),
    **{
        f"{eye}_{axis}": (f"{eye}_{axis}", f"{axis}_{eye}", f"{eye}_gaze_{axis}", f"gaze_{axis}_{eye}")
        for eye in EYES
        for axis in "xy"
    },
}
_PAIRS = (("x", "y"), ("left_x", "left_y"), ("right_x", "right_y"))


def recognises(table: GazeTable) -> bool:
    return any(
        all(table.has(table.options.columns.get(name, name), *LAYOUT[name]) for name in pair)
        for pair in _PAIRS
    )


def read(table: GazeTable) -> list[RecordedTrial]:
    onsets_as_times = (
        {"time": table.options.columns["onset_ms"]} if "onset_ms" in table.options.columns else {}
    )
    columns = table.find(LAYOUT, onsets_as_times | table.options.columns)
    if "time" not in columns and not table.options.rate:
        raise table.lacks(
            "column 'duration_ms' or 'time'",
            "If each row is a fixation, name its durations with --column duration_ms=NAME. If each is a raw "
            "sample, name its times with --column time=NAME, or give the sampling rate with --rate HZ",
        )
    rows_are_the_clock = not {"time", "participant", "trial", "stimulus"} & set(columns)
    rows = table.rows(columns, *samples.NUMBERS, keep_empty=rows_are_the_clock)
    plain.label_trials(rows)
    if "trial" not in rows.data:
        unused = [header for i, header in enumerate(table.headers) if header and i not in columns.values()]
        choice = f"; --column trial=NAME splits it by one of {listed(unused)}" if unused else ""
        rows.note(f"With no trial column, each recording is one trial{choice}")
    for pair in samples.gaze_columns(rows).values():
        units.blank_lost(rows, *pair, units.LOST_CODES)
        rows.axes = units.stated_axes(rows, *pair)
    if not table.has("LEFT_GAZE_X", "RIGHT_GAZE_X"):  # Data Viewer's are on the screen.
        plain.take_as_on_stimulus(rows)
    return samples.sample_trials(rows)
