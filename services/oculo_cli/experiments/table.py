"""Our figures beside the paper's."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from oculo_cli.experiments.saccades import MOVES, Run, TracedMove
from oculo_learner.vision.coordinates import in_fovea


def _percent(moves: Sequence[TracedMove], kind: str) -> float:
    return 100 * float(np.mean([move.type == kind for move in moves]))


def _undershoot(run: Run, kinds: str) -> float:
    missed = [move for move in run.moves if move.type in kinds and not in_fovea(move.after)]
    return 100 * float(np.mean([move.before @ move.after > 0 for move in missed])) if missed else np.nan


def _first(run: Run, kind: str) -> float:
    return next((number for number, move in enumerate(run.moves, 1) if move.type == kind), np.nan)


MEASURES: list[tuple[str, str, Callable[[Run], float]]] = [
    ("Fields after 200 moves", "94, at the end of its run", lambda run: run.moves[199].fields),
    (f"Fields after {MOVES} moves", "", lambda run: run.moves[-1].fields),
    ("Moves for each field, over the first 80", "1.27", lambda run: 80 / run.moves[79].fields),
    ("Picture covered after 200 moves (%)", "nearly complete", lambda run: 100 * run.coverage(200)),
    ("Spontaneous (A) in moves 1 to 30 (%)", "dominant", lambda run: _percent(run.moves[:30], "A")),
    ("Spontaneous (A) in moves 91 to 200 (%)", "very few", lambda run: _percent(run.moves[90:200], "A")),
    (
        "Nearest field (B) in moves 31 to 90 (%)",
        "rising sharply",
        lambda run: _percent(run.moves[30:90], "B"),
    ),
    ("Nearest field (B) in moves 201 on (%)", "less frequent", lambda run: _percent(run.moves[200:], "B")),
    ("First direct (C) move", "after 18", lambda run: _first(run, "C")),
    ("Direct (C) in moves 201 on (%)", "finally all", lambda run: _percent(run.moves[200:], "C")),
    ("Saccades in the first fixation", "15 in its example", lambda run: len(run.trials[0])),
    (
        "Saccades in each of the last 20 fixations",
        "usually 1",
        lambda run: sum(map(len, run.trials[-20:])) / 20,
    ),
    ("Undershoots among nearest-field misses (%)", "75", lambda run: _undershoot(run, "B")),
    ("Undershoots among all mapped misses (%)", "75", lambda run: _undershoot(run, "BC")),
]


def compare(runs: Sequence[Run]) -> pd.DataFrame:
    rows = [
        (name, theirs, *np.nanquantile([measure(run) for run in runs], (0.5, 0.1, 0.9)).round(2))
        for name, theirs, measure in MEASURES
    ]
    return pd.DataFrame(
        rows, columns=["measure", "paper", "simulated_median", "10th_centile", "90th_centile"]
    )
