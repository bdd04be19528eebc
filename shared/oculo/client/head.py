"""The commands for one head."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pydantic import ValidationError

from oculo.bus.connection import Bus
from oculo.client import stopping
from oculo.client.status import Status, summarise
from oculo.errors import Code, OculoError, explain
from oculo.messages import camera, learner, motor
from oculo.messages.base import Command, Message, Name, R
from oculo.messages.broker import ListServices
from oculo.messages.console import GetConsoleAddress
from oculo.messages.onvif import GetOnvifLogin, OnvifLogin
from oculo.settings import Settings

M = TypeVar("M", bound=Message)

DOWNLOAD_POLL_S = 0.1


class _Named(Message):
    head: Name


class Head:
    """Every call blocks until it is done, and raises OculoError if it can't be. Threads may share it."""

    def __init__(self, bus: Bus, settings: Settings) -> None:
        self.bus, self._settings, self.name = bus, settings, settings.head

    def heads(self) -> list[str]:
        """The names of all heads whose motor the broker knows, this one's or not."""
        services = self.bus.call(ListServices()).services
        return sorted({info.head for info in services if info.service == "motor" and info.head})

    def for_head(self, name: str) -> "Head":
        """Another head, over the same connection."""
        return Head(self.bus, self._settings.model_copy(update={"head": _checked(_Named, head=name).head}))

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

    def zoom_to(self, share: float) -> learner.Arrived:
        """Sets the zoom as a share of its range, from 0 at the widest to 1. That needs no learning."""
        return self._interruptible(_checked(learner.ZoomTo, share=share))

    def shift(self, x: float, y: float, zoom: float = 0) -> learner.Arrived:
        """Shifts the view rightwards and upwards, where 1 brings the picture's edge to its centre.

        Unlike `look`, it makes even the smallest move, and goes as far as the travel allows. It then zooms
        in by that share of the zoom's range.
        """
        return self._interruptible(_checked(learner.Shift, x=x, y=y, zoom=zoom))

    def jog(self, pan: float, tilt: float, zoom: float = 0) -> None:
        """Turns rightwards and upwards, and zooms in, at speeds from -1 to 1. It returns at once.

        The head halts one second after the last call, or at a call with zeros.
        """
        self._call(_checked(learner.Jog, pan=pan, tilt=tilt, zoom=zoom))

    def move(self, pan: float, tilt: float, to: bool = False) -> learner.Arrived:
        """Turns by so many degrees, rightwards and upwards in the picture: from here, or `to` from home."""
        return self._interruptible(_checked(learner.Turn, pan=pan, tilt=tilt, from_home=to))

    def home(self) -> learner.Arrived:
        """Goes to the preset `home`, or else to the motor's home, or else to where learning began."""
        return self.go_to_preset("home")

    def save_preset(self, name: str) -> None:
        """Names the present view, zoom included. It replaces a preset of that name."""
        self._call(_checked(learner.SavePreset, name=name))

    def go_to_preset(self, name: str) -> learner.Arrived:
        """Goes to a saved view. Letter case does not matter."""
        return self._interruptible(_checked(learner.GoToPreset, name=name))

    def delete_preset(self, name: str) -> None:
        """Forgets a saved view."""
        self._call(_checked(learner.DeletePreset, name=name))

    def presets(self) -> list[learner.Preset]:
        """The saved views, in the order of their names."""
        return self._call(learner.ListPresets()).presets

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
                self._call(command)
                return
            except OculoError as error:
                if error.code != Code.UNFINISHED:
                    raise
            while download := self._call(camera.GetCameraState()).download:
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
        self._call(learner.Sight(detections=found))

    def cancel(self) -> None:
        """Ends the look, jog or learning in progress, after its current move. It needs no `resume`."""
        self._call(learner.Cancel())

    def halt(self) -> None:
        """Like `cancel`, but it cuts the current move short too."""
        try:
            self.cancel()
        finally:
            self._call(motor.Halt())

    def stop(self) -> None:
        """Stops the head, and keeps it stopped until `resume`. It raises unless the motor confirms.

        The code "stop_kept" means that the motor has not confirmed, and that no move will begin regardless.
        """
        stopping.stop(self.bus, self._settings)

    def resume(self) -> None:
        """Releases a stop. Nothing moves until it is told to."""
        self._call(motor.Resume())

    def frame(self, after: camera.Frame | int | None = None, max_width: int | None = None) -> camera.Frame:
        """The newest frame, or one newer than `after`. Its `image()` gives the pixels.

        `max_width` shrinks only the image: `look` still counts in the frame's `width` and `height`.
        """
        return self._call(_checked(camera.Preview, after=_number(after), max_width=max_width))

    def detect(self, detector: str) -> camera.Detections:
        """What a detector has found in the latest frame that it saw."""
        return self._call(_checked(camera.Detect, detector=detector))

    def predict(self, x: float, y: float, move: motor.Pose) -> learner.Pixel | None:
        """Where this pixel would be after that relative move, in motor units. None if the map is blank."""
        return self._call(_checked(learner.Predict, x=x, y=y, move=move)).pixel

    def fields(self) -> learner.FieldMap:
        """Each field of the sensory layer, with the move that it is linked to."""
        return self._call(learner.GetFields())

    def export_map(self, earlier: int = 0, format: learner.MapFormat = "oculo") -> str:
        """The text of the map's file, or of a calibration file for "opencv" or "ros".

        With `earlier`, 1 is the last map that was replaced, and so on.
        """
        return self._call(_checked(learner.ExportMap, earlier=earlier, format=format)).text

    def import_map(self, text: str) -> None:
        """Uses this map, and keeps the one that it replaces."""
        self._call(_checked(learner.ImportMap, text=text))

    def reset_map(self) -> None:
        """Starts from a blank map, and keeps the one that it replaces."""
        self._call(learner.ResetMap())

    def onvif(self) -> OnvifLogin:
        """Where the ONVIF server is, and the login that it asks for."""
        try:
            return self._call(GetOnvifLogin())
        except OculoError as error:
            if error.code != Code.UNAVAILABLE:
                raise
            raise OculoError(
                "The ONVIF server is off. Set OCULO_ONVIF_LISTEN, as in 0.0.0.0:7424, and restart Oculo.",
                Code.NOT_FOUND,
            ) from None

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
        return summarise(
            self.name, services, seen.result(), state, learned.result(), shown.result(), pointing
        )

    def _call(self, command: Command[R]) -> R:
        return self.bus.call(command, head=self.name)

    def _ask(self, command: Command[R]) -> R | OculoError:
        try:
            return self.bus.call(command, head=self.name, timeout_s=2)
        except OculoError as error:
            return error

    def _interruptible(self, command: Command[R]) -> R:
        """After Ctrl-C the head must not go on moving for nobody."""
        try:
            return self._call(command)
        except KeyboardInterrupt:
            self._ask(learner.Cancel())
            raise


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
