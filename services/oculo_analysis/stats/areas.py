"""Areas of interest: where people looked, and how well each area's patches were predicted."""

from collections.abc import Mapping

import pandas as pd

from oculo_analysis.features.areas import DWELL, FIRST_LOOK, all_areas, transitions

AREA_ERRORS = {
    "residual_error": "residual_error",
    "mean_patch_error": "mean_patch_error",
    "regression": "held_out_error",
}


def by_area(trials: pd.DataFrame, scored: pd.DataFrame, names: Mapping[str, list[str]]) -> pd.DataFrame:
    """By participant and area, over habituation trials. `scored` has each fixation's errors."""
    own = trials[trials.phase == "habituation"].groupby("participant", sort=False)
    looks = [
        own[[DWELL + area, FIRST_LOOK + area]]
        .mean()
        .set_axis(["dwell_s", "first_look_s"], axis=1)
        .assign(area=area)
        for area in all_areas(names)
    ]
    if not looks:
        return pd.DataFrame()
    inside = scored[scored.phase == "habituation"].groupby(["participant", "area"])
    errors = inside[list(AREA_ERRORS)].mean().rename(columns=AREA_ERRORS).assign(fixations=inside.size())
    table = pd.concat(looks).dropna(subset="dwell_s").reset_index().join(errors, on=["participant", "area"])
    first = ["participant", "area", "fixations"]
    return table[[*first, *table.columns.drop(first)]].fillna({"fixations": 0}).astype({"fixations": int})


def count_transitions(fixations: pd.DataFrame) -> pd.DataFrame:
    """participant, from, to, count: of successive fixations in habituation trials, within an area too."""
    pairs = transitions(fixations[fixations.phase == "habituation"])
    return pairs.groupby(["participant", "from", "to"]).size().rename("count").reset_index()
