"""Oculo from Python. Every call blocks until it is done, and raises OculoError if it can't be."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakSet

from pydantic import ValidationError

from oculo.bus.connection import Bus
from oculo.client import stopping
from oculo.client.recorder import Recorder
from oculo.client.status import Status, summarise
from oculo.errors import Code, OculoError, explain
from oculo.messages import camera, learner, motor
from oculo.messages.base import Command, Message, R
from oculo.messages.broker import ListServices
from oculo.messages.console import GetConsoleAddress
from oculo.settings import Settings
from oculo.storage.recording import DEFAULT_MAX_MB

if TYPE_CHECKING:
    from oculo.client.jobs import Jobs

M = TypeVar("M", bound=Message)

HeadEvent = learner.Moved | learner.LookEnded

EVENTS_KEPT = 1000
DOWNLOAD_POLL_S = 0.1


class Events(Iterator[HeadEvent]):
    """Events in order. A reader that falls `EVENTS_KEPT` behind loses the oldest."""

    def __init__(self, timeout_s: float | None) -> None:
        self._timeout_s = timeout_s
        self._unread: deque[HeadEvent] = deque(maxlen=EVENTS_KEPT)
        self._change = threading.Condition()
        self._closed = False

    def __next__(self) -> HeadEvent:
        with self._change:
            self._change.wait_for(lambda: self._unread or self._closed, self._timeout_s)
            if not self._unread:
                raise StopIteration
            return self._unread.popleft()

    def put(self, event: HeadEvent) -> None:
        with self._change:
            if not self._closed:
                self._unread.append(event)
                self._change.notify()

    def close(self) -> None:
        """Ends the iteration, from any thread, once what has already come is read."""
        with self._change:
            self._closed = True
            self._change.notify_all()


class Client:
    """One head of a running system, from `oculo.connect()`. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.bus = Bus(settings).__enter__()
        self._readers: WeakSet[Events] = WeakSet()
        self._readers_lock = threading.Lock()
        self.bus.subscribe(learner.Moved, self._hear)
        self.bus.subscribe(learner.LookEnded, self._hear)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends each iteration over `events`. The head goes on following, if it was."""
        self.bus.__exit__()
        with self._readers_lock:
            for reader in self._readers:
                reader.close()

    def look(
        self,
        x: float,
        y: float,
        frame: camera.Frame | int | None = None,
        box: tuple[float, float] | None = None,
    ) -> learner.Looked:
        """Centres a pixel, and returns once the picture has settled.

        Name the `frame` that the pixel came from, and the aim holds even if the head has since moved.
        A frame taken during a move is refused, with the code "stale_frame".
        With a `box`, it also zooms until that width and height around the pixel fill the view.
        """
        return self._interruptible(_checked(learner.Look, x=x, y=y, frame=_number(frame), box=box))

    def zoom(self, factor: float) -> learner.Arrived:
        """Sets the magnification, where 1 is the widest."""
        return self._interruptible(_checked(learner.Magnify, factor=factor))

    def move(self, pan: float, tilt: float, to: bool = False) -> learner.Arrived:
        """Turns by so many degrees, rightwards and upwards in the picture: from here, or `to` from home."""
        return self._interruptible(_checked(learner.Turn, pan=pan, tilt=tilt, from_home=to))

    def home(self) -> learner.Arrived:
        """Goes to the preset `home`, or else to the motor's home, or else to where learning began."""
        return self.go_to_preset("home")

    def save_preset(self, name: str) -> None:
        """Names the present view, zoom included. It replaces a preset of that name."""
        self.bus.call(_checked(learner.SavePreset, name=name))

    def go_to_preset(self, name: str) -> learner.Arrived:
        """Goes to a saved view. Letter case does not matter."""
        return self._interruptible(_checked(learner.GoToPreset, name=name))

    def delete_preset(self, name: str) -> None:
        """Forgets a saved view."""
        self.bus.call(_checked(learner.DeletePreset, name=name))

    def presets(self) -> list[learner.Preset]:
        """The saved views, in the order of their names."""
        return self.bus.call(learner.ListPresets()).presets

    def learn(self, moves: int | None = None, target: str = "green") -> learner.Learned:
        """Explores until the map is good, with at most `moves` motor commands."""
        return self._interruptible(_checked(learner.Learn, moves=moves, target=target))

    def follow(
        self,
        detector: str | None,
        lost: learner.WhenLost = "hold",
        always: bool = False,
        *,
        shot: learner.Shot = "keep",
        at: learner.Pixel | None = None,
        style: learner.FollowStyle | None = None,
        within: tuple[str, str] | None = None,
        on_download: Callable[[camera.WeightsDownload], object] = lambda _: None,
    ) -> None:
        """Starts following what a detector finds, and returns at once. None or "off" ends it.

        The order lapses after five minutes without the head, unless it is for `always`. If the detector's
        weights have to be fetched first, it waits for that, and tells `on_download` how it is going.
        """
        name = None if detector is None or detector.lower() == "off" else detector
        how = {"lost": lost, "always": always, "shot": shot, "at": at, "style": style, "within": within}
        command = _checked(learner.Follow, detector=name, **how)
        while True:
            try:
                self.bus.call(command)
                return
            except OculoError as error:
                if error.code != Code.UNFINISHED:
                    raise
            while download := self.bus.call(camera.GetCameraState()).download:
                on_download(download)
                time.sleep(DOWNLOAD_POLL_S)

    def feed(self, frame: camera.Frame, boxes: Iterable[Sequence[float]], kind: str = "person") -> None:
        """Gives what your own detector found in that frame to `follow("fed")`. It does not wait for the head.

        Each box is left, top, right and bottom, in the frame's own pixels. Feed an empty list too.
        """
        size = {"width": frame.width, "height": frame.height}
        targets = [_target(box, frame, kind) for box in boxes]
        found = _checked(
            camera.Detections, number=frame.number, time_s=frame.time_s, age_s=0, targets=targets, **size
        )
        self.bus.call(learner.Sight(detections=found))

    def cancel(self) -> None:
        """Ends the look or the learning in progress, after its current move. It needs no `resume`."""
        self.bus.call(learner.Cancel())

    def stop(self) -> None:
        """Stops the head, and keeps it stopped until `resume`. It raises unless the motor confirms.

        The code "stop_kept" means that the motor has not confirmed, and that no move will begin regardless.
        """
        stopping.stop(self.bus, self._settings)

    def resume(self) -> None:
        """Releases a stop. Nothing moves until it is told to."""
        self.bus.call(motor.Resume())

    def frame(self, after: camera.Frame | int | None = None, max_width: int | None = None) -> camera.Frame:
        """The newest frame, or one newer than `after`. Its `image()` gives the pixels.

        `max_width` shrinks only the image: `look` still counts in the frame's `width` and `height`.
        """
        return self.bus.call(_checked(camera.Preview, after=_number(after), max_width=max_width))

    def predict(self, x: float, y: float, move: motor.Pose) -> learner.Pixel | None:
        """Where this pixel would be after that relative move, in motor units. None if the map is blank."""
        return self.bus.call(_checked(learner.Predict, x=x, y=y, move=move)).pixel

    def fields(self) -> learner.FieldMap:
        """Each field of the sensory layer, with the move that it is linked to."""
        return self.bus.call(learner.GetFields())

    def events(self, timeout_s: float | None = None) -> Events:
        """Each `Moved` and `LookEnded` from this call on, until none has come for `timeout_s`."""
        # The answer shows that the broker is there, and has had our subscription.
        self.bus.call(ListServices())
        with self._readers_lock:
            self._readers.add(reader := Events(timeout_s))
        return reader

    def record(self, folder: str | Path, max_mb: float = DEFAULT_MAX_MB) -> Recorder:
        """For a `with` block, during which each move is saved in a new folder. It moves nothing itself.

        The frames show whatever the camera sees.
        """
        return Recorder(self._settings, Path(folder), max_mb)

    def status(self) -> Status:
        """Raises only if the broker is away. Any other service's failure is among the `faults`."""
        services = self.bus.call(ListServices())
        with ThreadPoolExecutor() as pool:
            seen = pool.submit(self._ask, camera.GetCameraState())
            moved = pool.submit(self._ask, motor.GetMotorState())
            learned = pool.submit(self._ask, learner.GetLearnerState())
            shown = pool.submit(self._ask, GetConsoleAddress())
            pointing: learner.Pointing | OculoError = learner.Pointing()
            if isinstance(state := moved.result(), motor.MotorState):
                pointing = self._ask(learner.GetPointing(pose=state.pose, zoom=state.zoom, home=state.home))
        status = summarise(self.bus.head, services, seen.result(), state, learned.result(), shown.result())
        return status if isinstance(pointing, OculoError) else status.model_copy(update=dict(pointing))

    @cached_property
    def jobs(self) -> "Jobs":
        """The analysis queue."""
        from oculo.client.jobs import Jobs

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

    def _hear(self, event: HeadEvent, _: str) -> None:
        with self._readers_lock:
            for reader in self._readers:
                reader.put(event)


def _number(frame: camera.Frame | int | None) -> int | None:
    return frame.number if isinstance(frame, camera.Frame) else frame


def _target(box: Sequence[float], frame: camera.Frame, kind: str) -> camera.Target:
    if len(box) != 4 or not (box[0] < box[2] and box[1] < box[3]):
        raise OculoError("A box is four numbers: its left, top, right and bottom.", Code.INVALID)
    left, top, right, bottom = map(float, box)
    middle, size = {"x": (left + right) / 2, "y": (top + bottom) / 2}, (right - left, bottom - top)
    whole = min(left, top, frame.width - 1 - right, frame.height - 1 - bottom) > 1
    return _checked(camera.Target, **middle, size_px=max(size), box=size, kind=kind, whole=whole)


def _checked(kind: type[M], /, **fields: Any) -> M:
    try:
        return kind(**fields)
    except ValidationError as error:
        raise OculoError(f"Bad value for {explain(error)}.", Code.INVALID) from None
