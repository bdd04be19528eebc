"""First-saccade accuracy after a few moves from a blank map, by the simulator's ground truth.

python -m benchmarks.aiming
"""

import argparse
import itertools

import numpy as np

from tests.harness import scenarios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[9000, 9001, 9002])
    parser.add_argument("--targets", type=int, default=200)
    parser.add_argument("--case", default="")
    options = parser.parse_args()
    print(
        "| Rig | Moves | Within 20 px | On the worst panorama | Median miss | Expected miss |\n"
        + "|---" * 6
        + "|"
    )
    for case in (case for case in scenarios.AIMING_CASES if options.case in case):
        runs = itertools.product(scenarios.panoramas(), options.seeds)
        misses, expected = zip(
            *(scenarios.aiming_trial(case, str(path), seed, options.targets) for path, seed in runs),
            strict=True,
        )
        hits = np.reshape(misses, (len(scenarios.panoramas()), -1)) <= 20
        print(
            f"| {case} | {scenarios.AIMING_CASES[case][1]} | {hits.mean():.1%} "
            f"| {hits.mean(axis=1).min():.1%} | {np.median(misses):.2f} px | {np.median(expected):.2f} px |",
            flush=True,
        )


if __name__ == "__main__":
    main()
