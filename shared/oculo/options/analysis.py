"""Every setting that an analysis's result depends on, and which files count as stimuli."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from oculo.errors import OculoError, explain
from oculo.options.network import NetworkOptions
from oculo.options.reading import ReadOptions

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv", ".xvd")


class AnalysisOptions(BaseModel):
    """The defaults are Schlesinger, Johnson and Amso's (2014)."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    reading: ReadOptions = ReadOptions()
    network: NetworkOptions = NetworkOptions()
    runs: int = Field(10, ge=1, le=1000)
    """Networks trained for each participant, each from other starting weights."""
    seed: int = Field(0, ge=0, lt=2**63)
    patch_px: int = Field(41, ge=3, le=201)
    """The side of the square cut out at each fixation, and of the revisit rate's window."""
    final_epochs: int = Field(20, ge=1)
    """The residual error averages this many last epochs, or all of them if there are fewer."""
    controls: bool = False
    """Also train on shuffled order, a random observer and a saliency observer, and without context."""
    video_end: Literal["loop", "hold", "drop"] = "loop"
    """What a fixation after a video's end saw: the video again, its last frame, or nothing."""
    background: int = Field(0, ge=0, le=255)
    """The grey level of the screen behind a transparent image."""

    @field_validator("patch_px")
    @classmethod
    def _check_odd(cls, patch_px: int) -> int:
        if patch_px % 2 == 0:
            raise ValueError("give an odd number, so that the fixated pixel is in the middle")
        return patch_px

    @classmethod
    def of(cls, **settings: Any) -> "AnalysisOptions":
        """Takes the fields of all three models side by side, as in `of(runs=2, epochs=50, eye="left")`.

        None stands for the default. Raises OculoError, naming the setting at fault.
        """
        settings = {name: value for name, value in settings.items() if value is not None}
        for part, fields in [("reading", ReadOptions.model_fields), ("network", NetworkOptions.model_fields)]:
            if own := {name: settings.pop(name) for name in fields if name in settings}:
                settings[part] = dict(settings.get(part, {})) | own
        try:
            return cls(**settings)
        except ValidationError as error:
            raise OculoError(f"A setting is wrong. {explain(error)}.") from None


def stimulus_files(folder: Path) -> list[Path]:
    """The images and videos below `folder`, hidden ones apart. Raises OculoError if it is no folder."""
    if not folder.is_dir():
        raise OculoError(f"There is no folder {folder}. --stimuli takes the folder that holds the stimuli.")
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
