"""Where the console listens, and the token that opens it. Both outlast a restart, so open pages do too."""

import contextlib
import logging
import re
import secrets
import socket
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, ValidationError

from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Message, text_like
from oculo.settings import Settings, host_and_port
from oculo.storage.files import write_private

FILE_NAME = "console.json"
_PLAIN_URL = r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/[^?#]*)?"

log = logging.getLogger(__name__)


class _Kept(Message):
    format: Literal[1] = 1
    token: Annotated[
        str,
        text_like(r"^[A-Za-z0-9_-]{22,}$", "a token has 22 or more letters, digits, '-' or '_'"),
        Field(repr=False),
    ]
    port: Annotated[int, Field(ge=0, le=65535)] = 0


class Address(NamedTuple):
    listener: socket.socket
    base_url: str
    token: str

    @property
    def url(self) -> str:
        return f"{self.base_url}/?token={self.token}"


def claim(settings: Settings) -> Address:
    """Listens on `console_listen`. Given port 0, it prefers the port that it had last time."""
    if settings.console_url and not re.fullmatch(_PLAIN_URL, settings.console_url, re.IGNORECASE):
        raise OculoError("Give OCULO_CONSOLE_URL as http://HOST:PORT or https://HOST/PATH.", Code.INVALID)
    path = settings.home / FILE_NAME
    kept = _read(path)
    host, port = host_and_port(settings.console_listen)
    listener = _listen(host, port, kept.port)
    # Connections inherit this. Without it each small reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound_host, port = listener.getsockname()[:2]
    try:
        write_private(path, _Kept(token=kept.token, port=port).model_dump_json())
    except OSError as error:
        log.warning("The console's address may change at its next start: %s", error)
    if bound_host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    base_url = (
        settings.console_url or f"{'https' if settings.console_certificate else 'http'}://{host}:{port}"
    )
    return Address(listener, base_url.rstrip("/"), kept.token)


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
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port == 0:
        with contextlib.suppress(OSError):
            return socket.create_server((host.strip("[]"), last_port), family=family)
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise OculoError(
            f"The console can't listen on {host}:{port}: {error.strerror}. Set another OCULO_CONSOLE_LISTEN."
        ) from None
