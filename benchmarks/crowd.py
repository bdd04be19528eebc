"""A simulated head looks into a video of real people, and follows each who stays 10 s, from when they come.

    python -m benchmarks.crowd

It runs the shipped camera and learner code in virtual time. The video and its true boxes are pets09-s2l1's.
"""

import dataclasses
import os
from pathlib import Path

import numpy as np

from oculo_learner.control.pursuit import pursuer as pursuing
from oculo_learner.control.saccade import SaccadeController
from oculo_sim import world
from tests.harness import people, pursuit
from tests.harness.virtual_head import VirtualHead, true_aim_deg

RIG = dataclasses.replace(pursuit.conference_rig("srg", 0.15, 0.15), fps=20)
POWER = 3.0
"""The view is then some 300 of the video's 768 pixels wide."""
NEAR = 0.06
"""In widths: a target this close to somebody's true middle is taken to be them."""


class Nearest:
    """The usual way: takes whichever detection is nearest to the last."""

    identity = 1

    def __init__(self, near):
        self._last = near

    def update(self, time_s, seen, in_view, view):
        chosen = min(seen, key=lambda each: np.linalg.norm(each.place - self._last), default=None)
        self._last = chosen.place if chosen else self._last
        return chosen


def follow(data: Path, learned: SaccadeController, person: int) -> tuple[list[bool], int]:
    """Whether they were in the middle third, at each frame of their stay; and the swaps of identity."""
    video = people.Pets(data, start_s=1e9)
    head, (comes_s, goes_s) = people.with_models(VirtualHead(RIG, video.world), data), video.stays()[person]
    controller, sim = SaccadeController(head, learned.map.snapshot()), head.sim
    controller.dynamics = learned.dynamics
    video.start_s = head.time_s - comes_s - 1
    first = video.direction(person, head.time_s)
    head.zoom(controller.map.calibration.zoom_for(POWER))
    head.move(tuple(np.round(true_aim_deg(RIG, np.zeros(2), first) * 14.4)))
    head.wait(1)
    video.start_s = head.time_s - comes_s - 1 - RIG.delay_s  # One second in, they are wholly in view.
    pursuer, centred, on = (
        pursuit.pursuer(head, controller, "person", at=tuple(sim.pixel_of(first))),
        [],
        [person],
    )
    while head.time_s < video.start_s + goes_s:
        pursuer.tick()
        if (truth := video.direction(person, head.time_s)) is not None:
            centred.append(abs(sim.pixel_of(truth)[0] - RIG.centre[0]) <= RIG.width / 6)
        shown = {who: video.direction(who, head.time_s - RIG.delay_s) for who in video.boxes}
        near = [
            who
            for who, place in shown.items()
            if pursuer.target and place is not None
            if np.linalg.norm(sim.pixel_shown(place) - pursuer.target) < NEAR * RIG.width
        ]
        if len(near) == 1:
            on.append(near[0])
    lasting = [who for who, *rest in zip(on, on[1:], on[2:], strict=False) if set(rest) == {who}]
    return centred, int(np.count_nonzero(np.diff([person, *lasting])))


def main() -> None:
    data = Path(os.environ["OCULO_TEST_DATA"])
    learned, persons = pursuit.ready(pursuit.TruthHead(RIG, world.load("blank"))), people.Pets(data).stays()
    print("| Choosing by | People | In the middle third | Swaps of identity |\n" + "|---" * 4 + "|")
    for name, tracker in [
        ("Motion and appearance", pursuing.SubjectTracker),
        ("The nearest detection", Nearest),
    ]:
        pursuing.SubjectTracker = tracker
        centred, swaps = zip(*(follow(data, learned, person) for person in persons), strict=True)
        print(
            f"| {name} | {len(persons)} | {np.concatenate(centred).mean():.1%} | {sum(swaps)} |", flush=True
        )


if __name__ == "__main__":
    main()
