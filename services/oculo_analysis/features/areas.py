"""Areas of interest: which one each fixation is in, and each trial's dwell, first look and transitions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from oculo.errors import OculoError
from oculo_analysis.features.measures import TRIAL
from oculo_analysis.formatting import listed
from oculo_analysis.readers.areas import BACKGROUND, Area
from oculo_analysis.readers.trials import grouped
from oculo_analysis.stimuli import Library, Stimulus
from oculo_analysis.stimuli.rods import RodDisplay

DWELL, FIRST_LOOK = "dwell_s:", "first_look_s:"
"""Each is followed by an area's name, in a column of the trials' table."""


def locate(
    fixations: pd.DataFrame, stimuli: Mapping[str, Stimulus], areas: Sequence[Area], library: Library
) -> tuple["pd.Series[str]", dict[str, list[str]]]:
    """Each fixation's area, and each stimulus's areas. Both are empty for a stimulus that has none.

    Where areas overlap, the first wins. A stimulus's own areas come before those of every stimulus.
    """
    by_stimulus = grouped(areas, lambda area: area.stimulus and library.identity(area.stimulus))
    shown = {library.identity(name): name for name in stimuli}
    if unknown := [
        own[0].stimulus for key, own in by_stimulus.items() if key and not library.has(own[0].stimulus)
    ]:
        raise OculoError(
            f"The table of areas names {listed(map(repr, unknown))}, but there is no such stimulus."
        )
    if areas and not by_stimulus.keys() & {"", *shown}:
        raise OculoError("The table of areas has none on any stimulus that the trials show. Check its names.")
    found, names = np.full(len(fixations), "", object), {}
    points = fixations[["x", "y"]].to_numpy(float)
    times_ms = fixations.moment_ms.fillna(fixations.onset_ms).to_numpy(float)
    sizes, rows_of = fixations[["width", "height"]].to_numpy(float), fixations.groupby("stimulus").indices
    for key, name in shown.items():
        rows, stimulus = rows_of[name], stimuli[name]
        if own := by_stimulus.get(key, []) + by_stimulus.get("", []):
            inside = [(area.name, area.holds(points[rows], times_ms[rows])) for area in own]
        elif isinstance(stimulus, RodDisplay):
            inside = stimulus.areas((points[rows] + 0.5) * stimulus.size / sizes[rows] - 0.5, times_ms[rows])
        else:
            continue
        found[rows] = np.select([mask for _, mask in inside], [area for area, _ in inside], BACKGROUND)
        names[name] = list(dict.fromkeys([*(area for area, _ in inside), BACKGROUND]))
    return pd.Series(found, fixations.index, dtype=str), names


def measure_areas(
    trials: pd.DataFrame, fixations: pd.DataFrame, names: Mapping[str, list[str]]
) -> pd.DataFrame:
    """Adds each area's dwell and first look, and the transitions between areas, to trials that have areas."""
    if not names:
        return trials
    inside = fixations[fixations.area != ""]
    by_area = inside.groupby([*TRIAL, "area"])
    index = pd.MultiIndex.from_frame(trials[TRIAL])
    dwell_s, first_s = (
        (values / 1000).unstack().reindex(index, columns=all_areas(names))
        for values in (by_area.duration_ms.sum(), by_area.onset_ms.min())
    )
    for area in dwell_s:  # Not looking at an area is a dwell of 0, but only where the area was there.
        present = trials.stimulus.isin([stimulus for stimulus, own in names.items() if area in own])
        dwell_s[area] = dwell_s[area].fillna(0).where(present.to_numpy())
    counts = transitions(inside).groupby([*TRIAL, "from", "to"]).size()
    surprise = counts * np.log2(counts.groupby([*TRIAL, "from"]).transform("sum") / counts)
    changes = counts * (counts.index.get_level_values("from") != counts.index.get_level_values("to"))
    columns = [
        dwell_s.add_prefix(DWELL),
        first_s.add_prefix(FIRST_LOOK),
        changes.groupby(TRIAL).sum().rename("transitions"),
        (surprise.groupby(TRIAL).sum() / counts.groupby(TRIAL).sum()).rename("transition_entropy_bits"),
    ]
    return trials.join(pd.concat(columns, axis=1).rename_axis(columns=None), on=TRIAL)


def transitions(fixations: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair of successive fixations on a stimulus with areas: the trial, `from` and `to`."""
    pairs = fixations.assign(to=fixations.area, **{"from": fixations.groupby(TRIAL).area.shift()})
    return pairs[pairs["from"].notna() & (pairs.area != "")][[*TRIAL, "from", "to"]]


def all_areas(names: Mapping[str, list[str]]) -> list[str]:
    return sorted(dict.fromkeys(area for own in names.values() for area in own), key=BACKGROUND.__eq__)
