"""Simulated gaze studies whose right answer is known."""

import numpy as np
import pandas as pd

import oculo_analysis

PARTICIPANTS, TRIALS, SIDE_PX = 12, 7, 64


def null_study(random: np.random.Generator) -> pd.DataFrame:
    trials = []
    for participant in range(PARTICIPANTS):
        usual_ms, left_px = random.uniform(200, 400), random.uniform(0, SIDE_PX / 2)
        for trial in range(TRIALS):
            n = random.integers(6, 12)
            x, y = random.uniform([left_px, 0], [left_px + SIDE_PX / 2 - 1, SIDE_PX - 1], (n, 2)).T
            phase = "test" if trial == TRIALS - 1 else "habituation"
            labels = f"p{participant}", "ab"[participant % 2], trial, phase, "noise"
            # Looking time must not depend on the number of fixations, which the error's spread does.
            durations_ms = np.full(n, usual_ms * random.gamma(20, 0.5) / n)
            trials += [(*labels, *fixation) for fixation in zip(x, y, durations_ms, strict=True)]
    columns = ["participant", "group", "trial", "phase", "stimulus", "x", "y", "duration_ms"]
    return pd.DataFrame(trials, columns=columns)


def null_p_values(studies: int) -> pd.DataFrame:
    """A row for each test made: its family and its p."""
    tests = []
    for seed in range(studies):
        random = np.random.default_rng(seed)
        noise = np.kron(random.integers(0, 256, (SIDE_PX // 4,) * 2, np.uint8), np.ones((4, 4), np.uint8))
        small = {"runs": 1, "epochs": 10, "hidden": 4, "patch_px": 9, "learning_rate": 1}
        result = oculo_analysis.analyze(
            null_study(random), {"noise": noise}, controls=True, seed=seed, workers=1, progress=False, **small
        )
        families = {
            "table 1": result.table1,
            "table 2": result.table2.query("unit == 'participants'"),
            "table 2, trials as independent": result.table2.query("unit == 'trials'"),
            "groups": result.groups,
            "shuffled order": result.controls.query("control == 'shuffled'"),
        }
        tests += [(family, p) for family, table in families.items() for p in table.p.dropna()]
    return pd.DataFrame(tests, columns=["family", "p"])
