"""The routes by which a study is put together, checked and queued."""

import os
import threading
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Self

import anyio
from fastapi import Depends, Query, Request, Response
from pydantic import Field, model_validator
from starlette.requests import ClientDisconnect

from oculo.client.jobs import Jobs
from oculo.errors import Code, OculoError
from oculo.messages.base import Message, text_like
from oculo.messages.jobs import Job
from oculo.storage import preview
from oculo.storage.preview import Cells, DesignCells, StudyPreview, TrialList
from oculo_console.routing import Body, Lane, TheBus, TheSettings, api_router, body_limit
from oculo_console.studies import design, option_form, submitting, uploads
from oculo_console.studies.design import ShownDesign
from oculo_console.studies.drafts import Draft, Drafts, disk_faults
from oculo_console.studies.option_form import FormField
from oculo_console.studies.uploads import ChosenUse, UploadPath, Use

MAX_DESIGN_BYTES = 8 * 2**20

router = api_router("Studies", "/studies")
_disk, _sending = Lane(32), Lane(2)
_checks = submitting.Checks()
_drafts_in, _opening = cache(Drafts), threading.Lock()

StudyId = Annotated[
    str, text_like(r"^[0-9a-f]{12}$", "a study's id has 12 characters, each 0 to 9 or a to f")
]
PathInStudy = Annotated[UploadPath, Query(description="Below the study's folder, as in gaze/ann.tsv.")]
CellText = Annotated[str, Field(max_length=10_000)]


def _drafts(settings: TheSettings) -> Drafts:
    """FastAPI runs it on a thread, as the first call walks every study's files."""
    with _opening:
        return _drafts_in(settings.state / "studies")


TheDrafts = Annotated[Drafts, Depends(_drafts)]


async def _draft(study: StudyId, drafts: TheDrafts) -> Draft:
    return drafts.get(study)


TheDraft = Annotated[Draft, Depends(_draft)]


class ListedStudy(Message):
    id: str
    name: str
    """Its title, or else its files'. This is a user's text: escape it."""
    created_s: float
    files: int
    size_bytes: int


class StudyList(Message):
    studies: list[ListedStudy]
    """Newest first."""
    max_files: int
    limits: str
    """Of one study, in words."""
    options: list[FormField]


class StudyState(ListedStudy):
    room_bytes: int
    """How much more it can take, within its limit and the disk's."""
    options: dict[str, str]
    options_fault: str | None
    inputs: str
    """Changes with anything that a check depends on."""
    checking: bool
    checked: str | None
    """The `inputs` that the preview was made from. If they differ now, it is out of date."""
    check_fault: str | None
    """Why the last check of these inputs ended with none."""
    jobs: list[str]


class StudyFile(Message):
    path: str
    size_bytes: int
    use: Use


class UseChoice(Body):
    use: ChosenUse


class TypedOptions(Body):
    options: dict[str, Annotated[str, Field(max_length=2000)]]
    """By name, as text. An empty one goes back to its default, and those left out stay as they are."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not set(self.options) <= set(option_form.OFFERED):
            raise ValueError(f"the options are {', '.join(option_form.OFFERED)}")
        return self


class DesignEdits(Body):
    version: str
    """That of the table which was edited."""
    columns: Annotated[list[CellText], Field(min_length=1, max_length=500)]
    rows: list[list[CellText]]

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError("each row has a cell for each column")
        return self


class SavedDesign(Message):
    version: str


def _bytes_of(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


def _listed(draft: Draft) -> ListedStudy:
    name, created_s = "Unreadable study", 0.0
    with suppress(OculoError):  # It can still be deleted.
        name, created_s = draft.name(), draft.record.created_s
    files, size_bytes = len(draft.uploads.stats), draft.uploads.size_bytes
    return ListedStudy(id=draft.id, name=name, created_s=created_s, files=files, size_bytes=size_bytes)


def _state(draft: Draft) -> StudyState:
    checking = (
        draft.id in _checks.running
    )  # First, so that a check that has ended is never without its outcome.
    with draft.held():
        record, inputs, options_fault = draft.record, draft.inputs(), None
        try:
            option_form.parse(record.options)
        except OculoError as error:
            options_fault = str(error)
        return StudyState(
            **dict(_listed(draft)),
            room_bytes=draft.uploads.room_bytes(),
            options=record.options,
            options_fault=options_fault,
            inputs=inputs,
            checking=checking,
            checked=record.checked,
            check_fault=_checks.fault(draft.id, inputs),
            jobs=record.jobs,
        )


def _design(draft: Draft) -> ShownDesign:
    previewed = DesignCells(given=None, drafted=None)
    with suppress(OculoError):
        previewed = DesignCells.model_validate_json(draft.previewed(preview.DESIGN_FILE))
    return design.shown_design(draft.edits, previewed)


async def _previewed(draft: Draft, name: str, media_type: str = "application/json") -> Response:
    return Response(await _disk.run(lambda: draft.previewed(name)), media_type=media_type)


@router.get("")
async def list_studies(drafts: TheDrafts) -> StudyList:
    """Every study, with the limits and the options that each has."""
    studies = await _disk.run(lambda: sorted(map(_listed, drafts.all()), key=lambda each: -each.created_s))
    return StudyList(
        studies=studies, max_files=uploads.MAX_FILES, limits=uploads.LIMITS, options=option_form.form()
    )


@router.post("", status_code=201)
async def create_study(drafts: TheDrafts) -> StudyState:
    """Makes an empty study."""
    return await _disk.run(lambda: _state(drafts.create()))


@router.get("/{study}")
async def get_study(draft: TheDraft) -> StudyState:
    """One study, and how its check is going."""
    return await _disk.run(lambda: _state(draft))


@router.delete("/{study}", status_code=204)
async def delete_study(study: StudyId, drafts: TheDrafts) -> None:
    """Removes its files and edits. Its jobs and their results stay."""
    await _disk.run(lambda: drafts.delete(study))


@router.get("/{study}/files")
async def list_study_files(draft: TheDraft) -> list[StudyFile]:
    """Its files, and what each is used for."""

    def listed() -> list[StudyFile]:
        with draft.held():
            uses, stats = draft.uploads.uses(draft.record.uses), draft.uploads.stats
            return [
                StudyFile(path=path, size_bytes=stats[path].st_size, use=use) for path, use in uses.items()
            ]

    return await _disk.run(listed)


@router.put(
    "/{study}/files",
    status_code=204,
    openapi_extra=body_limit(uploads.MAX_BYTES) | {"requestBody": _bytes_of("application/octet-stream")},
)
async def upload_study_file(path: PathInStudy, draft: TheDraft, drafts: TheDrafts, request: Request) -> None:
    """The body is the file. It replaces any of that name, once all of it has arrived."""
    size_bytes, arriving = int(request.headers.get("content-length", 0)), drafts.scratch()
    with disk_faults():
        draft.uploads.check_limits(path, size_bytes)
        uploads.check_disk(arriving.parent, size_bytes)
        try:
            async with await anyio.open_file(arriving, "xb") as file:
                async for chunk in request.stream():
                    await file.write(chunk)
                await file.flush()
                await _disk.run(lambda: os.fsync(file.wrapped.fileno()))
            await _disk.run(lambda: draft.add_file(path, arriving))
        except ClientDisconnect:
            raise OculoError(f"{path} was cut short.", Code.CANCELLED) from None
        finally:
            arriving.unlink(missing_ok=True)


@router.patch("/{study}/files", status_code=204)
async def choose_file_use(path: PathInStudy, choice: UseChoice, draft: TheDraft) -> None:
    """Says what a file is. An image or a video is always a stimulus."""
    await _disk.run(lambda: draft.choose_use(path, choice.use))


@router.delete("/{study}/files", status_code=204)
async def remove_study_files(path: PathInStudy, draft: TheDraft) -> None:
    """Removes a file, or all in a folder."""
    await _disk.run(lambda: draft.remove_files(path))


@router.patch("/{study}/options", status_code=204, openapi_extra=body_limit(2**16))
async def set_study_options(typed: TypedOptions, draft: TheDraft) -> None:
    """A wrong value is kept too, and the study's `options_fault` names it."""
    await _disk.run(lambda: draft.set_options(typed.options))


@router.get("/{study}/design")
async def get_design(draft: TheDraft) -> ShownDesign:
    """The edited design table, else the uploaded one, else a draft. Those two come from the last check."""
    return await _disk.run(lambda: _design(draft))


@router.get("/{study}/design.csv", response_class=Response, responses={200: _bytes_of("text/csv")})
async def download_design(draft: TheDraft) -> Response:
    """The same table, for a spreadsheet or for `--design`."""
    return Response(await _disk.run(lambda: design.to_csv(_design(draft))), media_type="text/csv")


@router.put("/{study}/design", openapi_extra=body_limit(MAX_DESIGN_BYTES))
async def edit_design(edits: DesignEdits, draft: TheDraft) -> SavedDesign:
    """Saves the whole table, which is then used in place of an uploaded one."""
    table = await _disk.run(lambda: design.to_csv(Cells(columns=edits.columns, rows=edits.rows)))
    await _disk.run(lambda: draft.save_edits(table, edits.version))
    return SavedDesign(version=design.version_of(table))


@router.delete("/{study}/design", status_code=204)
async def discard_design_edits(draft: TheDraft) -> None:
    """Goes back to the uploaded design table, or to none."""
    await _disk.run(draft.discard_edits)


@router.post("/{study}/check", status_code=202)
async def check_study(draft: TheDraft, bus: TheBus) -> StudyState:
    """Has a worker read the files and make a preview. Ask for the study until it is no longer `checking`."""
    _checks.start(draft, Jobs(bus))
    return await get_study(draft)


@router.get("/{study}/preview", response_model=StudyPreview)
async def get_preview(draft: TheDraft) -> Response:
    """What the last check made of the files."""
    return await _previewed(draft, preview.PREVIEW_FILE)


@router.get("/{study}/preview/participants/{participant}", response_model=TrialList)
async def get_previewed_trials(participant: int, draft: TheDraft) -> Response:
    """A participant's trials and scanpaths. The preview's first participant is 0."""
    return await _previewed(draft, preview.trials_file(participant))


@router.get(
    "/{study}/preview/pictures/{picture}", response_class=Response, responses={200: _bytes_of("image/jpeg")}
)
async def get_previewed_picture(picture: int, draft: TheDraft) -> Response:
    """A stimulus, by the number that its trials give."""
    return await _previewed(draft, preview.picture_file(picture), "image/jpeg")


@router.post("/{study}/analyze")
async def analyze_study(draft: TheDraft, bus: TheBus) -> Job:
    """Queues the analysis. It answers once the queue has all of the files."""
    return await _sending.run(lambda: submitting.analyze(draft, Jobs(bus)))
