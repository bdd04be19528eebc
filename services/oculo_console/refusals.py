"""Every failure in one shape: a code for programs, and a message for people."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException

from oculo.errors import Code, OculoError

STATUS_OF_CODE = {
    Code.INVALID: 400,
    Code.BAD_MAP: 400,
    Code.NO_TOKEN: 401,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.TOO_LARGE: 413,
    **dict.fromkeys([Code.NO_FRAMES, Code.NO_MOTOR, Code.NO_STORE, Code.UNAVAILABLE, Code.UNREACHABLE], 503),
    Code.TIMEOUT: 504,
}
"""Any other refusal is a 409."""
FAULTS_TOLD = 5
NOT_JSON = 'The body must be a JSON object, such as {"x": 320, "y": 240}. Check its quotes.'


def refusal(request: Request, error: Exception) -> Response:
    """JSON for a program, and plain text for a person who followed a link."""
    told, status, headers = _translate(request, error)
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"code": told.code, "message": str(told)}, status, headers)
    return PlainTextResponse(str(told), status, headers)


async def _refuse(request: Request, error: Exception) -> Response:
    return refusal(request, error)


def refuse_in_one_shape(app: FastAPI) -> None:
    for kind in (OculoError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _refuse)


def _translate(request: Request, error: Exception) -> tuple[OculoError, int, Mapping[str, str] | None]:
    match error:
        case OculoError():
            challenge = {"WWW-Authenticate": "Bearer"} if error.code == Code.NO_TOKEN else None
            return error, STATUS_OF_CODE.get(error.code, 409), challenge
        case RequestValidationError():
            faults = dict.fromkeys(map(_in_words, error.errors()[:FAULTS_TOLD]))
            return OculoError(" ".join(faults), Code.INVALID), 400, None
        case HTTPException(status_code=400):
            return OculoError(NOT_JSON, Code.INVALID), 400, None
        case HTTPException(status_code=405, headers={"Allow": allowed}):
            told = OculoError(f"This route takes {allowed}, and not {request.method}.", Code.INVALID)
            return told, 405, error.headers
        case HTTPException():
            told = OculoError("There is no such route. /api/v1/openapi.json lists them.", Code.NOT_FOUND)
            return told, error.status_code, None
    return OculoError("The console failed. Its log has the cause."), 500, None


def _in_words(fault: Mapping[str, Any]) -> str:
    """It never quotes a value, which may be huge or a password."""
    place = fault["loc"][1:]
    if fault["type"] == "json_invalid" or not place:
        return NOT_JSON
    field = " of ".join(f"item {p + 1}" if isinstance(p, int) else ascii(p[:40]) for p in reversed(place))
    _, should, rule = fault["msg"].replace(" after validation", "").partition(" should ")
    if fault["type"] == "missing":
        words = f"{field} is missing"
    elif fault["type"] == "extra_forbidden":
        words = f"there is no field {field}"
    elif should:
        words = f"{field} must {rule.partition(', unable to')[0].replace('valid tuple', 'list')}"
    else:
        words = f"{field} is wrong: {fault['msg'].removeprefix('Value error, ').rstrip('.')}"
    return f"{words[0].upper()}{words[1:]}."
