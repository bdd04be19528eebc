"""Relearning after a change, holding on through an accident, and following a tag, on the simulator.

python -m benchmarks.plasticity
"""

import argparse
import dataclasses
import itertools

import numpy as np

from oculo.messages.learner import Look
from oculo_learner.control.follow import Follower, FollowPlan
from oculo_learner.control.look import look
from oculo_learner.control.takeover import Takeover
from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead


def _start(panorama: str, seed: int, rig: str = "level"):
    random = np.random.default_rng([seed, *panorama[-12:].encode()])
    head = VirtualHead(presets.preset(rig), world.load(panorama), seed)
    head.wander(random)
    return head, scenarios.learned(head), random


def _one_saccade(head, controller, random) -> bool:
    looked, miss_px = scenarios.random_look(head, controller, random)
    return looked.saccades == 1 and miss_px <= 20


def after_change(change: str, panorama: str, seed: int) -> list[bool]:
    """Whether each of the next eight looks took one saccade."""
    head, controller, random = _start(panorama, seed)
    head.sim.rig = dataclasses.replace(head.sim.rig, **scenarios.CHANGES[change])
    return [_one_saccade(head, controller, random) for _ in range(8)]


def after_accident(name: str, panorama: str, seed: int) -> bool:
    """Whether the look after three during the accident took one saccade."""
    head, controller, random = _start(panorama, seed)
    with scenarios.accident(head, name):
        for x, y in random.uniform((20, 20), (620, 460), (3, 2)):
            look(controller, Look(x=x, y=y))
    return _one_saccade(head, controller, random)


def following(rig: str, panorama: str, seed: int, seconds: float = 24) -> np.ndarray:
    """A tag's distance from the centre in each frame, as it goes to and fro at 5° a second."""
    head = VirtualHead(presets.preset(rig), world.load(panorama), seed)
    controller = scenarios.learned(head)
    elevation_deg = -30 if rig == "ceiling" else 0
    route = world.to_and_fro(35, 5, elevation_deg, head.time_s)
    head.sim.world.things = [world.tag(route, 7)]
    return scenarios.follow_for(head, Follower(controller, FollowPlan("tag"), Takeover()), route, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[9000, 9001, 9002])
    runs = list(itertools.product(map(str, scenarios.panoramas()), parser.parse_args().seeds))
    for change in scenarios.CHANGES:
        hits = np.array([after_change(change, *run) for run in runs])
        print(
            f"{change}: of {len(runs)} runs, looks 1 to 8 took one saccade in {hits.sum(axis=0)}", flush=True
        )
    for name in scenarios.ACCIDENTS:
        hits = sum(after_accident(name, *run) for run in runs)
        print(f"{name}: the next look took one saccade in {hits} of {len(runs)} runs", flush=True)
    for rig in ("level", "ceiling"):
        distances_px = np.concatenate([following(rig, *run) for run in runs])
        print(f"Following on the {rig} rig: within 60 px for {np.mean(distances_px <= 60):.1%} of the time")


if __name__ == "__main__":
    main()
