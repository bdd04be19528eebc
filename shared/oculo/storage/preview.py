"""A preview: what Oculo makes of a study's files before any training. A worker writes it for the console."""

from oculo.messages.base import Message

PREVIEW_FILE, DESIGN_FILE = "preview.json", "design.json"


def trials_file(participant: int) -> str:
    """Holds a `TrialList`. A participant's number is their place in `StudyPreview.participants`, from 0."""
    return f"trials/{participant}.json"


def picture_file(picture: int) -> str:
    return f"pictures/{picture}.jpg"


class Cells(Message):
    """A table as text."""

    columns: list[str]
    rows: list[list[str]]


class DesignCells(Message):
    given: Cells | None
    """The design table that came with the files, if it can be read as a table."""
    drafted: Cells | None
    """A row for each trial, with what the gaze files alone say, if they can be read."""


class TrialPreview(Message):
    trial: str
    phase: str
    stimulus: str
    excluded: str
    """The rule that excludes it, if any."""
    picture: int | None
    """Its stimulus's number. There is none if that is missing, or its place on the screen is unknown."""
    size: tuple[float, float] | None
    """The picture's width and height as it was shown."""
    fixations: int
    scanpath: list[tuple[float, float, float]]
    """The first fixations' x, y and duration_ms, with those that miss the stimulus."""


class TrialList(Message):
    trials: list[TrialPreview]


class ParticipantPreview(Message):
    participant: str
    group: str
    trials: int
    excluded: int
    fixations: int


class StudyPreview(Message):
    problem: str | None
    """Why an analysis would refuse these files. The rest then holds as much as could be read."""
    kinds: dict[str, int]
    """How many gaze files are of each kind."""
    participants: list[ParticipantPreview]
    stimuli: int
    missing_stimuli: list[str]
    notes: list[str]
    """Each choice that was made for the user."""
    dropped: dict[str, int]
    """How many fixations are left out, by reason."""
