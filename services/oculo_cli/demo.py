"""The whole story on the simulator: two heads look, by salience and at random, and one follows a walker."""

import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from oculo.client import Client
from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo.settings import Settings
from oculo.signals import on_ending
from oculo.storage.gaze_record import FIXATIONS_PER_TRIAL
from oculo_analysis.features.saliency import saliency_map
from oculo_cli import local_system, plots, services
from oculo_sim import device, people
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import direction

FIXATIONS = 5 * FIXATIONS_PER_TRIAL
INHIBITED = 4
"""How many of its last fixations a head does not return to."""
INHIBITION = 0.12
"""Their radius, as a share of the picture's width."""
START_S = 60.0
WALK_S = 9.0


def run(out: Path, rig: str, world: str) -> None:
    on_ending()
    folders = {"salient": out, "random": out / "random"}
    with ExitStack() as stack:
        typer.echo("Starting Oculo on two simulated pan-tilt cameras. The first also learns its speeds.")
        heads = {
            way: stack.enter_context(_system(folder, _head(rig, world, drives=way == "salient")))
            for way, folder in folders.items()
        }
        # No pool is in a `with` block: after Ctrl-C a thread ends only when its client is closed.
        for news in ThreadPoolExecutor(2).map(lambda way: _learn(heads[way][0], folders[way]), heads):
            typer.echo(news)
        typer.echo("\nOne looks at whatever stands out, and the other at random. This is the first:")
        typer.echo("fixation        pixel  saccades per fixation  true miss")
        randomly = ThreadPoolExecutor(1).submit(lambda: list(_look_around(*heads["random"], salient=False)))
        client, head = heads["salient"]
        counts = []
        for (x, y), saccades, miss_px in _look_around(client, head, salient=True):
            counts.append(saccades)
            typer.echo(f"{len(counts):8}  {x:5.0f},{y:5.0f}  {saccades:21}  {miss_px:6.1f} px")
        randomly.result()
        (out / "view.jpg").write_bytes(client.frame().jpeg)
        plots.save(plots.plot_map(client.fields(), "The simulated head's map"), out / "map.png")
        plots.save(
            plots.plot_saccades_per_fixation(counts, "Saccades per fixation (simulated)"),
            out / "saccades.png",
        )

        typer.echo("\nQueueing the analysis of each head's own gaze. Gains are in bits a fixation.")
        for way, (client, _) in heads.items():
            typer.echo(f"{way.capitalize():8} {_analyse(client, way, folders[way])}")

        typer.echo(f"\nSomebody walks in, and the first head follows their purple jacket for {WALK_S:g} s.")
        typer.echo(_follow(*heads["salient"], out))
    typer.echo(f"\nThe pictures and tables are in {out.absolute()}. Start with report.html.")


def _head(rig: str, world: str, *, drives: bool) -> SimulatedHead:
    """Whatever the rig, its slower speeds are as fine as a conference camera's."""
    head = device.named_head(rig, world)
    head.rig = replace(head.rig, drives=drives, speed_table="evi")
    return head


@contextmanager
def _system(out: Path, head: SimulatedHead) -> Iterator[tuple[Client, SimulatedHead]]:
    """In a home of its own, which is removed afterwards."""
    out.mkdir(parents=True, exist_ok=True)
    with (
        device.serving(head) as simulator,
        tempfile.TemporaryDirectory(prefix="oculo-demo-") as home,
        (out / "services.log").open("wb") as log,
    ):
        urls = {"camera": simulator.camera_url, "motor": simulator.motor_url}
        settings = Settings.model_validate({"home": home, "head": "simulated", **urls})
        needed = [name for name in services.wanted(settings) if name != "console"]
        with local_system.running(settings, needed, output=log.fileno()), Client(settings) as client:
            yield client, head


def _learn(client: Client, out: Path) -> str:
    _wait_for(lambda: (now := client.status()).ready and "analysis" in now.services, out)
    if (learned := client.learn()).note:
        raise OculoError(learned.note)
    return f"From a blank map, {learned.moves} moves: expected miss {learned.expected_miss_px:g} px."


def _look_around(
    client: Client, head: SimulatedHead, *, salient: bool
) -> Iterator[tuple[np.ndarray, int, float]]:
    """Each look's pixel, its saccades, and its miss by the simulator's ground truth."""
    random, rig = np.random.default_rng(0), head.rig
    size, ahead = np.array([rig.width, rig.height]), rig.orientation((0, 0))[:, 2]
    poses: deque[np.ndarray] = deque(maxlen=INHIBITED if salient else 1)
    for _ in range(FIXATIONS):
        frame = client.frame()
        salience = saliency_map(np.asarray(frame.image(), np.uint8))
        rows, columns = np.indices(salience.shape).reshape(2, -1)
        pixels = (np.c_[columns, rows] + 0.5) / salience.shape[::-1] * size
        appeal = salience.ravel() if salient else random.random(len(pixels))
        poses.append(pose := np.array(client.status().pose))
        for earlier in poses:  # The map says where the centre of that fixation is now.
            place = client.predict(rig.width / 2, rig.height / 2, tuple(pose - earlier))
            appeal = appeal - 2 * (np.hypot(*(pixels - place).T) < INHIBITION * rig.width)
        # Stay well inside the head's travel.
        pixel = next(pixels[i] for i in np.argsort(-appeal) if head.direction_of(pixels[i]) @ ahead > 0.85)
        spot = head.spot_of(pixel)
        yield pixel, client.look(pixel[0], pixel[1]).saccades, head.miss_px(head.direction_to(spot))


def _analyse(client: Client, way: str, out: Path) -> str:
    _wait_for(lambda: client.status().saved, out)
    options = AnalysisOptions.of(runs=2, title=f"A simulated head’s {way} looks")
    job = client.jobs.wait(client.jobs.submit_head(options=options).id, timeout_s=600)
    client.jobs.fetch(job.id, out)
    means = pd.read_csv(out / "participants.csv").iloc[0]
    return ", ".join(
        f"{level} {means[f'{level}_bits']:z.2f} ({found})" for level, found in job.findings.items()
    )


def _follow(client: Client, head: SimulatedHead, out: Path) -> str:
    client.home()
    x, y, z = head.direction_of(head.rig.centre)
    ahead = {"azimuth_deg": np.degrees(np.arctan2(x, z)), "elevation_deg": -np.degrees(np.arcsin(y)) - 4}
    start_s = head.clock() + 1
    route = people.strolling(head.rig.fov_deg / 5, start_s=start_s, **ahead)
    head.world.things = [people.walker(route)]
    client.follow("purple")
    offsets = []
    while (now_s := head.clock()) < start_s + WALK_S:
        if now_s >= start_s:
            offsets.append(head.pixel_of(direction(*route(now_s)))[0] - head.rig.centre[0])
        time.sleep(0.05)
    (out / "following.jpg").write_bytes(client.frame().jpeg)
    how = "smoothly" if client.status().style == "smooth" else "by saccades"
    client.follow("off")
    share = np.mean(np.abs(offsets) <= head.rig.width / 6)
    return (
        f"It followed {how}. They were truly in the middle third of the picture for {share:.0%} of the time."
    )


def _wait_for(condition: Callable[[], object], out: Path) -> None:
    deadline_s = time.monotonic() + START_S
    while time.monotonic() < deadline_s:
        with suppress(OculoError):
            if condition():
                return
        time.sleep(0.1)
    raise OculoError(f"The services were not ready within {START_S:g} s. See {out / 'services.log'}.")
