"""Following through real processes, on a simulated conference camera: how well, and at what cost.

    python -m benchmarks.following
    python -m benchmarks.following --subjects person --seconds 3600

The camera and motor services reach the broker over an encrypted link, as a robot's do.
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

import oculo
from oculo_sim import device, people, world
from oculo_sim.head import SimulatedHead
from tests.harness import people as photographs
from tests.harness import pursuit
from tests.harness import system as processes
from tests.harness.fakes.link import link_to
from tests.harness.waiting import until

BROKER = "127.0.0.1:7499"
WARM_UP_S = 10


def _usage(services: list[psutil.Process]) -> tuple[float, float, float]:
    """Processor seconds, and megabytes of memory and written to disk."""
    return (
        sum(sum(each.cpu_times()[:2]) for each in services),
        sum(each.memory_info().rss for each in services) / 1e6,
        sum(each.io_counters().write_bytes for each in services) / 1e6,
    )


def _start(stack: ExitStack, box: Path, simulator: device.Device, data: Path, count) -> None:
    robot, key = Path(stack.enter_context(tempfile.TemporaryDirectory())), box / "robot.json"
    port, _ = stack.enter_context(link_to(f"tcp://{BROKER}", count))
    processes.oculo(
        box, "keys", "enrol", "robot", "--address", f"127.0.0.1:{port}", "--role", "robot", "--out", key
    )
    stack.enter_context(processes.system(box, ["broker", "learner"]))
    devices = {"OCULO_CAMERA": simulator.camera_url, "OCULO_MOTOR": simulator.motor_url}
    environment = processes.environment(robot, OCULO_MODELS=str(data / "models"), **devices)
    for name in ("camera", "motor"):
        command = [*processes.OCULO, "serve", name, "--key", key]
        stack.callback(stack.enter_context(psutil.Popen(command, env=environment)).terminate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", nargs="+", default=["tag", "person"])
    parser.add_argument("--table", default="evi")
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--seed", type=int, default=9500)
    options = parser.parse_args()
    data, carried = Path(os.environ["OCULO_TEST_DATA"]), [0]
    head = SimulatedHead(
        pursuit.conference_rig(options.table, 0.3, 0.2), world.World(world.load("room").panorama)
    )
    with ExitStack() as stack:
        box = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        simulator = stack.enter_context(device.serving(head))
        (box / "oculo.toml").write_text(f'broker_listen = "{BROKER}"')
        _start(stack, box, simulator, data, lambda size: carried.__setitem__(0, carried[0] + size))
        client = stack.enter_context(oculo.connect(home=box))
        until(lambda: client.status().ready, 60)
        print(processes.oculo(box, "learn").stdout)
        print(
            "| Subject | Middle third | Roughness | Error | Cores | kbit/s | Memory | Disk |\n"
            + "|---" * 8
            + "|"
        )
        for name in options.subjects:
            client.home()
            route = people.strolling(15, options.seed, 45, start_s=time.monotonic() + 3)
            head.world.things = [
                world.tag(route, 7) if name == "tag" else photographs.photographed(data, route)
            ]
            processes.oculo(box, "follow", name)
            pursuit.trace_live(head, route, WARM_UP_S)
            services = psutil.Process().children(recursive=True)
            before, carried[0] = _usage(services), 0
            run = pursuit.trace_live(head, route, run_s := options.seconds)
            after, left = _usage(services), "" if run.stays_in_picture else ", and left the picture"
            print(
                f"| {name} | {run.in_middle_third:.1%}{left} | {run.roughness:.2f} | {run.rms_error:.3f} "
                f"| {(after[0] - before[0]) / run_s:.2f} | {carried[0] / 125 / run_s:.0f} "
                f"| {before[1]:.0f} to {after[1]:.0f} MB | {after[2] - before[2]:.2f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
