"""Small made-up studies, and settings that train them in a moment."""

import subprocess
import sys

import numpy as np
import pandas as pd

import oculo_analysis
from oculo.storage.gaze_record import FIXATIONS_PER_TRIAL, Fixation, GazeRecord

WIDTH, HEIGHT = 120, 90
SMALL = {"runs": 1, "epochs": 4, "hidden": 6, "patch_px": 7}
SMALL_FLAGS = ["--runs", "2", "--epochs", "4", "--hidden", "6", "--patch", "7"]


def scene():
    """Grey blocks of ten pixels."""
    blocks = np.random.default_rng(0).integers(0, 256, (HEIGHT // 10, WIDTH // 10), np.uint8)
    return np.kron(blocks, np.ones((10, 10), np.uint8))


def wandering(participants=4, trials=6, fixations=8, seed=0):
    """Gaze with nothing in it: every fixation is drawn alike. `participants` is a count or their names."""
    names = [f"p{n}" for n in range(1, participants + 1)] if isinstance(participants, int) else participants
    index = pd.MultiIndex.from_product([names, range(1, trials + 1), range(fixations)])
    table = index.to_frame(index=False, name=["participant", "trial", "n"]).drop(columns="n")
    random = np.random.default_rng(seed)
    x, y, duration_ms = random.integers([0, 0, 100], [WIDTH, HEIGHT, 600], (len(table), 3)).T
    return table.assign(stimulus="scene.png", x=x.astype(float), y=y.astype(float), duration_ms=duration_ms)


def one_trial(points, stimulus="scene.png", **columns):
    table = pd.DataFrame(points, columns=["x", "y"])
    return table.assign(
        **{"participant": "p", "trial": 1, "stimulus": stimulus, "duration_ms": 100} | columns
    )


def analyze(gaze, stimuli=None, **settings):
    return oculo_analysis.analyze(gaze, stimuli or {"scene.png": scene()}, progress=False, **SMALL | settings)


def robot_record(fixations, seed=0):
    random = np.random.default_rng(seed)
    return GazeRecord(
        head="desk",
        fixations=[
            Fixation(
                trial=9 + index // FIXATIONS_PER_TRIAL,
                pan=random.uniform(-900, 500),
                tilt=40,
                duration_ms=None if index == fixations - 1 else 250,
                patch=random.bytes(41 * 41),
            )
            for index in range(fixations)
        ],
    )


def command(*arguments):
    return [sys.executable, "-m", "oculo_cli", *map(str, arguments)]


def oculo(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, check=False)
