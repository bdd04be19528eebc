"""Oculo from Python. Every call blocks until it is done, and raises OculoError if it can't be."""

import contextlib
import queue
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import ValidationError

from oculo.bus import Bus
from oculo.errors import OculoError, explain
from oculo.messages import camera, learner, motor
from oculo.messages.base import Command, Event, Message, R
from oculo.messages.broker import ListServices
from oculo.messages.console import GetConsoleAddress
from oculo.settings import Settings
from oculo.status import Status, summarise

if TYPE_CHECKING:
    from oculo.jobs import Jobs

M = TypeVar("M", bound=Message)

EVENTS_KEPT = 1000


class Client:
    """One head of a running system, from `oculo.connect()`. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self.bus = Bus(settings).__enter__()
        self._inboxes: list[queue.Queue[Event]] = []
        for kind in (learner.Moved, learner.LookEnded):
            self.bus.subscribe(kind, self._hear)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.bus.__exit__()

    def look(self, x: float, y: float, frame: camera.Frame | int | None = None) -> learner.Looked:
        """Centres a pixel, and returns once the picture has settled.

        Name the `frame` that the pixel came from, and the aim holds even if the head has since moved.
        """
        number = frame.number if isinstance(frame, camera.Frame) else frame
        return self._interruptible(_checked(learner.Look, x=x, y=y, frame=number))

    def learn(self, moves: int | None = None, target: str = "green") -> learner.Learned:
        """Explores until the map is good, with at most `moves` motor commands."""
        return self._interruptible(_checked(learner.Learn, moves=moves, target=target))

    def follow(self, detector: str | None, lost: learner.WhenLost = "hold") -> None:
        """Starts following what a detector finds, and returns at once. None or "off" ends it."""
        off = detector is None or detector.lower() == "off"
        self.bus.call(_checked(learner.Follow, detector=None if off else detector, lost=lost))

    def stop(self) -> None:
        """Stops the head, and keeps it stopped until `resume`."""
        try:
            self.bus.call(motor.Stop())
        except OculoError as error:
            raise OculoError(
                f"THE STOP IS NOT CONFIRMED, and the head may still move. {error}", error.code
            ) from None

    def resume(self) -> None:
        self.bus.call(motor.Resume())

    def frame(self, after: camera.Frame | None = None, max_width: int | None = None) -> camera.Frame:
        """The newest frame, or one newer than `after`. Its `image()` gives the pixels."""
        return self.bus.call(_checked(camera.Preview, after=after and after.number, max_width=max_width))

    def predict(self, x: float, y: float, move: motor.Pose) -> learner.Pixel | None:
        """Where this pixel would be after that relative move, in motor units. None if the map is blank."""
        return self.bus.call(_checked(learner.Predict, x=x, y=y, move=move)).pixel

    def fields(self) -> learner.FieldMap:
        return self.bus.call(learner.GetFields())

    def events(self, timeout_s: float | None = None) -> Iterator[Event]:
        """Each `Moved` and `LookEnded` from this call on, until none has come for `timeout_s`."""
        inbox: queue.Queue[Event] = queue.Queue(EVENTS_KEPT)
        self._inboxes.append(inbox)

        def drain() -> Iterator[Event]:
            try:
                with contextlib.suppress(queue.Empty):
                    while True:
                        yield inbox.get(timeout=timeout_s)
            finally:
                self._inboxes.remove(inbox)

        return drain()

    def status(self) -> Status:
        services = self.bus.call(ListServices())
        with ThreadPoolExecutor() as pool:
            seen = pool.submit(self._ask, camera.GetCameraState())
            moved = pool.submit(self._ask, motor.GetMotorState())
            learned = pool.submit(self._ask, learner.GetLearnerState())
            shown = pool.submit(self._ask, GetConsoleAddress())
        return summarise(
            self.bus.head, services, seen.result(), moved.result(), learned.result(), shown.result()
        )

    @property
    def jobs(self) -> "Jobs":
        from oculo.jobs import Jobs

        return Jobs(self.bus)

    def _ask(self, command: Command[R]) -> R | OculoError:
        try:
            return self.bus.call(command, timeout_s=2)
        except OculoError as error:
            return error

    def _interruptible(self, command: Command[R]) -> R:
        """After Ctrl-C the head must not go on moving for nobody."""
        try:
            return self.bus.call(command)
        except KeyboardInterrupt:
            self._ask(learner.Cancel())
            raise

    def _hear(self, event: Event, _: str) -> None:
        for inbox in list(self._inboxes):
            with contextlib.suppress(queue.Full):
                inbox.put_nowait(event)


def _checked(kind: type[M], **fields: Any) -> M:
    try:
        return kind(**fields)
    except ValidationError as error:
        raise OculoError(f"Bad value for {explain(error)}.", "invalid") from None
