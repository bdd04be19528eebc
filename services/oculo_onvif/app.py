"""The ONVIF server's web application: SOAP, and each head's pictures. All but the time needs the login."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from prometheus_client import Counter
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from oculo.client import Head
from oculo.errors import OculoError
from oculo.messages.camera import Frame
from oculo_onvif import device, media, ptz, soap
from oculo_onvif.authentication import Authenticator, NotAuthorized
from oculo_onvif.heads import Heads, on_thread
from oculo_onvif.operations import OnvifCall
from oculo_onvif.soap import Fault

MAX_REQUEST_BYTES = 64 * 1024
READ_S = 5.0

OPERATIONS = device.operations | media.operations | ptz.operations

REQUESTS = Counter("oculo_onvif_requests", "ONVIF requests that were carried out.", ["operation"])
FAULTS = Counter("oculo_onvif_faults", "ONVIF requests that were refused.", ["code"])


def create(any_head: Head, user: str, password: str) -> Starlette:
    heads, authenticator = Heads(any_head), Authenticator(user, password, time.time())
    serial = hashlib.sha256(f"serial {password}".encode()).hexdigest()[:12]

    def check_digest(request: Request) -> None:
        target = request.scope["raw_path"] + b"?" * bool(query := request.scope["query_string"]) + query
        header = request.headers.get("authorization", "")
        authenticator.check_digest(header, request.method, target.decode("latin-1"), time.time())

    async def operate(request: Request) -> Response:
        if not (body := await _body(request)):
            check_digest(request)  # Such as curl send no body until they have been challenged.
        envelope, arguments = soap.parse(body)
        operation, name = OPERATIONS.get(arguments.tag), arguments.tag.rpartition("}")[2]
        if operation is not device.get_system_date_and_time:
            if (token := soap.child(envelope, "Header/Security/UsernameToken")) is None:
                check_digest(request)
            else:
                authenticator.check_token(token, time.time())
        if not operation:
            raise Fault(f"{name[:64]} is not implemented.", "ActionNotSupported", by_sender=False)
        children = await operation(OnvifCall(arguments, heads, str(request.base_url).rstrip("/"), serial))
        REQUESTS.labels(name).inc()
        answer = soap.env(f"{arguments.tag}Response", *children or ())
        return Response(soap.serialise(answer), media_type=soap.MEDIA_TYPE)

    async def watched(request: Request) -> tuple[Head, Frame]:
        check_digest(request)
        head = (await heads.named(request.path_params["head"])).head
        return head, await on_thread(head.frame)

    async def snapshot(request: Request) -> Response:
        return Response((await watched(request))[1].jpeg, media_type="image/jpeg")

    async def stream(request: Request) -> Response:
        return StreamingResponse(
            _parts(*await watched(request)), media_type="multipart/x-mixed-replace; boundary=frame"
        )

    async def refuse(_: Request, error: Exception) -> Response:
        fault = Fault.of(error) if isinstance(error, OculoError) else error
        assert isinstance(fault, Fault)
        FAULTS.labels(fault.codes[0]).inc()
        status, headers = 400 if fault.by_sender else 500, {}
        if isinstance(fault, NotAuthorized) and fault.challenge:
            status, headers = 401, {"WWW-Authenticate": authenticator.challenge(time.time(), fault.stale)}
        return Response(soap.serialise(fault.element()), status, headers, soap.MEDIA_TYPE)

    routes = [
        Route("/onvif/{service}", operate, methods=["POST"]),
        Route("/pictures/{head}/snapshot.jpg", snapshot),
        Route("/pictures/{head}/stream.mjpg", stream),
    ]
    return Starlette(routes=routes, exception_handlers={Fault: refuse, OculoError: refuse})


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(READ_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_REQUEST_BYTES:
                    raise Fault(f"A request has at most {MAX_REQUEST_BYTES} bytes.", "InvalidArgs")
    except (TimeoutError, ClientDisconnect):
        raise Fault(f"A request must arrive whole within {READ_S:g} s.", "InvalidArgs") from None
    return bytes(body)


async def _parts(head: Head, frame: Frame) -> AsyncIterator[bytes]:
    """Ends when the camera does, so that the client connects afresh."""
    with suppress(OculoError):
        while True:
            yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (
                len(frame.jpeg),
                frame.jpeg,
            )
            frame = await on_thread(partial(head.frame, frame))
