"""Eye tracking in BIDS: a file of samples for each eye, with no header, and JSON files that describe it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import pandas as pd
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, field_validator
from pydantic.alias_generators import to_pascal

from oculo.errors import OculoError, explain
from oculo.options.reading import ReadOptions
from oculo.storage.inputs import bids_sidecars
from oculo_analysis.readers.formats import samples, units
from oculo_analysis.readers.formats.dividing import divided
from oculo_analysis.readers.formats.rows import GazeRows, GazeTable
from oculo_analysis.readers.log import ReadingLog
from oculo_analysis.readers.tabular.source import HeaderLine
from oculo_analysis.readers.tabular.table import Layout, candidate_tables
from oculo_analysis.readers.tabular.text import TextSource, open_sources
from oculo_analysis.readers.trials import EYES, RecordedTrial, Span

KIND = "BIDS"
LAYOUT: Layout = {"time": ("timestamp",), "x": ("x_coordinate",), "y": ("y_coordinate",)}
MAX_SIDECAR_BYTES = 10_000_000
_ORIGINS = {("left", "top"): "top-left", ("center", "center"): "centre", ("bottom", "left"): "bottom-left"}
_UNITS = {"pixel": "px", "pixels": "px", "px": "px", "deg": "deg", "degree": "deg", "degrees": "deg"}
_JSON = TypeAdapter(dict[str, Any])


class _Described(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _unknown_is_none(cls, value: object) -> object:
        return None if value == "n/a" else value


class _ColumnSidecar(_Described):
    units: str | None = None


class _Physio(_Described):
    columns: list[str]
    start_time: float = 0
    recorded_eye: str = ""
    sample_coordinate_system: str = "gaze-on-screen"


class _Screen(_Described):
    screen_origin: tuple[str, str] | None = None
    screen_resolution: tuple[int, int] | None = None


Described = TypeVar("Described", bound=_Described)


def recognises(source: TextSource) -> bool:
    return bool(re.search(r"(?i)^(?!recording-).+_physio\.tsv(\.gz)?$", source.path.name))


def read(source: TextSource, options: ReadOptions, log: ReadingLog) -> list[RecordedTrial]:
    if not bids_sidecars(source.path, "physio.json"):
        raise OculoError(f"{source} has no _physio.json to name its columns. Keep the two files together.")
    described = _inherited(source.path, "physio.json")
    physio = _checked(_Physio, described, source)
    screen = _checked(_Screen, _inherited(source.path, "events.json").get("StimulusPresentation", {}), source)
    time_unit, position_unit = (
        _checked(_ColumnSidecar, described.get(name, {}), source).units
        for name in ("timestamp", "x_coordinate")
    )
    origin = _ORIGINS.get(tuple(sorted(screen.screen_origin or ())), "")  # type: ignore[arg-type]
    if screen.screen_origin and not origin:
        raise OculoError(f"{source} has its ScreenOrigin at {screen.screen_origin}, which Oculo can't read.")
    if physio.sample_coordinate_system != "gaze-on-screen":
        raise OculoError(
            f"{source} gives {physio.sample_coordinate_system} coordinates, which are on no stimulus. "
            "Oculo reads gaze-on-screen."
        )
    if position_unit and position_unit.lower() not in _UNITS and not options.units:
        raise OculoError(f"{source} has positions in {position_unit!r}. Say what that is, with --units.")
    stated = {"origin": origin, "units": _UNITS.get((position_unit or "").lower())}
    options = options.model_copy(update={name: value for name, value in stated.items() if value})
    table = GazeTable(source, HeaderLine(0, "\t", tuple(physio.columns)), options, log)
    rows = table.rows(table.columns(LAYOUT, *LAYOUT), *samples.NUMBERS)
    units.blank_lost(rows, "x", "y", units.LOST_CODES)
    rows.axes = units.stated_axes(rows, "x", "y")
    subject, *others = (
        part for part in source.path.name.split("_")[:-1] if not part.startswith("recording-")
    )
    rows.defaults |= {"participant": subject * subject.startswith("sub-"), "session": "_".join(others)}
    if screen.screen_resolution:  # Some give the last pixel.
        rows.state_screen("x".join(str(side + side % 2) for side in screen.screen_resolution))
    eye = physio.recorded_eye.lower() if physio.recorded_eye.lower() in EYES else ""
    known_unit = time_unit if time_unit in units.MS_PER and not options.time_unit else None
    run = source.path.with_name("_".join([subject, *others])) if eye else None
    whole = [
        replace(trial, recording=replace(trial.recording, run=run), tracks={eye: trial.tracks[""]})
        for trial in samples.sample_trials(rows, time_unit=known_unit)
    ]
    return [part for trial in whole for part in divided(trial, _events(rows, trial, physio.start_time))]


def _inherited(path: Path, suffix: Literal["physio.json", "events.json"]) -> dict[str, Any]:
    described: dict[str, Any] = {}
    for sidecar in bids_sidecars(path, suffix):
        if sidecar.stat().st_size > MAX_SIDECAR_BYTES:
            raise OculoError(f"{sidecar} is over {MAX_SIDECAR_BYTES // 10**6} MB, so it is no sidecar.")
        try:
            described |= _JSON.validate_json(sidecar.read_text("utf-8-sig", "replace"))
        except ValidationError as error:
            raise OculoError(f"{sidecar} is no JSON object. {explain(error)}.") from None
    return described


def _checked(model: type[Described], described: object, source: TextSource) -> Described:
    try:
        return model.model_validate(described)
    except ValidationError as error:
        raise OculoError(f"The JSON that describes {source} is wrong. {explain(error)}.") from None


def _events(rows: GazeRows, whole: RecordedTrial, start_s: float) -> list[RecordedTrial]:
    """A trial for each event that shows a stimulus, or that lasts if none names one."""
    paths = bids_sidecars(rows.table.source.path, "events.tsv")
    tables = (table for path in paths[-1:] for table in candidate_tables(open_sources(path)[0]))
    if not (table := next((table for table in tables if table.has("onset")), None)):
        return [whole]
    layout = {"onset": ("onset",), "duration": ("duration",), "stimulus": ("stim_file",)}
    columns = table.find(layout, rows.options.columns)
    table.require(columns, layout, "duration")
    events = table.read(columns, ["onset", "duration"])
    events["stimulus"] = events["stimulus"].astype(str).replace("n/a", "") if "stimulus" in events else ""
    events = events[(events.duration > 0) & events.onset.notna()].sort_values("onset", kind="stable")
    events = events[events.stimulus != ""] if (events.stimulus != "").any() else events
    if events.empty or ((events.onset + events.duration / 2).shift() > events.onset).any():
        rows.note("The events overlap or have no durations, so each run is one trial; a design table cuts it")
        return [whole]
    starts_ms = _on_trackers_clock(rows, events.onset * 1000, whole.span, start_s * 1000)
    ends_ms = (starts_ms + events.duration * 1000).clip(upper=starts_ms.shift(-1))
    return [
        replace(
            whole,
            name=str(number),
            span=Span(start_ms, end_ms, running_clock=True),
            shown=replace(whole.shown, stimulus=stimulus, onset_ms=start_ms),
        )
        for number, (start_ms, end_ms, stimulus) in enumerate(
            zip(starts_ms, ends_ms, events.stimulus, strict=True), 1
        )
    ]


def _on_trackers_clock(
    rows: GazeRows, onsets_ms: "pd.Series[float]", recorded: Span, first_sample_ms: float
) -> "pd.Series[float]":
    """Events count from the task's start, when the first sample was StartTime away."""
    shifted_ms = onsets_ms + recorded.start_ms - first_sample_ms
    if shifted_ms.between(*recorded[:2]).any():
        return shifted_ms
    if onsets_ms.between(*recorded[:2]).any():
        rows.note("The events miss the samples by StartTime, so their onsets are read as timestamps")
        return onsets_ms
    raise OculoError(
        f"No event of {rows.table.source} starts among its samples. Correct StartTime, which is in seconds."
    )
