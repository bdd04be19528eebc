"""Settles what a table's numbers measure, and refuses units that the numbers themselves rule out."""

import re

import numpy as np

from oculo.errors import OculoError
from oculo_analysis.readers.axes import ORIGINS, Axes
from oculo_analysis.readers.formats.rows import GazeRows
from oculo_analysis.readers.trials import Interval

MS_PER = {"ms": 1.0, "s": 1000.0, "us": 0.001, "ns": 1e-6}
FIXATION_MS = (5.0, 60_000.0)
SAMPLE_STEP_MS = (0.4, 51.0)
LOST_CODES = (0.0, -1.0, -999.0, -9999.0, 9999.0, -32768.0, 1e8)

_UNIT_WORDS = {
    "ms": "ms|msec|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "us": "[uµμ]s|usec|microseconds?",
    "ns": "ns|nsec|nanoseconds?",
}
_SPOKEN = {"ms": "milliseconds", "s": "seconds", "us": "microseconds", "ns": "nanoseconds"}


def unit_in(header: str) -> str | None:
    """The time unit that a header ends in, as in "time_us", "Duration (s)" or "onsetMs"."""
    return next((unit for unit, names in _UNIT_WORDS.items() if _ends_in(header, names)), None)


def _ends_in(header: str, names: str) -> bool:
    return bool(re.search(rf"\b({names})\W*$", re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).lower()))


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


def refuse_other_units(rows: GazeRows, x: str) -> None:
    """For a column of positions whose header says that they are lengths or angles."""
    header, source = rows.header(x), rows.table.source
    if _ends_in(header, r"(\w*cs ?)?[mc]m") and not rows.options.units:
        raise OculoError(f"{source}, column {header}: these are lengths. Name a column in pixels instead.")
    if _ends_in(header, "deg|degrees?|dva") and not rows.options.units:
        raise OculoError(
            f"{source}, column {header}: these are angles. Give --units deg and --px-per-degree."
        )


def stated_axes(rows: GazeRows, x: str, y: str, origin: str = "top-left") -> Axes:
    """For a file that leaves it to --units and --origin. The values must agree with them."""
    refuse_other_units(rows, x)
    options, source, stride = rows.options, rows.table.source, len(rows.data) // 100_000 + 1
    points = rows.data[[x, y]].iloc[::stride].to_numpy()
    points = points[np.abs(points).max(axis=1, initial=0) > 0]
    reach = float(np.median(np.abs(points).max(axis=1))) if len(points) else np.nan
    centred = origin == "centre" or options.origin == "centre" or (points < 0).sum() > points.size / 5
    if not options.units and reach <= (20 if origin == "centre" else 1.5) and (points % 1).any():
        likely = (
            "around 0, which look like PsychoPy's. Give the window's units: --units norm, height or deg"
            if centred
            else "of about 0 to 1, which look like fractions of the screen. Give --units fraction with "
            "--screen WxH, and --origin bottom-left if y rises upwards"
        )
        raise OculoError(f"{source} has positions {likely}. If they are pixels, give --units px.")
    if options.units in ("fraction", "norm", "height") and reach > 10:
        raise OculoError(
            f"{source} has positions of about {reach:.0f}, which are no fractions of the screen. "
            f"Leave out --units {options.units}."
        )
    if options.units == "norm" and len(points) and not centred and not options.origin and points.min() > -0.1:
        raise OculoError(
            f"{source} has no position left of or below the centre, but --units norm runs from -1 to 1. "
            "If they run from 0 to 1, give --units fraction, and otherwise add --origin centre."
        )
    zero = ORIGINS[options.stated_origin or origin]
    if options.units != "deg":
        return Axes(options.units or "px", zero)
    if not options.degree_px:
        raise OculoError(f"{source} has positions in degrees. Give --px-per-degree too.")
    return Axes("px", zero, px_per_unit=options.degree_px)


def lost_codes(rows: GazeRows) -> tuple[float, ...]:
    """For fixations. One may well be at (0, 0), where that is the centre."""
    return LOST_CODES[2:] if rows.options.stated_origin == "centre" else LOST_CODES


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
