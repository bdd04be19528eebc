"""Each of a head's features through each interface, on a usual picture and on one of ten times the pixels.

    python -m benchmarks.interfaces

Real processes, against the simulator on the same machine. `benchmarks.analysis` does the same for gaze.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import oculo
from oculo_sim import device, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig
from tests.harness.console import HEAD, Console
from tests.harness.onvif_clients import Frigate
from tests.harness.system import OCULO, environment, peak_mb
from tests.harness.system import oculo as command
from tests.harness.waiting import until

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
        env=environment(home, OCULO_ONVIF_LISTEN="127.0.0.1:0"),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            with oculo.connect(home=home) as client:
                until(lambda: client.status().ready)
                ready_s = time.perf_counter() - start_s
                until(lambda: client.status().console_url and client.onvif())
                yield client, ready_s
        finally:
            process.terminate()


def features(home: Path, rig: Rig) -> None:
    head = SimulatedHead(rig, world.load("generated"))
    with (
        device.serving(head) as simulator,
        up(home, "--camera", simulator.camera_url, "--motor", simulator.motor_url) as (client, _),
        Frigate(client.onvif()) as frigate,
    ):
        frigate.set_up()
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

        sides = itertools.cycle((1, -1))
        away = partial(client.move, 15, 5, to=True)

        def cli(*arguments):
            return lambda: command(home, *arguments)

        def get(path):
            return page.ask(f"{HEAD}/{path}")

        def onvif_look():
            frigate.centre(head, pixel())

        def onvif_turn():
            space = frigate.spaces.RelativePanTiltTranslationSpace[1].URI
            frigate.until_idle(
                "RelativeMove", Translation={"PanTilt": {"x": next(sides) / 18, "y": 0, "space": space}}
            )

        rows = {
            "Learn, from blank": (cli("learn"), client.learn, lambda: page.order("learn"), None),
            "Status": (cli("status"), client.status, lambda: get("status"), frigate.status),
            "Look": (
                lambda: command(home, "look", *pixel()),
                lambda: client.look(*pixel()),
                lambda: page.order("look", **dict(zip("xy", pixel(), strict=True))),
                onvif_look,
            ),
            "Turn by 10°": (
                lambda: command(home, "move", 10 * next(sides), 0),
                lambda: client.move(10 * next(sides), 0),
                lambda: page.order("move", pan=10 * next(sides)),
                onvif_turn,
            ),
            "Go home": (cli("home"), client.home, lambda: page.order("home"), frigate.go_home),
            "List the presets": (
                cli("preset", "list"),
                client.presets,
                lambda: get("presets"),
                lambda: frigate.call("GetPresets"),
            ),
            "A picture": (
                None,
                client.frame,
                lambda: get("frame"),
                lambda: frigate.run(frigate.camera.get_snapshot("default")),
            ),
            "Export the map": (
                cli("map", "export", home / "map"),
                client.export_map,
                lambda: get("map"),
                None,
            ),
            "Export the lens": (
                cli("map", "export", home / "lens", "--as", "ros"),
                lambda: client.export_map(format="ros"),
                lambda: get("map?as=ros"),
                None,
            ),
            "Stop": (cli("stop"), client.stop, lambda: page.order("stop"), None),
        }
        ways = {
            "Learn, from blank": {"repeats": 3, "before": client.reset_map},
            "Go home": {"before": away},
            "Stop": {"before": client.resume},
        }
        for name, actions in rows.items():
            times_s = [action and median_s(action, **ways.get(name, {})) for action in actions]
            print(
                f"| {name} |", *(f"{1000 * each:.0f} ms |" if each else "|" for each in times_s), flush=True
            )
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
            print(f"\n| {name} | CLI | Python | HTTP | ONVIF |\n|---|---|---|---|---|")
            features(home / str(rig.width), rig)


if __name__ == "__main__":
    main()
