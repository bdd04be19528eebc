"""The fixations that I2MC's own scripts write, in Python or MATLAB. Positions are on the screen."""

from oculo_analysis.readers.formats import plain, units
from oculo_analysis.readers.formats.rows import LABELS, GazeTable
from oculo_analysis.readers.tabular.table import Layout
from oculo_analysis.readers.trials import RecordedTrial

KIND = "I2MC"
LAYOUT: Layout = {
    **LABELS,
    "participant": ("participant", "subject"),
    "trial": ("trial", "RunNr", "file"),
    "onset_ms": ("startT", "FixStart"),  # The column `start` counts samples.
    "duration_ms": ("dur", "FixDur"),
    "x": ("xpos",),
    "y": ("ypos",),
}


def recognises(table: GazeTable) -> bool:
    own = all(table.has(*LAYOUT[name]) for name in ("onset_ms", "duration_ms", "x", "y"))
    return own and "onset_ms" not in table.options.columns


def read(table: GazeTable) -> list[RecordedTrial]:
    rows = table.rows(table.columns(LAYOUT))
    plain.label_trials(rows)
    rows.axes = units.stated_axes(rows, "x", "y")
    plain.refuse_pooled(rows)
    return rows.fixation_trials()
