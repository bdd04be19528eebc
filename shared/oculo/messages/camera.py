"""The camera service. Pixels count from the top left, from 0."""

from typing import Annotated

from pydantic import Field

from oculo.messages.base import Command, Message

DetectorName = Annotated[str, Field(min_length=1, max_length=64)]


class Target(Message):
    x: float
    y: float
    size_px: float
    label: str = ""
    """Tells targets apart where the detector can, as a tag's id does."""
    whole: bool = True
    """False if the frame's edge cuts it, so that its centre is only a guess."""


class Frame(Message):
    number: int
    """Rises by one with each frame. Each start of the camera begins at another multiple of 2**32."""
    width: int
    height: int
    """The camera's own size, to which all pixel positions refer, even where `jpeg` is smaller."""
    fps: float
    jpeg: bytes = Field(repr=False)
    targets: list[Target] = []


class GetFrame(Command[Frame]):
    """The newest frame, to plan a move from. The next `Settle` compares with it."""

    topic = "camera.frame"
    detector: DetectorName | None = None
    after: int | None = None
    """Waits for a frame other than this one."""


class Settle(Command[Frame]):
    """Sent when a move has ended. Answers with a frame that shows the head at rest after it."""

    topic = "camera.settle"
    timeout_s = 15.0
    detector: DetectorName | None = None


class Preview(Command[Frame]):
    """The newest frame, for people and their programs. It does not disturb the learner."""

    topic = "camera.preview"
    max_width: Annotated[int, Field(ge=16)] | None = None
    after: int | None = None


class CameraState(Message):
    streaming: bool
    fps: float
    delay_s: float | None
    """From the end of a move to a still picture; None until a move has been seen."""
    fault: str = ""


class GetCameraState(Command[CameraState]):
    topic = "camera.state"
