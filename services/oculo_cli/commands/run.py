"""Commands that run things: `up`, `supervise`, `serve`, `sim` and `demo`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from oculo.errors import Code, OculoError, needs_extra
from oculo_cli import services
from oculo_cli.arguments import Broker, CameraUrl, HeadName, Key, MotorUrl

app = typer.Typer()

LearnerFlag = Annotated[str | None, typer.Option(help="scene or paper.  [default: scene]", metavar="NAME")]
WorldFlag = Annotated[
    str,
    typer.Option(
        help="The simulated world: room, stage, plain, generated, blank, tiles, blinds or a panorama's file.",
        metavar="NAME",
    ),
]
RIGS = "The simulated rig: level, mirrored, fisheye, ceiling, backlash, cheap, hd, zoom, worn, offset or dim."
RigFlag = Annotated[str, typer.Option(help=RIGS, metavar="NAME")]


@app.command()
def up(
    camera: CameraUrl = None,
    motor: MotorUrl = None,
    sim: Annotated[bool, typer.Option("--sim", help="Use a simulated camera.")] = False,
    world: WorldFlag = "room",
    rig: RigFlag = "level",
    learner: LearnerFlag = None,
    head: HeadName = None,
) -> None:
    """Run every service on this box, until Ctrl-C. Nothing moves until told."""
    from oculo import liveness, logs, settings
    from oculo.bus.service import until_signalled
    from oculo_camera.sources import check_url
    from oculo_cli import alerts, local_system
    from oculo_motor.service import chosen_driver

    logs.start("up")
    signalled = until_signalled()
    if sim and (camera or motor):
        raise OculoError("--sim brings its own camera and motor. Give one or the other.", Code.INVALID)
    with liveness.reporting(), ExitStack() as stack:
        if sim:
            from oculo_sim import device

            simulator = stack.enter_context(device.serving(device.named_head(rig, world)))
            camera, motor = simulator.camera_url, simulator.motor_url
            typer.echo(f"The simulated camera is at {camera}, and its motor at {motor}")
        chosen = settings.load(camera=camera, motor=motor, learner=learner, head=head, simulated=sim)
        if not (chosen.camera and chosen.motor):
            raise OculoError("Give --camera URL and --motor URL, or try --sim.", Code.INVALID)
        check_url(chosen.camera.get_secret_value())
        chosen_driver(chosen)
        supervisor = stack.enter_context(local_system.running(chosen, services.wanted(chosen)))
        stack.enter_context(alerts.posting(chosen))
        while not signalled.wait(0.1):
            supervisor.tend()


@app.command()
def supervise(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help=", ".join(services.SERVICES))],
) -> None:
    """Run these services, and restart one that dies or freezes, as a container or a systemd unit does."""
    from oculo import liveness, logs, settings
    from oculo.bus.service import until_signalled
    from oculo_cli.supervisor import Supervisor

    logs.start("up")
    signalled = until_signalled()
    if unknown := [name for name in names if name not in services.SERVICES]:
        services.find(unknown[0])
    with liveness.reporting(), ExitStack() as stack:
        supervisor = stack.enter_context(Supervisor(chosen := settings.load()))
        if "broker" in names and chosen.alert_webhook:
            from oculo_cli import alerts

            stack.enter_context(alerts.posting(chosen))
        for name in names:
            supervisor.add_service(name)
        while not signalled.wait(0.1):
            supervisor.tend()


@app.command()
def serve(
    name: Annotated[str, typer.Argument(help=", ".join(services.SERVICES))],
    camera: CameraUrl = None,
    motor: MotorUrl = None,
    learner: LearnerFlag = None,
    head: HeadName = None,
    broker: Broker = None,
    key: Key = None,
) -> None:
    """Run one service, until it ends."""
    from oculo import liveness, logs, settings

    # The services' matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logs.start(name)
    with liveness.reporting():
        chosen = settings.load(camera=camera, motor=motor, learner=learner, head=head, broker=broker, key=key)
        services.find(name)(chosen)


@app.command()
def sim(
    world: WorldFlag = "room",
    rig: RigFlag = "level",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    camera_port: Annotated[int, typer.Option(min=0, max=65535, help="For MJPEG; 0 takes a free one.")] = 0,
    motor_port: Annotated[int, typer.Option(min=0, max=65535, help="For VISCA; 0 takes a free one.")] = 0,
) -> None:
    """Run a simulated pan-tilt camera, and print the options that reach it."""
    from oculo.bus.service import until_signalled
    from oculo_sim import device

    signalled = until_signalled()
    with device.serving(device.named_head(rig, world), host, camera_port, motor_port) as simulator:
        typer.echo(f"--camera {simulator.camera_url} --motor {simulator.motor_url}")
        signalled.wait()


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Where to write the pictures and tables.")] = Path("oculo-demo"),
    world: WorldFlag = "room",
    rig: RigFlag = "level",
) -> None:
    """Show the whole story on the simulator: learn, look, follow, and analyse the robot's own gaze."""
    with needs_extra("analysis"):
        from oculo_cli.demo import run

    run(out, rig, world)
