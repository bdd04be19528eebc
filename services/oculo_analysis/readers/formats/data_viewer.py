"""The fixation report of SR Research's Data Viewer. Its sample report is a plain table of samples."""

from oculo.options.reading import ReadOptions
from oculo_analysis.readers import units
from oculo_analysis.readers.model import Account, Trial
from oculo_analysis.readers.rows import LABELS, number_trials, read_rows
from oculo_analysis.readers.table import Layout, Table

KIND = "EyeLink Data Viewer"
LAYOUT: Layout = {
    "participant": ("RECORDING_SESSION_LABEL", "DATA_FILE"),
    "trial": ("TRIAL_INDEX", "TRIAL_LABEL"),
    "stimulus": LABELS["stimulus"],
    "phase": (),  # An experiment's own variables of these names have their own meanings.
    "group": (),
    "eye": ("EYE_USED",),
    "index": ("CURRENT_FIX_INDEX",),
    "onset_ms": ("CURRENT_FIX_START",),
    "duration_ms": ("CURRENT_FIX_DURATION",),
    "x": ("CURRENT_FIX_X",),
    "y": ("CURRENT_FIX_Y",),
}


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("CURRENT_FIX_X", "CURRENT_FIX_Y", "CURRENT_FIX_DURATION")


def read(table: Table, options: ReadOptions, account: Account) -> list[Trial]:
    columns = table.find(LAYOUT, options.columns)
    table.require(columns, LAYOUT, "x", "y", "onset_ms", "duration_ms")
    rows = read_rows(table, columns, ("index",), options, account)
    # A trial without fixations gets one row of dots.
    rows.data = data = rows.data.dropna(subset=["onset_ms", "duration_ms", "x", "y"], how="all")
    rows.need_values("participant", "trial")
    units.blank_lost(rows, "x", "y", (1e8,))
    if "trial" not in data:
        counter = "index" if "index" in data else "onset_ms"
        rows.note(
            f"With no TRIAL_INDEX, a trial starts wherever {rows.header(counter)} falls; "
            "--column trial=NAME names a column to use"
        )
        number_trials(data, (data[counter].diff() <= 0).to_numpy())
    trials = rows.fixation_trials()
    if "trial" in columns and rows.header("trial").upper() == "TRIAL_INDEX":
        for trial in trials:
            trial.order = float(trial.name) if trial.name.isdecimal() else None
    return trials
