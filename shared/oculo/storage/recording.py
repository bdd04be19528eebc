"""A recording on disk: a log with one JSON object on each line, and the JPEGs that it names.

A line is written after its pictures, so a recording that is cut short is whole up to its last full line.
"""

import errno
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, RootModel, ValidationError

from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Message, text_like
from oculo.messages.camera import Frame, Target
from oculo.messages.learner import LearnerName, Looked, Pixel, Stepped
from oculo.messages.motor import Axis, MotorState
from oculo.storage.jpeg_header import bare

FORMAT = 1
LOG = "log.jsonl"
MAX_LINES = 100_000
MAX_LINE_BYTES = 64_000
MAX_JPEG_BYTES = 4 * 2**20
MAX_PIXELS = 64_000_000
DEFAULT_MAX_MB = 500
KEPT_FREE_BYTES = 100_000_000
"""The running system may need the same disk."""

_Reading = Annotated[float, Field(ge=-1e9, le=1e9)]
_Position = tuple[_Reading, _Reading]
_Side = Annotated[int, Field(ge=16, le=65535)]
RecordingEnd = Literal["asked", "size_limit"]


class _RecordingCover(Message):
    oculo_recording: Annotated[int, Field(ge=1)]
    """The format's version."""


class RecordingHeader(_RecordingCover):
    oculo: str
    learner: LearnerName


class RecordedView(Message):
    """The head at rest. It holds only what is named here, and so nothing that identifies the device."""

    file: Annotated[str, text_like(r"^frames/[0-9]{6}\.jpg$", "a picture is named like frames/000001.jpg")]
    pose: _Position
    zoom: Annotated[float, Field(ge=0, le=16)] | None
    width: _Side
    height: _Side
    number: int
    time_s: float
    fps: float
    delay_s: float | None
    targets: list[Target]


class RecordedMove(Message):
    kind: Literal["move"] = "move"
    goal: _Position
    zoom_goal: Annotated[float, Field(ge=0, le=16)] | None
    start: RecordedView
    end: RecordedView
    stimulus: Pixel | None
    landing: Pixel | None
    matches: int
    turns: Annotated[list[_Position], Field(min_length=1, max_length=64)]
    units: Annotated[str, text_like(r"^\P{Cc}{0,200}$", "units have up to 200 characters, on one line")]
    axes: tuple[Axis, Axis]
    lost_before: Annotated[int, Field(ge=0)]
    """Moves since the last one here that did not reach the recorder."""


class RecordedLook(Message):
    kind: Literal["look"] = "look"
    result: Looked


class RecordedEnd(Message):
    kind: Literal["end"] = "end"
    why: RecordingEnd


LogEntry = RecordedMove | RecordedLook | RecordedEnd


class _LogLine(RootModel[Annotated[LogEntry, Field(discriminator="kind")]]):
    pass


class RecordingFull(Exception):
    """The next entry would pass the recording's limits."""


class RecordingWriter:
    """Its methods raise RecordingFull at a limit, and OSError if the disk fails or is nearly full."""

    def __init__(self, folder: Path, header: RecordingHeader, max_bytes: float) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise OculoError(f"{folder} is not an empty folder. Record into a new one.", Code.INVALID)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._folder, self._max_bytes = folder, max_bytes
        self._lines = self._pictures = self.bytes = 0
        self._latest: tuple[int, str] | None = None
        """The number and the file of the last frame. Most moves start from it."""
        self._require_disk(0)
        (folder / "frames").mkdir()  # Of two recorders that start together, one fails here.
        self._append(header)

    def add_move(self, step: Stepped, lost_before: int) -> None:
        self._require_room(len(step.start.jpeg) + len(step.end.jpeg))
        move = RecordedMove(
            start=self._keep(step.start, step.start_motor),
            end=self._keep(step.end, step.end_motor),
            units=step.end_motor.units,
            axes=step.start_motor.axes,
            lost_before=lost_before,
            **step.model_dump(include={"goal", "zoom_goal", "stimulus", "landing", "matches", "turns"}),
        )
        self._append(move)

    def add_look(self, result: Looked) -> None:
        self._require_room(0)
        self._append(RecordedLook(result=result))

    def end(self, why: RecordingEnd) -> None:
        self._append(RecordedEnd(why=why))

    def _require_room(self, size: int) -> None:
        if self.bytes + size + MAX_LINE_BYTES > self._max_bytes or self._lines >= MAX_LINES - 1:
            raise RecordingFull
        self._require_disk(size)

    def _require_disk(self, size: int) -> None:
        if shutil.disk_usage(self._folder).free < KEPT_FREE_BYTES + size:
            words = f"Under {KEPT_FREE_BYTES // 10**6} MB would be left on the disk"
            raise OSError(errno.ENOSPC, words, str(self._folder))

    def _keep(self, frame: Frame, motor: MotorState) -> RecordedView:
        if not self._latest or self._latest[0] != frame.number:
            if not (jpeg := bare(frame.jpeg)):
                raise OculoError("The camera sent a damaged frame.", Code.NO_FRAMES)
            self._pictures += 1
            file = f"frames/{self._pictures:06}.jpg"
            self.bytes += (self._folder / file).write_bytes(jpeg.data)
            self._latest = frame.number, file
        seen = frame.model_dump(exclude={"jpeg"})
        return RecordedView(file=self._latest[1], pose=motor.pose, zoom=motor.zoom, **seen)

    def _append(self, entry: Message) -> None:
        with (self._folder / LOG).open("ab") as log:
            self.bytes += log.write(entry.model_dump_json().encode() + b"\n")
        self._lines += 1


class RecordingReader:
    """Trusts nothing in the folder, which may be a stranger's."""

    def __init__(self, folder: Path) -> None:
        if not (folder / LOG).exists():
            raise OculoError(f"{folder} is no recording: it has no {LOG}.", Code.NOT_FOUND)
        self._folder = folder

    def entries(self) -> Iterator[LogEntry]:
        """Leaves out a last line that was cut short."""
        with self._inside(LOG).open("rb") as log:
            self._check_header(log.readline(MAX_LINE_BYTES))
            for number in itertools.count(2):
                line = log.readline(MAX_LINE_BYTES + 1)
                if len(line) > MAX_LINE_BYTES:
                    raise self.damaged(f"line {number} of {LOG} is over {MAX_LINE_BYTES} bytes")
                if not line.endswith(b"\n"):
                    return
                if number > MAX_LINES:
                    raise self.damaged(f"{LOG} has over {MAX_LINES} lines")
                try:
                    yield _LogLine.model_validate_json(line).root
                except ValidationError as error:
                    raise self.damaged(f"line {number} of {LOG}: {explain(error)!r}") from None

    def frame(self, view: RecordedView) -> Frame:
        with self._inside(view.file).open("rb") as stream:
            data = stream.read(MAX_JPEG_BYTES + 1)
        if len(data) > MAX_JPEG_BYTES:
            raise self.damaged(f"{view.file} is over {MAX_JPEG_BYTES >> 20} MiB")
        if not (jpeg := bare(data)):
            raise self.damaged(f"{view.file} is no JPEG")
        if max(jpeg.width * jpeg.height, view.width * view.height) > MAX_PIXELS:
            raise self.damaged(f"{view.file} is over {MAX_PIXELS // 10**6} megapixels")
        # A large frame may have been sent smaller.
        if not 16 <= jpeg.width <= view.width or abs(jpeg.height - view.height * jpeg.width / view.width) > 1:
            raise self.damaged(f"{view.file} does not have the size that the log gives")
        return Frame(jpeg=jpeg.data, **view.model_dump())

    def damaged(self, how: str) -> OculoError:
        return OculoError(f"The recording in {self._folder} is damaged: {how}.", Code.INVALID)

    def _check_header(self, line: bytes) -> None:
        try:
            version = _RecordingCover.model_validate_json(line).oculo_recording
        except ValidationError:
            raise self.damaged(f"{LOG} does not begin with its format") from None
        if version > FORMAT:
            raise OculoError(
                f"The recording has format {version}, from a newer Oculo; this one reads {FORMAT}.",
                Code.VERSION,
            )

    def _inside(self, name: str) -> Path:
        path = self._folder / name
        if path.is_symlink() or (path.parent != self._folder and path.parent.is_symlink()):
            raise self.damaged(f"{name} is a link, which may lead out of the folder")
        if not path.is_file():
            raise self.damaged(f"{name} is missing, or is no plain file")
        return path
