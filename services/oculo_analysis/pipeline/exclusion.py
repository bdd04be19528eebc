"""The rules by which a researcher excludes trials: by track loss, and by least looking time."""

import pandas as pd

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.features.measures import TRIAL
from oculo_analysis.study import EXCLUDED_COLUMNS


def exclusions(trials: pd.DataFrame, fixations: pd.DataFrame, options: AnalysisOptions) -> pd.DataFrame:
    """A row for each excluded trial. `fixations` are those on the stimulus."""
    looking_s = fixations.groupby(TRIAL).duration_ms.sum().div(1000).rename("looking_time_s")
    table = trials.join(looking_s, on=TRIAL).fillna({"looking_time_s": 0.0}).assign(rule="")
    if options.min_looking_s is not None:
        table.loc[table.looking_time_s < options.min_looking_s, "rule"] = "looking time"
    if options.max_loss is not None:
        for participant in (
            table.track_loss.isna().groupby(table.participant).all().loc[lambda none: none].index
        ):
            raise OculoError(
                f"--max-loss needs raw samples, and the files of participant {participant} have none. "
                "Export those too, or exclude by --min-looking."
            )
        table.loc[table.track_loss > options.max_loss, "rule"] = "track loss"
    if (table.rule != "").all():
        raise OculoError(
            f"Every trial is excluded. The most looking time is {table.looking_time_s.max():.3g} s"
            + f", and the least track loss {table.track_loss.min():.3g}" * (options.max_loss is not None)
            + ". Ease --min-looking or --max-loss."
        )
    return table.loc[table.rule != "", EXCLUDED_COLUMNS].reset_index(drop=True)


def without(table: pd.DataFrame, excluded: pd.DataFrame) -> pd.DataFrame:
    keys = pd.MultiIndex.from_frame
    return table[~keys(table[TRIAL]).isin(keys(excluded[TRIAL]))].reset_index(drop=True)
