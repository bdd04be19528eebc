"""The routes of the analysis queue and its results."""

import mimetypes
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from oculo.client.jobs import Jobs
from oculo.messages import jobs as messages
from oculo.messages.base import Message, Name
from oculo.messages.jobs import Job, JobId
from oculo.storage.results import RESULT_FILES
from oculo_console.access import report_key
from oculo_console.routing import Lane, TheBus, api_router

REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
"""A report holds its submitter's text. So it gets an origin of its own, runs nothing and fetches nothing."""

router = api_router("Jobs")
links = APIRouter(include_in_schema=False)
_lane = Lane(16)


class ListedJob(Job):
    report_url: str | None
    """From the console's address, once the job is done. It opens that report alone, without the token."""


class Queue(Message):
    jobs: list[ListedJob]
    """Newest first."""
    workers: int
    """How many are alive."""


def _listed(job: Job, request: Request) -> ListedJob:
    url = f"reports/{job.id}?key={report_key(request.app.state.token, job.id)}"
    return ListedJob(**dict(job), report_url=url if job.state == "done" else None)


@router.get("/jobs")
async def list_jobs(
    bus: TheBus, request: Request, newest: Annotated[int | None, Query(ge=1)] = None
) -> Queue:
    """Every job, or only so many of the `newest`."""
    queue = await _lane.run(Jobs(bus).overview)
    return Queue(jobs=[_listed(job, request) for job in queue.jobs[:newest]], workers=queue.workers)


@router.post("/heads/{head}/analyze")
async def analyze_head(head: Name, bus: TheBus, request: Request) -> ListedJob:
    """Queues the analysis of the head's own gaze."""
    return _listed(await _lane.run(lambda: Jobs(bus).submit_head(head)), request)


@router.get("/jobs/{job}")
async def get_job(job: JobId, bus: TheBus, request: Request) -> ListedJob:
    """One job."""
    return _listed(await _lane.run(lambda: bus.call(messages.GetJob(job=job))), request)


@router.post("/jobs/{job}/cancel")
async def cancel_job(job: JobId, bus: TheBus, request: Request) -> ListedJob:
    """Answers with the job as it then is: one that had ended already is unchanged."""
    return _listed(await _lane.run(lambda: bus.call(messages.CancelJob(job=job))), request)


@router.delete("/jobs/{job}", status_code=204)
async def delete_job(job: JobId, bus: TheBus) -> None:
    """Removes a job with its results, and stops it if it is running."""
    await _lane.run(lambda: bus.call(messages.DeleteJob(job=job)))


@router.get("/jobs/{job}/files/{name}", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def result_file(
    job: JobId, name: Annotated[str, Path(json_schema_extra={"enum": list(RESULT_FILES)})], bus: TheBus
) -> Response:
    """A finished job's report, or one of its tables."""
    content = await _lane.run(lambda: Jobs(bus).file(job, name))
    media_type, _ = mimetypes.guess_type(name)
    return Response(content, media_type=media_type, headers={"Content-Security-Policy": REPORT_POLICY})


@links.get("/reports/{job}")
async def report(job: JobId, bus: TheBus) -> Response:
    return await result_file(job, "report.html", bus)
