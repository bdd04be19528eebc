"""Small simulated gaze files, and short ways to read them."""

from pathlib import Path

import numpy as np
import pandas as pd

from oculo.options.reading import ReadOptions
from oculo_analysis.readers import list_fixations

CASES = Path(__file__).parents[1] / "cases"
PLAIN = """\
participant,trial,stimulus,x,y,duration_ms,onset_ms
007,1,a.png,10.5,20.25,200,0
007,1,a.png,30.5,-4.5,1250,220
007,2,a.png,50,60,300,10
007,10,b.png,70,80,400,0
Zoë,1,a.png,11,21,210,5
"""
TARGETS = np.array([[200, 300], [700, 350], [400, 700], [900, 150], [300, 200]], float)
DWELL_MS = 500


def write(folder, text, name="gaze.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def tabbed(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def fixations(sources, design=None, **options):
    return list_fixations(sources, ReadOptions(**options), design)[0]


def notes(sources, design=None, **options):
    return "\n".join(list_fixations(sources, ReadOptions(**options), design)[1])


def rows(table, *columns):
    return [tuple(row) for row in table[list(columns)].itertuples(index=False)]


def samples(rate_hz=120, noise_px=1.5, seed=0, targets=TARGETS):
    """Gaze that rests on each target in turn."""
    time_ms = np.arange(0, DWELL_MS * len(targets) - 1e-6, 1000 / rate_hz)
    gaze = targets[(time_ms // DWELL_MS).astype(int)]
    gaze = gaze + np.random.default_rng(seed).normal(0, noise_px, gaze.shape)
    return pd.DataFrame({"time_ms": time_ms, "x": gaze[:, 0], "y": gaze[:, 1]}).round(3)


def assert_on_targets(found, targets=TARGETS, slack_ms=70):
    np.testing.assert_allclose(found[["x", "y"]], targets, atol=3)
    np.testing.assert_allclose(found.onset_ms, np.arange(len(targets)) * DWELL_MS, atol=slack_ms)
    np.testing.assert_allclose(found.duration_ms, DWELL_MS, atol=2 * slack_ms)
