"""First-saccade accuracy after a few moves from a blank map, by the simulator's ground truth.

python -m benchmarks.aiming
"""

import argparse
import dataclasses
import itertools

import numpy as np

from benchmarks import scenarios
from benchmarks.virtual_head import VirtualHead
from oculo_sim import presets, world
from oculo_sim.rig import Rig

LEVEL = presets.preset("level")
CASES = {
    "Level, 60° lens": (LEVEL, 6),
    "Rolled and mirrored": (presets.preset("mirrored"), 6),
    "120° fisheye": (presets.preset("fisheye"), 6),
    "Ceiling, late stream, clock": (presets.preset("ceiling"), 6),
    "1920 × 1080": (presets.preset("hd"), 6),
    "Backlash and a crowd": (presets.preset("backlash"), 12),
    "Green ball, blank world": (LEVEL, 40),
}
STEPS_PER_DEGREE = (10, 50, 250)


def trial(case: str, panorama: str, seed: int, targets: int) -> tuple[np.ndarray, float]:
    """The misses, and the miss that the map expected. Seeds take the motors' resolutions in turn."""
    rig, moves = CASES[case]
    rig = _geared(rig, STEPS_PER_DEGREE[seed % 3])
    random = np.random.default_rng([seed, *case.encode(), *panorama[-12:].encode()])
    head = VirtualHead(rig, world.load("blank" if "blank" in case else panorama), seed)
    if "blank" in case:
        head.sim.world.things = [world.ball(world.fixed(*random.uniform(-1, 1, 2) * (24, 18)))]
    else:
        head.wander(random)
    if "crowd" in case:
        head.sim.world.things = scenarios.crowd(head, random)
    saccade_map = scenarios.learned(head, moves).map
    misses = scenarios.misses_px(rig, scenarios.map_aimer(saccade_map), random.integers(2**32), targets)
    return misses[:, 0], saccade_map.expected_miss_px or np.nan


def _geared(rig: Rig, steps_per_degree: float) -> Rig:
    pan, tilt = np.clip(
        np.abs(rig.steps_per_degree) / abs(rig.steps_per_degree[0]) * steps_per_degree, 10, 250
    )
    return dataclasses.replace(rig, steps_per_degree=tuple(np.sign(rig.steps_per_degree) * (pan, tilt)))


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
    for case in (case for case in CASES if options.case in case):
        runs = itertools.product(scenarios.panoramas(), options.seeds)
        misses, expected = zip(
            *(trial(case, str(path), seed, options.targets) for path, seed in runs), strict=True
        )
        hits = np.reshape(misses, (len(scenarios.panoramas()), -1)) <= 20
        print(
            f"| {case} | {CASES[case][1]} | {hits.mean():.1%} | {hits.mean(axis=1).min():.1%} "
            f"| {np.median(misses):.2f} px | {np.median(expected):.2f} px |",
            flush=True,
        )


if __name__ == "__main__":
    main()
