"""Agreement between Oculo's fixations and those of the two people who coded the Lund 2013 recordings.

Usage: OCULO_TEST_DATA=FOLDER python -m benchmarks.fixation_agreement

Cohen's kappa is taken over all samples of the picture-viewing recordings, each either in a fixation or not.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from oculo.options.reading import ReadOptions
from oculo_analysis.readers import list_fixations

CODED_FIXATION = 1


def kappa(one, other):
    chance = one.mean() * other.mean() + (1 - one.mean()) * (1 - other.mean())
    return ((one == other).mean() - chance) / (1 - chance)


def labelled_samples(file, every=1):
    """Whether each sample is in a fixation, by Oculo and by each coder. `every` thins the recording."""
    samples = pd.read_csv(file).iloc[::every]
    found, _ = list_fixations(samples[["time_ms", "x", "y"]], ReadOptions(screen="1024x768"))
    starts = (found.onset_ms + found.trial_start_ms).to_numpy()
    edges = np.column_stack([starts, starts + found.duration_ms]).ravel().round(3)
    return pd.DataFrame(
        {
            "Oculo": np.searchsorted(edges, samples.time_ms, "right") % 2 == 1,
            "MN": samples.label_MN == CODED_FIXATION,
            "RA": samples.label_RA == CODED_FIXATION,
        }
    )


def main():
    files = sorted(Path(os.environ["OCULO_TEST_DATA"], "gaze", "labelled_lund2013").glob("*.csv"))
    print("| Samples | Oculo and MN | Oculo and RA | MN and RA | Fixations: Oculo, MN, RA |")
    print("|---" * 5 + "|")
    for name, every in [("All", 1), ("Every 4th", 4), ("Every 8th", 8)]:
        recordings = [labelled_samples(file, every) for file in files]
        labels = pd.concat(recordings)
        kappas = [kappa(labels[a], labels[b]) for a, b in [("Oculo", "MN"), ("Oculo", "RA"), ("MN", "RA")]]
        counts = sum((each & ~each.shift(fill_value=False)).sum() for each in recordings)
        cells = [f"{name} ({len(labels):,})", *(f"{k:.2f}" for k in kappas), ", ".join(map(str, counts))]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
