"""The camera service. Pixels count from the top left, from 0."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from oculo.errors import Code, OculoError
from oculo.messages.base import Command, Message

if TYPE_CHECKING:
    from cv2.typing import MatLike

LONGEST_SHOW_S = 16.0
"""The most that a move may take to show: a motor that starts 3 s late, in a stream that is 12 s late."""

DetectorName = Annotated[str, Field(min_length=1, max_length=64)]


class Target(Message):
    x: float
    y: float
    size_px: float
    label: str = ""
    """Tells targets apart where the detector can, as a tag's id does."""
    whole: bool = True
    """False if the frame's edge cuts it, so that its centre is only a guess."""
    box: tuple[float, float] | None = None
    """Its width and height, around `x` and `y`."""
    score: float = 1.0
    kind: str = ""
    """Such as "person" or "face", which tells how to frame it."""
    appearance: Annotated[bytes, Field(max_length=256)] = Field(default=b"", repr=False)
    """Its colours, to tell it from others of its kind."""


class Frame(Message):
    number: int
    """Rises by one with each frame. Each start of the camera begins at another multiple of 2**32."""
    time_s: float
    """When it arrived, by the camera service's clock. Only differences mean anything."""
    width: PositiveInt
    height: PositiveInt
    """The camera's own size, to which all pixel positions refer, even where `jpeg` is smaller."""
    fps: float
    jpeg: bytes = Field(repr=False)
    targets: list[Target] = []
    delay_s: float | None = None
    """From the end of a move to a still picture; None until a move has been seen."""

    def image(self, grey: bool = False) -> "MatLike":
        """The pixels, as OpenCV has them: [height, width] if grey, and else [height, width, 3] in BGR."""
        import cv2
        import numpy as np

        encoded = np.frombuffer(self.jpeg or b"\0", np.uint8)
        if (image := cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR)) is None:
            raise OculoError("The camera sent a damaged frame. Try again.", Code.NO_FRAMES)
        return image


class GetFrame(Command[Frame]):
    """The newest frame, to plan a move from. The next `Settle` compares with it."""

    topic = "camera.frame"
    detector: DetectorName | None = None
    after: int | None = None
    """Waits for a frame other than this one."""


class Settle(Command[Frame]):
    """Sent when a move has ended. Answers with a frame that shows the head at rest after it."""

    topic = "camera.settle"
    timeout_s = 30.0
    detector: DetectorName | None = None
    idle_s: NonNegativeFloat = 0.0
    """How long ago the move ended, if this is sent later: as when the last answer did not show it yet."""


class Detections(Message):
    """What a detector found in one frame."""

    number: int
    time_s: float
    age_s: float
    """From that frame's arrival to this answer."""
    width: PositiveInt
    height: PositiveInt
    targets: Annotated[list[Target], Field(max_length=256)]
    """Empty if `number` is the `after` that was asked with: the caller has them."""
    drift_px: tuple[float, float] = (0.0, 0.0)
    """How far the whole picture has slid so far. Only differences mean anything."""
    needs_rest: bool = False
    """Whether the detector compares frames, and so finds nothing true while the head turns."""


class Detect(Command[Detections]):
    """The latest detections, without their picture. The detector runs on for as long as it is asked."""

    topic = "camera.detect"
    detector: DetectorName | None
    after: int | None = None
    wait_s: Annotated[float, Field(ge=0, le=2)] = 0.1
    """How long to wait for those of another frame than `after`, before answering with the old ones."""


class Preview(Command[Frame]):
    """The newest frame, for people and their programs. It does not disturb the learner."""

    topic = "camera.preview"
    max_width: Annotated[int, Field(ge=16)] | None = None
    after: int | None = None


class WeightsDownload(Message):
    name: str
    share: float
    """From 0 to 1."""


class CameraState(Message):
    streaming: bool
    fps: float
    delay_s: float | None
    """From the end of a move to a still picture; None until a move has been seen."""
    fault: str = ""
    size: tuple[int, int] | None = None
    """The width and the height of the latest frame."""
    stream_url: str | None = None
    """The camera's own RTSP address, less its login. None if it has none, or if that may hold a password."""
    detectors: list[str] = []
    download: WeightsDownload | None = None
    """A detector's weights that are on their way. Meanwhile that detector is refused as `unfinished`."""


class GetCameraState(Command[CameraState]):
    topic = "camera.state"
