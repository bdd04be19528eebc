"""Learning and looking through real processes, on fake cameras with the faults that real ones have.

    python -m benchmarks.faulty_cameras

It runs in real time, and mostly waits. The pictures are simulated.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from oculo.messages.motor import GetMotorState
from tests.harness import scenarios
from tests.harness.faulty_cameras import FAULTY, trial


def row(name: str, seed: int, count: int) -> str:
    random = np.random.default_rng([seed, *name.encode()])
    with (
        tempfile.TemporaryDirectory() as home,
        trial(Path(home), name, str(random.choice(scenarios.panoramas()))) as run,
    ):
        learned = run.client.learn()
        moves, stray_deg = run.client.bus.call(GetMotorState()).moves, run.stray_deg
        looks = [run.look(random) for _ in range(count)]
    passed = [(looked, miss) for looked, miss, _ in looks if looked.outcome in ("fixated", "unconfirmed")]
    direct = sum(looked.saccades == 1 and miss <= 20 for looked, miss in passed)
    cells = (
        *(name, moves, f"{stray_deg:.0f}°", learned.note or ("yes" if learned.good else "no"), count, direct),
        *(count - len(passed), sum(miss > 30 for _, miss in passed), f"{max(off for *_, off in looks):.0f}°"),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000)
    parser.add_argument("--looks", type=int, default=8)
    parser.add_argument("--at-once", type=int, default=3)
    parser.add_argument("--case", default="")
    options = parser.parse_args()
    print(
        "| Camera | Moves to learn | Strayed | Good | Looks | In one saccade | Failed, and said so "
        "| Exit 0, over 30 px off | Furthest end |\n" + "|---" * 9 + "|"
    )
    names = [name for name in FAULTY if options.case in name]
    with ThreadPoolExecutor(options.at_once) as pool:
        for line in pool.map(partial(row, seed=options.seed, count=options.looks), names):
            print(line, flush=True)


if __name__ == "__main__":
    main()
