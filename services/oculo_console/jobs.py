"""The routes that show the analysis queue and its reports."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from oculo.bus.connection import Bus
from oculo.client.jobs import Jobs
from oculo_console.access import report_key
from oculo_console.replies import Lane

REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
"""A report holds its submitter's text. So it gets an origin of its own, runs nothing and fetches nothing."""


class Queue:
    def __init__(self, bus: Bus, token: str) -> None:
        self._bus, self._token = bus, token
        self._lane = Lane(16)
        self.routes = [
            Route("/api/jobs", self._list),
            Route("/api/jobs/{job}/cancel", self._cancel, methods=["POST"]),
            Route("/reports/{job}", self._report),
        ]

    async def _list(self, _: Request) -> Response:
        jobs = await self._lane.run(Jobs(self._bus).list)
        keys = {job.id: report_key(self._token, job.id) for job in jobs}
        return JSONResponse([j.model_dump() | {"ended": j.ended, "report_key": keys[j.id]} for j in jobs])

    async def _cancel(self, request: Request) -> Response:
        job = await self._lane.run(lambda: Jobs(self._bus).cancel(request.path_params["job"]))
        return JSONResponse(job.model_dump())

    async def _report(self, request: Request) -> Response:
        report = await self._lane.run(lambda: Jobs(self._bus).report(request.path_params["job"]))
        return HTMLResponse(report, headers={"Content-Security-Policy": REPORT_POLICY})
