"""How many busy heads a learner's core serves, alone and beside a second, and what a killed one costs.

    python -m benchmarks.learners [HEADS [WORLD]]

The learners, the broker and Redis are real processes. Each of HEADS simulated 640 x 480 heads (16) is asked
for three looks a second. A machine that can't draw so many frames makes fewer, so the limit is worked out
from processor time: all that the busiest learner's process uses, for each saccade.
WORLD may be a panorama's file.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from tests.harness.fleet import fleet
from tests.harness.waiting import until

SECONDS = 15
SACCADES_PER_S = 3
PRACTICE = 60
"""Looks that fill the map, which then costs the most to fit and to save."""


def keep_looking(bus, head, phase, seconds):
    """Gives each look's saccades, true miss in px and time in ms."""
    looks, due_s, end_s = [], time.monotonic() + phase / SACCADES_PER_S, time.monotonic() + seconds
    while (due_s := max(due_s, time.monotonic())) < end_s:
        time.sleep(max(due_s - time.monotonic(), 0))
        looked, miss_px = head.look(bus)
        looks.append((looked.saccades, miss_px, 1000 * (time.monotonic() - due_s)))
        due_s += 1 / SACCADES_PER_S
    return looks


def all_look(site, seconds):
    phases = np.linspace(0, 1, len(site.heads), endpoint=False)
    with ThreadPoolExecutor(len(site.heads)) as pool:
        each = pool.map(lambda head, phase: keep_looking(site.bus, head, phase, seconds), site.heads, phases)
        return np.concatenate(list(each)).T


def measure(site):
    """Prints a row, and gives the heads that these learners could serve."""
    all_look(site, 2)
    learners = [psutil.Process(pid) for pid in site.shares()]

    def used_s():
        return np.array([sum(learner.cpu_times()[:2]) for learner in learners])

    before_s, began_s = used_s(), time.monotonic()
    saccades, misses_px, times_ms = all_look(site, SECONDS)
    spent_s, rate = used_s() - before_s, saccades.sum() / (time.monotonic() - began_s) / len(site.heads)
    limit = saccades.sum() / spent_s.max() / SACCADES_PER_S
    each_ms = 1000 * spent_s.sum() / saccades.sum()
    print(
        f"| {len(learners)} | {len(site.heads)} | {rate:.1f} | {each_ms:.1f} ms "
        f"| {limit:.1f} | {np.median(times_ms):.0f} ms | {np.median(misses_px):.2f} px "
        f"| {max(learner.memory_info().rss for learner in learners) / 2**20:.0f} MiB |"
    )
    return limit


def recover(site, how, learner, end):
    orphans = [head for head in site.heads if head.name in site.shares()[learner.pid]]
    began_s = time.monotonic()
    end(psutil.Process(learner.pid))
    with ThreadPoolExecutor(len(orphans)) as pool:
        looks = list(pool.map(lambda head: until(lambda: head.look(site.bus)), orphans))
    print(
        f"{how}: its {len(orphans)} heads had all looked again after {time.monotonic() - began_s:.1f} s, "
        f"in at most {max(looked.saccades for looked, _ in looks)} saccade(s), "
        f"and within {max(miss_px for _, miss_px in looks):.1f} px."
    )


def main(heads=16, world="generated"):
    with tempfile.TemporaryDirectory() as home, fleet(Path(home), world) as site:
        print(
            "| Learners | Heads | Saccades a second, each | Processor time a saccade | Limit, in heads ",
            end="",
        )
        print("| Median look | Median miss | Memory |\n" + "|---" * 8 + "|")
        first = site.add_learner()
        site.add_heads(int(heads), PRACTICE)
        alone = measure(site)
        second = site.add_learner()
        site.until_even()
        print(f"\nTwo learners serve {measure(site) / alone:.2f} times as many heads as one.")
        recover(site, "One learner killed", first, psutil.Process.kill)
        site.add_learner()
        site.until_even()
        recover(site, "One learner frozen", second, psutil.Process.suspend)


if __name__ == "__main__":
    main(*sys.argv[1:])
