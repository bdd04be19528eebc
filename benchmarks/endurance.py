"""What a move costs the learner, early and late in a long life, without sockets.

python -m benchmarks.endurance
"""

import argparse
import time

import cv2
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from oculo.messages.learner import Look
from oculo_learner.control.look import look
from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead

WINDOW = 300


class TimedHead(VirtualHead):
    """Notes the learner's own processor time at each motor command, and settles without the camera's wait."""

    commanded_s = 0.0

    def learner_s(self) -> float:
        return time.process_time() - self.own_cpu_s

    def move(self, goal, planned_from=None):
        self.commanded_s = self.learner_s()
        return super().move(goal, planned_from)

    def settle(self, detector, idle_s=0.0):
        return self.frame(detector, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moves", type=int, default=2000)
    total = parser.parse_args().moves
    threadpool_limits(1)  # As in the service. Idle threads spin, which would count as its time.
    cv2.setNumThreads(1)
    head, random = TimedHead(presets.preset("level"), world.load("generated")), np.random.default_rng(0)
    controller, to_command_ms, to_learn_ms = scenarios.learned(head), [], []
    controller.on_saccade = lambda _: (
        controller.map.stored(),
        controller.map.expected_miss_px,
    )  # As the service does.
    print("| Moves | To the motor command | Learning from it | Memory | Pairs kept |\n" + "|---" * 5 + "|")
    while (done := len(to_learn_ms)) < total:
        pixel = head.reachable_pixel(random)
        moves, asked_s = head.sim.moves, head.learner_s()
        look(controller, Look(x=pixel[0], y=pixel[1]))
        if head.sim.moves == moves + 1:
            to_command_ms.append(1000 * (head.commanded_s - asked_s))
            to_learn_ms.append(1000 * (head.learner_s() - head.commanded_s))
            if done + 1 in (WINDOW, total // 2, total):
                print(
                    f"| {done + 1} | {np.median(to_command_ms[-WINDOW:]):.2f} ms "
                    f"| {np.median(to_learn_ms[-WINDOW:]):.0f} ms "
                    f"| {psutil.Process().memory_info().rss / 1e6:.0f} MB "
                    f"| {len(controller.map.belief.pairs)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
