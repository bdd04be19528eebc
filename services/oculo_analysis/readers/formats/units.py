"""Settles what a table's numbers measure, and refuses units that the numbers themselves rule out."""

import re

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.formats.rows import GazeRows
from oculo_analysis.readers.trials import Array, Interval

MS_PER = {"ms": 1.0, "s": 1000.0, "us": 0.001}
FIXATION_MS = (5.0, 60_000.0)
SAMPLE_STEP_MS = (0.4, 51.0)

_UNIT_WORDS = {
    "ms": "ms|msec|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "us": "[uµμ]s|usec|microseconds?",
}
_SPOKEN = {"ms": "milliseconds", "s": "seconds", "us": "microseconds"}


def unit_in(header: str) -> str | None:
    """The time unit that a header ends in, as in "time_us", "Duration (s)" or "onsetMs"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).lower()
    return next((unit for unit, names in _UNIT_WORDS.items() if re.search(rf"\b({names})\W*$", words)), None)


def time_unit(rows: GazeRows, name: str, typical: float, plausible_ms: Interval, what: str) -> str:
    """A column's unit: by --time-unit, else by its header, else the one in which `typical` is plausible."""
    header = rows.header(name)
    stated = rows.options.time_unit or unit_in(header)
    fitting = [unit for unit, ms in MS_PER.items() if plausible_ms[0] <= typical * ms <= plausible_ms[1]]
    if stated in fitting or np.isnan(typical):
        return stated or "ms"
    if fitting and not stated:
        rows.note(
            f"{header} is read as {_SPOKEN[fitting[0]]}, going by its values; --time-unit overrides that"
        )
        return fitting[0]
    found = f"{rows.table.source}, column {header}: the typical {what} is {typical:g}"
    if fitting and stated:
        raise OculoError(
            f"{found}, which is not plausible in {_SPOKEN[stated]}. "
            f"If these are {_SPOKEN[fitting[0]]}, give --time-unit {fitting[0]}."
        )
    raise OculoError(
        f"{found}, which is plausible in no unit. Name the right column with --column {name}=NAME."
    )


def are_fractions(rows: GazeRows, x: Array, y: Array) -> bool:
    """Whether positions are 0..1 across the screen. Only --units says so, and the values must agree."""
    stride = len(x) // 100_000 + 1
    reach = np.maximum(np.abs(x[::stride]), np.abs(y[::stride]))
    reach = reach[reach > 0]
    stated = rows.options.units
    if reach.size and stated is None and np.median(reach) <= 1.5 and (reach % 1).any():
        raise OculoError(
            f"{rows.table.source} has positions of about 0 to 1, which look like fractions of the screen. "
            "Give --units fraction with --screen WxH, or --units px if they are pixels."
        )
    if reach.size and stated == "fraction" and np.median(reach) > 10:
        raise OculoError(
            f"{rows.table.source} has positions of about {np.median(reach):.0f}, which are no fractions of "
            "the screen. Leave out --units fraction."
        )
    return stated == "fraction"


def blank_lost(rows: GazeRows, x: str, y: str, codes: tuple[float, ...]) -> None:
    """Sets to NaN each position with a --missing coordinate, or with one of the codes as both coordinates."""
    xs, ys = rows.data[x].to_numpy(), rows.data[y].to_numpy()
    coded = xs == ys
    coded[coded] = np.isin(xs[coded], codes)
    for code in np.unique(xs[coded]):
        rows.note(f"The position ({code:g}, {code:g}) is read as lost gaze")
    lost = coded | (np.isnan(xs) != np.isnan(ys))
    for value in rows.options.missing:
        lost |= (xs == value) | (ys == value)
    del xs, ys
    if lost.any():
        for name in (x, y):
            rows.data[name] = np.where(lost, np.nan, rows.data[name])
