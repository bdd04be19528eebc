"""Measures how far rounding carries on real gaze: three runs against float64 autograd.

    OCULO_TEST_DATA=... python -m benchmarks.srn_agreement

The nudged run differs from it only by one part in 10^15 of the learning rate.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.models.srn import train
from oculo_analysis.pipeline.prepare import prepare
from tests.harness.srn_reference import autograd


def main():
    torch.set_num_threads(1)
    osie, options = Path(os.environ["OCULO_TEST_DATA"], "gaze/osie"), AnalysisOptions(runs=1)
    study = prepare([osie / "fixations.csv"], osie / "stimuli", None, options)
    part = next(part for part in study.tasks if part.participant == "s01")
    network = part.network(study.sequences[part.sequences])
    nudge = {"learning_rate": network.options.learning_rate * (1 + 1e-15)}
    reference = autograd(network).errors
    others = {
        "Oculo": next(train([network], "cpu"))[1].errors,
        "Autograd, float32": autograd(network, torch.float32).errors,
        "Autograd, float64, nudged": autograd(
            replace(network, options=network.options.model_copy(update=nudge))
        ).errors,
    }
    print(f"The reference's residual error is {reference[-options.final_epochs :].mean():.4f}.")
    print("| Largest difference in | Any error | Error curve | A trial's residual | Mean residual |")
    print("|---" * 5 + "|")
    for name, errors in others.items():
        gap = errors - reference
        final = gap[-options.final_epochs :]
        gaps = gap, gap.mean(axis=1), final.mean(axis=0), final.mean()
        print("|", name, "|", " | ".join(f"{np.abs(each).max():.0e}" for each in gaps), "|")


if __name__ == "__main__":
    main()
