"""Each of a head's features through each interface, on a usual picture and on one of ten times the pixels.

    python -m benchmarks.interfaces

Real processes, against the simulator on the same machine. `benchmarks.analysis` does the same for gaze.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

import oculo
from oculo.messages.learner import ResetMap
from oculo_sim import device, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig
from tests.harness.console import Console
from tests.harness.system import OCULO, environment, peak_mb
from tests.harness.system import oculo as command
from tests.harness.waiting import until

API = "/api/heads/default"
RIGS = {"640 × 480": Rig(), "2048 × 1536": Rig(width=2048, height=1536, fps=10)}


def median_s(action: Callable[[], object], repeats: int = 7, before: Callable[[], object] = tuple) -> float:
    times_s = []
    for _ in range(repeats):
        before()
        start_s = time.perf_counter()
        action()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


@contextmanager
def up(home: Path, *arguments: str):
    start_s = time.perf_counter()
    with subprocess.Popen(
        [*OCULO, "up", *arguments],
        env=environment(home),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            with oculo.connect(home=home) as client:
                until(lambda: client.status().ready)
                ready_s = time.perf_counter() - start_s
                until(lambda: client.status().console_url)
                yield client, ready_s
        finally:
            process.terminate()


def features(home: Path, rig: Rig) -> None:
    head = SimulatedHead(rig, world.load("generated"))
    with (
        device.serving(head) as simulator,
        up(home, "--camera", simulator.camera_url, "--motor", simulator.motor_url) as (client, _),
    ):
        status, page = client.status(), Console(client.status().console_url)
        services = {name: psutil.Process(one.pid) for name, one in status.services.items()}
        robot = services["camera"], services["motor"]
        [process.cpu_percent() for process in robot]
        time.sleep(10)
        idle = sum(p.cpu_percent() for p in robot), sum(p.memory_info().rss for p in robot) / 1e6

        def pixel():
            """200 px away, at 640 x 480, back towards the middle of the travel."""
            return (
                rig.centre
                + np.array([-0.25, 0.25]) * np.sign(head.motor_deg + 1e-9) * (rig.width, rig.height)
            ).tolist()

        def reset():
            client.bus.call(ResetMap())

        rows = {
            "status": (lambda: command(home, "status"), client.status, lambda: page.ask(f"{API}/state")),
            "learn": (lambda: command(home, "learn"), client.learn, lambda: page.order("learn")),
            "look": (
                lambda: command(home, "look", *pixel()),
                lambda: client.look(*pixel()),
                lambda: page.order("look", **dict(zip("xy", pixel(), strict=True))),
            ),
            "the map": (
                lambda: command(home, "map", "export", home / "map"),
                client.fields,
                lambda: page.ask(f"{API}/fields"),
            ),
            "stop": (lambda: command(home, "stop"), client.stop, lambda: page.ask(f"{API}/stop", {})),
        }
        for name, actions in rows.items():
            options = {"learn": {"repeats": 3, "before": reset}, "stop": {"before": client.resume}}.get(
                name, {}
            )
            print(f"| {name} |", *(f"{1000 * median_s(action, **options):.0f} ms |" for action in actions))
        client.resume()

        commanded_s, go = [], head.go
        head.go = lambda *arguments: (commanded_s.append(time.perf_counter()), go(*arguments))
        lags_s = []
        for _ in range(21):
            target, asked_s = pixel(), time.perf_counter()
            commanded_s.clear()
            client.look(*target)
            lags_s.append(commanded_s[0] - asked_s)
        print(f"From a look in Python to the command at the motor: {1000 * statistics.median(lags_s):.1f} ms")
        print(f"Idle camera and motor services: {idle[0]:.1f}% of a core, {idle[1]:.0f} MB")
        print("Peak MB:", ", ".join(f"{name} {peak_mb(process)}" for name, process in services.items()))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        bare_s = median_s(lambda: subprocess.run([sys.executable, "-c", "import typer"], check=True))
        help_s = median_s(lambda: command(home, "--help"))
        print(f"oculo --help: {1000 * help_s:.0f} ms, {help_s / bare_s:.1f} times importing Typer")
        with up(home, "--sim") as (_, ready_s):
            print(f"oculo up --sim is ready in {ready_s:.1f} s")
        for name, rig in RIGS.items():
            print(f"\n| {name} | CLI | Python | Page |\n|---|---|---|---|")
            features(home / str(rig.width), rig)


if __name__ == "__main__":
    main()
