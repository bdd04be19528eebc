"""What a service needs to speak HTTP: a port and a secret that outlast a restart, and a server's thread."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import uvicorn
from pydantic import Field, ValidationError
from starlette.types import ASGIApp

from oculo import liveness
from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Message, text_like
from oculo.settings import host_and_port
from oculo.storage.files import write_private

MOST_CONNECTIONS = 512

log = logging.getLogger(__name__)


class _Kept(Message):
    format: Literal[1] = 1
    token: Annotated[
        str,
        text_like(r"^[A-Za-z0-9_-]{22,}$", "a token has 22 or more letters, digits, '-' or '_'"),
        Field(repr=False),
    ]
    port: Annotated[int, Field(ge=0, le=65535)] = 0


class Site(NamedTuple):
    listener: socket.socket
    host: str
    """This machine's name, if it listens on every interface."""
    port: int
    token: str


def claim(service: str, listen: str, home: Path) -> Site:
    """Listens on HOST:PORT. Given port 0, it prefers the port that it had last time."""
    path = home / f"{service}.json"
    kept = _read(path)
    host, port = host_and_port(listen)
    try:
        listener = _listen(host, port, kept.port)
    except OSError as error:
        raise OculoError(
            f"The {service} can't listen on {listen}: {error.strerror}. "
            f"Set another OCULO_{service.upper()}_LISTEN."
        ) from None
    # Connections inherit this. Without it each small reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    try:
        write_private(path, _Kept(token=kept.token, port=port).model_dump_json())
    except OSError as error:
        log.warning("The %s's address and secret may change at its next start: %s", service, error)
    return Site(listener, socket.gethostname() if host == "0.0.0.0" else host, port, kept.token)


@contextmanager
def serving(app: ASGIApp, site: Site, certificate: Path | None = None) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        access_log=False,  # It would hold tokens.
        log_config=None,
        lifespan="off",
        ws="none",
        server_header=False,
        limit_concurrency=MOST_CONNECTIONS,
        ssl_certfile=certificate,
        timeout_graceful_shutdown=1,
    )
    try:
        config.load()
    except OSError:
        raise OculoError(
            f"{certificate} must be a PEM file with a certificate and its private key.", Code.INVALID
        ) from None
    server = uvicorn.Server(config)
    (
        thread := threading.Thread(target=liveness.watched()(server.run), args=[[site.listener]], name="web")
    ).start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _read(path: Path) -> _Kept:
    """A file that a power cut has left empty, or full of zeros, holds no token to keep."""
    if not (path.exists() and (text := path.read_bytes()).strip(b"\0 \n")):
        return _Kept(token=secrets.token_hex(16))
    try:
        return _Kept.model_validate_json(text)
    except ValidationError as error:
        raise OculoError(
            f"{path} is damaged, or from a newer Oculo ({explain(error)}). Delete it to get a new token.",
            Code.INVALID,
        ) from None


def _listen(host: str, port: int, last_port: int) -> socket.socket:
    if port == 0:
        with suppress(OSError):
            return socket.create_server((host, last_port))
    return socket.create_server((host, port))
