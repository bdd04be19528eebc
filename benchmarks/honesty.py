"""Whether a look ever calls a miss a success, in scenes and on cameras that mislead it. All simulated.

    python -m benchmarks.honesty

It runs the shipped camera and learner code in virtual time. `benchmarks.faulty_cameras` adds the drivers.
"""

import argparse
import dataclasses
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from oculo_learner.control.explore import explore
from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.scene.map import SceneMap
from oculo_sim import world
from tests.harness import scenarios
from tests.harness.scenarios import LEVEL, spot_look
from tests.harness.virtual_head import VirtualHead

LOOKS_IN_A_RUN = 5


def _head(random, **rig) -> VirtualHead:
    panorama = str(random.choice(scenarios.panoramas()))
    head = VirtualHead(dataclasses.replace(LEVEL, fps=10, **rig), world.load(panorama), random.integers(1000))
    head.wander(random)
    head.wait(rig.get("delay_s", 0))
    return head


def _learned(head: VirtualHead) -> SaccadeController:
    explore(controller := SaccadeController(head, SceneMap()), None, "green")
    return controller


def patterned(random, upright: bool, knows: str) -> Iterator[tuple]:
    """The map is blank, or good, or was good until the camera was zoomed."""
    head = _head(random)
    controller = SaccadeController(head, SceneMap()) if knows == "nothing" else _learned(head)
    head.sim.world = world.World(world.repeating_room(random.uniform(0.04, 0.25), upright=upright))
    if knows == "nothing":
        explore(controller, None, "green")
    elif knows == "zoomed":
        head.sim.rig = dataclasses.replace(head.sim.rig, fov_deg=random.uniform(30, 50))
    for _ in range(LOOKS_IN_A_RUN):
        yield spot_look(head, controller, head.reachable_pixel(random))


def near(random, kind: str | None) -> Iterator[tuple]:
    """At a near thing of this kind; with None, at any pixel of a view that has one."""
    head = _head(random, lens_offset_m=0.1)
    controller = _learned(head)
    for _ in range(LOOKS_IN_A_RUN):
        head.sim.world.things = []
        head.wander(random)
        thing = scenarios.near_thing(head, random, kind or random.choice(scenarios.NEAR_THINGS))
        head.sim.world.things = [thing]
        pixel = scenarios.pixel_on(head, thing, random) if kind else head.reachable_pixel(random)
        yield spot_look(head, controller, pixel)


def faulty(random, **faults) -> Iterator[tuple]:
    head = _head(random, **{name: random.uniform(*ends) for name, ends in faults.items()})
    controller = _learned(head)
    for _ in range(LOOKS_IN_A_RUN):
        yield spot_look(head, controller, head.reachable_pixel(random))


def folded(random) -> Iterator[tuple]:
    """Every look is up towards the fold, or past it. Learning starts on either side."""
    head = _head(random, fold_deg=random.uniform(8, 25))
    head.move((0, 14.4 * round(random.uniform(-5, 25))))
    head.wait(5)
    controller = _learned(head)
    for _ in range(LOOKS_IN_A_RUN):
        yield spot_look(head, controller, random.uniform((200, 20), (440, 300)))


CASES = {
    **{
        f"{name}, {words}": partial(patterned, upright=name == "Tiles", knows=knows)
        for name in ("Tiles", "Blinds")
        for knows, words in [("nothing", "blank map"), ("all", "good map"), ("zoomed", "zoomed since")]
    },
    **{f"Near: {kind}": partial(near, kind=kind) for kind in scenarios.NEAR_THINGS},
    "Any pixel, beside a near thing": partial(near, kind=None),
    "Starts 0.6 to 3 s late": partial(faulty, start_s=(0.6, 3)),
    "Shows 3 to 12 s late": partial(faulty, delay_s=(3, 12)),
    "Tilt runs backwards": folded,
    "No fault": faulty,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000)
    parser.add_argument("--runs", type=int, default=8, help=f"for each case, of {LOOKS_IN_A_RUN} looks")
    parser.add_argument("--case", default="")
    options = parser.parse_args()
    columns = (
        "Looks",
        "Fixated",
        "Unconfirmed",
        "Failed, and said so",
        "Exit 0, over 30 px off",
        "Furthest end",
    )
    print("| Case |", " | ".join(columns), "|\n" + "|---" * 7 + "|")
    for name in (name for name in CASES if options.case in name):
        random = np.random.default_rng([options.seed, *name.encode()])
        looks = [look for _ in range(options.runs) for look in CASES[name](random)]
        outcomes = Counter(looked and looked.outcome for looked, *_ in looks)
        passed = [
            miss for looked, miss, _ in looks if looked and looked.outcome in ("fixated", "unconfirmed")
        ]
        counts = len(looks), outcomes["fixated"], outcomes["unconfirmed"], len(looks) - len(passed)
        false, furthest_deg = sum(miss > 30 for miss in passed), max(off_deg for *_, off_deg in looks)
        print(
            f"| {name} |", *(f"{count} |" for count in (*counts, false)), f"{furthest_deg:.0f}° |", flush=True
        )


if __name__ == "__main__":
    main()
