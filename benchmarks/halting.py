"""How soon a driven head is halted when something ends or fails, and what driving costs the motor service.

    python -m benchmarks.halting [DEVICES...] [--trials N]

Real processes drive a simulated head, which obeys at once. A real one adds its own delay and coasting.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from oculo.messages.motor import Resume
from tests.harness.halting import DEVICES, pursuit
from tests.harness.system import system

WAYS = "stop", "learner killed", "link cut", "motor killed", "motor frozen"
SETTLE_S, COST_S = 1.5, 5.0


def cost(driven):
    """Of the service with its watchdog: the share of a core, the bytes written, and the watchdog's MB."""
    processes = [driven.motor, *driven.motor.children()]

    def used():
        seconds = sum(sum(each.cpu_times()[:2]) for each in processes)
        return seconds, sum(each.io_counters().write_bytes for each in processes)

    before = used()
    time.sleep(COST_S)
    after = used()
    watchdog_mb = sum(each.memory_info().rss for each in processes[1:]) / 1e6
    return (after[0] - before[0]) / COST_S, after[1] - before[1], watchdog_mb


def trial(bus, box, device, how, with_cost):
    with tempfile.TemporaryDirectory() as robot, pursuit(bus, box, Path(robot), device) as driven:
        driven.start()
        time.sleep(SETTLE_S)
        if with_cost:
            time.sleep(SETTLE_S)
            print("{}: {:.1%} of a core, {} bytes written, watchdog {:.0f} MB".format(device, *cost(driven)))
        seconds = driven.end(how)
        if how == "stop":
            bus.call(Resume())
        return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", default=list(DEVICES), help=", ".join(DEVICES))
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as box, system(Path(box), ["broker"]) as (bus, _):
        for device in arguments.devices:
            for how in WAYS:
                times_s = [
                    trial(bus, Path(box), device, how, with_cost=how == "stop" and not number)
                    for number in range(arguments.trials)
                ]
                median_s = statistics.median(times_s)
                print(f"{device}, {how}: median {median_s:.3f} s, worst {max(times_s):.3f} s", flush=True)


if __name__ == "__main__":
    main()
