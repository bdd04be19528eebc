"""The whole story on the simulator, in a home of its own."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import typer

from oculo.client import Client
from oculo.errors import OculoError
from oculo.settings import Settings
from oculo.signals import on_ending
from oculo.storage.gaze_record import FIXATIONS_PER_TRIAL
from oculo_cli import local_system, plots, services
from oculo_sim import device
from oculo_sim.head import SimulatedHead

FIXATIONS = 3 * FIXATIONS_PER_TRIAL
START_S = 60.0


def run(out: Path, rig: str, world: str) -> None:
    on_ending()
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        simulator = stack.enter_context(device.serving(device.named_head(rig, world)))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="oculo-demo-")))
        settings = Settings(
            home=home, head="simulated", camera=simulator.camera_url, motor=simulator.motor_url
        )
        log = stack.enter_context((out / "services.log").open("wb"))
        typer.echo("Starting Oculo on a simulated pan-tilt camera.")
        stack.enter_context(local_system.running(settings, services.SERVICES, output=log.fileno()))
        client = stack.enter_context(Client(settings))
        _wait_for(lambda: (now := client.status()).ready and "analysis" in now.services, out)

        learned = client.learn()
        if learned.note:
            raise OculoError(learned.note)
        typer.echo(
            f"From a blank map, {learned.moves} moves: expected miss {learned.expected_miss_px:g} px.\n"
        )
        counts = _look_around(client, simulator.head, out)

        typer.echo("\nQueueing the analysis of the robot's own gaze.")
        _wait_for(lambda: client.status().saved, out)
        job = client.jobs.submit_head()
        plots.save(plots.plot_map(client.fields(), "The simulated head's map"), out / "map.png")
        plots.save(
            plots.plot_saccades_per_fixation(counts, "Saccades per fixation (simulated)"),
            out / "saccades.png",
        )
        job = client.jobs.wait(job.id, timeout_s=600)
        client.jobs.fetch(job.id, out)
    typer.echo(
        f"Residual error {job.residual_error:.3f}; by guessing the mean patch, {job.mean_patch_error:.3f}."
    )
    typer.echo(f"\nThe pictures and tables are in {out.absolute()}. Start with report.html.")


def _look_around(client: Client, head: SimulatedHead, out: Path) -> list[int]:
    random, rig = np.random.default_rng(0), head.rig
    counts: list[int] = []
    typer.echo("fixation        pixel  saccades per fixation  true miss")
    while len(counts) < FIXATIONS:
        x, y = np.round(random.uniform(0.1, 0.9, 2) * (rig.width, rig.height))
        target = head.direction_of((x, y))
        # Stay well inside the head's travel, and out of the fovea.
        if target @ rig.orientation((0, 0))[:, 2] < 0.85 or head.miss_px(target) < rig.width / 16:
            continue
        counts.append(client.look(x, y).saccades)
        typer.echo(f"{len(counts):8}  {x:5.0f},{y:5.0f}  {counts[-1]:21}  {head.miss_px(target):6.1f} px")
    (out / "view.jpg").write_bytes(client.frame().jpeg)
    return counts


def _wait_for(condition: Callable[[], object], out: Path) -> None:
    deadline_s = time.monotonic() + START_S
    while time.monotonic() < deadline_s:
        with suppress(OculoError):
            if condition():
                return
        time.sleep(0.1)
    raise OculoError(f"The services were not ready within {START_S:g} s. See {out / 'services.log'}.")
