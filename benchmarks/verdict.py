"""How often is the verdict right, on simulated studies whose answer is known?

    OCULO_TEST_DATA=... python -m benchmarks.verdict [--studies 100] [--first-seed 1000] [--kind TEXT]

Each study has 8 people, 6 trials and 20 fixations, and is analysed as a user's would be, with --runs 0.
Shuffled OSIE is the real study with each trial's fixations in random order.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

import oculo_analysis
from tests.harness import simulated_studies as simulated

OSIE = Path(os.environ["OCULO_TEST_DATA"], "gaze", "osie")
RIGHT = {True: "yes", False: "no", None: "either"}


def row(name, step, route, results) -> str:
    found, bits, alone = [], [], []
    for result in results:
        found.append([result.findings[level] == "found" for level in ("step", "route")])
        bits.append(result.participants[["place_bits", "step_bits", "route_bits"]].mean())
        alone.append((result.participants[["step_bits_p", "route_bits_p"]] < 0.05).mean())
    shares = [
        f"{share:.0%} ({RIGHT[right]})" for share, right in zip(np.mean(found, 0), (step, route), strict=True)
    ]
    means = ", ".join(f"{mean:z.2f}" for mean in np.mean(bits, 0))
    return f"| {name} | {' | '.join(shares)} | {means} | {', '.join(f'{a:.0%}' for a in np.mean(alone, 0))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--kind", default="")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.studies)

    def analyze(gaze, stimuli, seed):
        return oculo_analysis.analyze(gaze, stimuli, runs=0, seed=seed, progress=False)

    print(
        "| Gaze | Find step (is there one?) | Find route (is there one?) "
        "| Bits: place, step, route | People found alone: step, route |"
    )
    print("|---" * 5 + "|")
    for name, kind in (simulated.KINDS | simulated.FURTHER_KINDS).items():
        if options.kind in name:
            results = (
                analyze(simulated.simulated_study(kind, seed), simulated.PICTURE, seed) for seed in seeds
            )
            print(row(name, kind.step, kind.route, results), flush=True)
    if options.kind in "Shuffled OSIE":
        gaze = pd.read_csv(OSIE / "fixations.csv")
        results = (analyze(simulated.shuffled(gaze, seed), OSIE / "stimuli", seed) for seed in seeds)
        print(row("Shuffled OSIE", False, False, results))


if __name__ == "__main__":
    main()
