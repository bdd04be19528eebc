"""Every setting that an analysis's result depends on."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from oculo.errors import OculoError, explain
from oculo.options.base import Flag, OptionGroup
from oculo.options.network import NetworkOptions
from oculo.options.reading import ReadOptions

PATCH_DEGREES = 1.8
"""The paper's 41 pixels, as its infants saw them."""


class TrainingOptions(OptionGroup):
    """The options that apply to any gaze, whether or not it comes from files."""

    runs: Annotated[int, Field(ge=0, le=1000), Flag("N")] = 10
    """Networks trained for each participant, each from other starting weights. The verdict needs none."""
    seed: Annotated[int, Field(ge=0, lt=2**63), Flag("N")] = 0
    """The same seed gives the same tables."""
    patch_px: Annotated[int, Field(ge=3, le=201), Flag("PX", "patch")] = 41
    """The side of the square cut out at each fixation, and of the revisit rate's window. An odd number."""
    final_epochs: Annotated[int, Field(ge=1), Flag("N")] = 20
    """The residual error averages this many last epochs, but never more than the last half."""
    controls: Annotated[bool, Flag()] = False
    """Also train on shuffled order, without context, and on three artificial observers: 5x the work."""
    title: Annotated[str | None, Field(max_length=200), Flag("TEXT")] = None
    """The study's name in the report. By default, that of its file or folder."""
    network: NetworkOptions = NetworkOptions()

    @property
    def averaged_epochs(self) -> int:
        """In the first half of a short training, the error is still that of the random starting weights."""
        return min(self.final_epochs, max(self.network.epochs // 2, 1))

    @field_validator("patch_px")
    @classmethod
    def _check_odd(cls, patch_px: int) -> int:
        if patch_px % 2 == 0:
            raise ValueError("give an odd number, so that the fixated pixel is in the middle")
        return patch_px


class AnalysisOptions(TrainingOptions):
    """Every setting of an analysis. The defaults are Schlesinger, Johnson and Amso's (2014)."""

    video_end: Annotated[Literal["loop", "hold", "drop"], Flag("loop|hold|drop")] = "loop"
    """What a fixation after a video's end saw: the video again, its last frame, or nothing."""
    background: Annotated[int, Field(ge=0, le=255), Flag("0..255")] = 0
    """The grey level of the screen behind a transparent image."""
    max_loss: Annotated[float | None, Field(ge=0, lt=1), Flag("SHARE")] = None
    """Exclude trials with more track loss than this, as in 0.4."""
    min_looking_s: Annotated[float | None, Field(gt=0), Flag("SECONDS", "min-looking")] = None
    """Exclude trials with fewer seconds of looking at the stimulus than this."""
    unchecked: Annotated[bool, Flag()] = False
    """Go on even if most of the gaze misses its stimulus or its clock, or is lost."""
    reading: ReadOptions = ReadOptions()

    @classmethod
    def of(cls, **settings: Any) -> "AnalysisOptions":
        """Takes every option by its own name, as in `of(runs=2, epochs=50, eye="left")`.

        None stands for the default. Raises OculoError, naming the setting at fault.
        """
        settings = {name: value for name, value in settings.items() if value is not None}
        for part, fields in [("reading", ReadOptions.model_fields), ("network", NetworkOptions.model_fields)]:
            if own := {name: settings.pop(name) for name in fields if name in settings}:
                settings[part] = dict(settings.get(part, {})) | own
        try:
            options = cls(**settings)
            if "patch_px" not in settings and (degree_px := options.reading.degree_px):
                return cls(**settings, patch_px=int(PATCH_DEGREES * degree_px) | 1)
            return options
        except ValidationError as error:
            raise OculoError(f"A setting is wrong. {explain(error)}.") from None
