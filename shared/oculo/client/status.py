"""How one head and the system around it are doing."""

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.messages.broker import Services
from oculo.messages.camera import CameraState, WeightsDownload
from oculo.messages.console import ConsoleAddress
from oculo.messages.learner import LearnerState, Pixel, Pointing
from oculo.messages.motor import MotorState, Pose, SpeedLevels


class ServiceStatus(Message):
    pid: int | None = None
    alive: bool = False
    instance: str = "main"
    heads: list[str] = []
    """For a learner: those that it serves."""
    overloaded: bool = False


class Status(Pointing):
    """What a service could not tell is None, and `faults` says why."""

    head: str
    ready: bool
    """Frames arrive, the motor and the learner answer, and the map can be saved."""
    faults: list[str]
    services: dict[str, ServiceStatus]
    """`learner` is this head's own. Any other is `learner:NAME`."""
    metrics_url: str
    console_url: str | None = None
    streaming: bool | None = None
    fps: float | None = None
    size: tuple[int, int] | None = None
    stream_url: str | None = None
    detectors: list[str] | None = None
    download: WeightsDownload | None = None
    delay_s: float | None = None
    stopped: bool | None = None
    moving: bool | None = None
    """Whether a command has the head, or the picture may still be showing a move."""
    pose: Pose | None = None
    units: str | None = None
    speeds: SpeedLevels | None = None
    learner: str | None = None
    activity: str | None = None
    following: str | None = None
    style: str | None = None
    shot: str | None = None
    target: Pixel | None = None
    paused: bool | None = None
    fields: int | None = None
    moves: int | None = None
    expected_miss_px: float | None = None
    saved: bool | None = None
    recent_saccades: list[int] | None = None


def summarise(
    head: str,
    listed: Services,
    camera: CameraState | OculoError,
    motor: MotorState | OculoError,
    learner: LearnerState | OculoError,
    console: ConsoleAddress | OculoError,
    pointing: Pointing | OculoError,
) -> Status:
    services = {name: ServiceStatus() for name in ("broker", "camera", "learner", "motor")}
    for info in sorted(listed.services, key=lambda info: (not info.alive, head not in info.heads)):
        if info.head in (None, head):
            taken = services.get(info.service, ServiceStatus()).pid is not None
            name = f"{info.service}:{info.instance}" if taken else info.service
            services[name] = ServiceStatus(**dict(info))
    answers = (camera, motor, learner)
    faults = [str(a).removesuffix(" See `oculo status`.") for a in answers if isinstance(a, OculoError)]
    if isinstance(camera, CameraState) and not camera.streaming:
        faults.append(f"The camera sends no frames. {camera.fault}".strip())
    if isinstance(learner, LearnerState) and learner.fault:
        faults.append(learner.fault)
    told = {
        name: value
        for answer in (pointing, *answers)
        if isinstance(answer, Message)
        for name, value in answer
    }
    if isinstance(learner, OculoError):
        told.pop("moves", None)
    if isinstance(motor, OculoError) and motor.code == Code.STOPPED:
        told["stopped"] = True
    if isinstance(motor, MotorState):
        commanded = told.get("activity") in ("looking", "learning", "jogging")
        told["moving"] = commanded or (motor.moves > 0 and motor.idle_s <= (told.get("delay_s") or 0))
    return Status(
        head=head,
        ready=not faults,
        faults=faults,
        services=services,
        metrics_url=listed.metrics_url,
        console_url=console.url if isinstance(console, ConsoleAddress) else None,
        **told,
    )
