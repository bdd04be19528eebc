"""What limits each kind of claim in this study."""

import pandas as pd

from oculo_analysis.features.measures import WINDOW_TRIALS
from oculo_analysis.formatting import listed
from oculo_analysis.stats import tables
from oculo_analysis.study import Study


def cautions(
    study: Study, participants: pd.DataFrame, trials: pd.DataFrame, held_out: pd.DataFrame
) -> dict[str, list[str]]:
    """For the `verdict`, the `change` from early to late, the `groups` and the `networks`."""

    def of(what: str, who: "pd.Series[bool]") -> str:
        return f"{what}: {listed(participants.participant[who])}." if who.any() else ""

    n, step = participants.habituation_trials, held_out.iloc[0]
    early, late = (set(tables.window(trials, which).stimulus) for which in tables.WINDOWS)
    short = int(((trials.phase == "habituation") & (trials.fixations < 2)).sum())
    groups = participants.group[participants.group != ""].nunique()
    over_trials = step.unit == "trials" and step.n > 0
    limits = {
        "verdict": [
            "With under three participants the tests are over trials, and describe this gaze alone."
            * bool(over_trials),
            of(
                "Left out of the verdict, for too few trials or fixations",
                participants.step_bits.isna() & (step.n > 0),
            ),
            of(
                "Over a quarter of the fixations miss the stimulus, so check its position and size, for",
                3 * participants.fixations_dropped > participants.fixations_kept,
            ),
        ],
        "change": [
            of(
                "Left out of every early and late figure, for having three habituation trials or fewer",
                n <= WINDOW_TRIALS,
            ),
            of(
                "The first three and last three trials overlap, which narrows any change, for",
                (n > WINDOW_TRIALS) & (n < 2 * WINDOW_TRIALS),
            ),
            "Early and late trials show different stimuli, which may itself explain a change."
            * (early != late),
        ]
        * study.habituates,
        "groups": [
            of(
                "Left out of the comparison of groups, for having no group",
                (participants.group == "") & (groups > 0),
            ),
            f"The {groups} groups were not compared: at most {tables.MAX_GROUPS} can be."
            * (groups > tables.MAX_GROUPS),
        ],
        "networks": [
            of(
                "No habituation trial has two fixations, so there is no network, for",
                participants.residual_error.isna(),
            ),
            f"Habituation trials with under two fixations, and so with no residual error: {short:,}."
            * (short > 0),
            "After one epoch, the residual error is that of an untrained network."
            * (study.options.network.epochs == 1),
        ]
        * (study.options.runs > 0),
    }
    return {claim: list(filter(None, sentences)) for claim, sentences in limits.items()}
