"""The analysis queue's messages. Each is safe to send again when its answer is lost."""

from typing import Annotated, Literal

from pydantic import Field, PlainSerializer

from oculo.messages.base import Command, Done, Message, Name, text_like
from oculo.options.analysis import AnalysisOptions

CHUNK_BYTES = 2**20
MAX_JOB_BYTES = 2 * 2**30
"""Of an upload, compressed, and of what a job holds while it trains."""

JOB_ID = r"^[0-9a-f]{12}$"
JobId = Annotated[str, text_like(JOB_ID, "a job's id has 12 characters, each 0 to 9 or a to f")]
"""The client draws it at random, so that a repeated command makes no second job."""
SentOptions = Annotated[AnalysisOptions, PlainSerializer(lambda given: given.model_dump(exclude_unset=True))]
"""Only the options that were set travel, so an older queue refuses just the jobs that use a newer option."""
Offset = Annotated[int, Field(ge=0, lt=CHUNK_BYTES)]
"""Where a piece starts in its chunk. It ends in the same chunk."""
State = Literal["uploading", "queued", "preparing", "training", "concluding", "done", "failed", "cancelled"]
ENDED: tuple[State, ...] = ("done", "failed", "cancelled")
NO_WORKER = "No worker is running. `oculo serve worker` starts one."


class Job(Message):
    id: JobId
    name: str
    """The submitter's text: escape it."""
    head: Name
    source: Literal["files", "robot"]
    state: State
    submitted_s: float
    """Unix time, by Redis's clock."""
    ended_s: float | None = None
    options: dict[str, str] = {}
    """Those that differ from the defaults, by name. The submitter's text: escape it."""
    networks: int = 0
    """How many it trains; 0 until it is prepared."""
    networks_done: int = 0
    progress: float = 0.0
    """The share of its training that is done, in 0..1."""
    left_s: float | None = None
    """An estimate of the training time that remains."""
    holdup: str | None = None
    """Why it is not advancing, in words, while it needs a worker and has none. `left_s` is then None."""
    error: str | None = None
    """Why it failed. May quote the submitter's text."""
    residual_error: float | None = None
    mean_patch_error: float | None = None
    """Means over participants, once it is done. With no networks there is no residual error."""
    findings: dict[str, str] = {}
    """The verdict on `step` and `route`, once it is done."""
    result_bytes: int = 0

    @property
    def ended(self) -> bool:
        return self.state in ENDED


class JobList(Message):
    jobs: list[Job]
    """Newest first."""
    workers: int = 0
    """How many are alive."""


class Chunk(Message):
    data: bytes


class CreateJob(Command[Job]):
    """Reserves room for a zip archive that holds the folders gaze/, stimuli/ and perhaps design/."""

    topic = "analysis.create"
    job: JobId
    name: Annotated[str, Field(max_length=200)]
    options: SentOptions = AnalysisOptions()
    upload_bytes: Annotated[int, Field(gt=0, le=MAX_JOB_BYTES)]


class CreatePreview(CreateJob):
    """The same, for a job that only reads the files and says what it found. It is never listed."""

    topic = "analysis.preview"


class Upload(Command[Done]):
    """The archive's bytes from `index * CHUNK_BYTES + offset` on. The pieces of one chunk go in order."""

    topic = "analysis.upload"
    timeout_s = 20.0
    job: JobId
    index: Annotated[int, Field(ge=0)]
    offset: Offset = 0
    data: Annotated[bytes, Field(min_length=1, max_length=CHUNK_BYTES)]


class StartJob(Command[Job]):
    """Queues a job whose upload is whole. The reply means that the job is accepted, and will not be lost."""

    topic = "analysis.start"
    job: JobId


class AnalyzeHead(Command[Job]):
    """Queues the analysis of the gaze that is on record now for the head in the header."""

    topic = "analysis.head"
    job: JobId
    options: SentOptions = AnalysisOptions()


class ListJobs(Command[JobList]):
    topic = "analysis.list"


class GetJob(Command[Job]):
    topic = "analysis.get"
    job: JobId


class Download(Command[Chunk]):
    """A chunk of the zip archive of a finished job's output files, or a piece of one."""

    topic = "analysis.download"
    timeout_s = 20.0
    job: JobId
    index: Annotated[int, Field(ge=0)]
    offset: Offset = 0
    size: Annotated[int, Field(gt=0)] = CHUNK_BYTES


class CancelJob(Command[Job]):
    """Leaves a job that has already ended as it is."""

    topic = "analysis.cancel"
    job: JobId


class DeleteJob(Command[Done]):
    """Removes a job and its results, and stops it if it is running."""

    topic = "analysis.delete"
    job: JobId


NewJob = CreateJob | AnalyzeHead
AboutJob = NewJob | StartJob | GetJob | CancelJob
"""The commands that are answered with their job."""
