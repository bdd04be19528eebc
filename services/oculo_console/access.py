"""Who may use the console.

The token travels in a header that the page adds, never in a cookie. So the browser has no credential
that it could lend to another site, or to another port of this host.
"""

import hmac
import ipaddress
import socket
from collections.abc import Container
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oculo.errors import Code, OculoError
from oculo_console.refusals import refusal

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def report_key(token: str, job: str) -> str:
    """Opens one job's report and nothing else, so that a report's address does not hold the token."""
    return hmac.new(token.encode(), f"report {job}".encode(), "sha256").hexdigest()[:32]


class Gate:
    """Stands before every route. A path that it does not know needs the token."""

    def __init__(self, app: ASGIApp, token: str, base_url: str, pages: Container[str]) -> None:
        """`base_url` is the console's address as browsers see it, perhaps through a proxy.

        The `pages` are opened by a link, and so have the token in their query.
        """
        self._app, self._token, self._pages = app, token, pages
        self._outside = urlsplit(base_url.lower())
        machine = socket.gethostname().lower()
        self._host_names = {"localhost", machine, f"{machine}.local", self._outside.hostname}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, app = Request(scope), self._app
        try:
            if scope["path"] != "/health":
                self._check_site(request)
                self._check_token(request)
        except OculoError as error:
            app = refusal(request, error)
        await app(scope, receive, send_guarded)

    def _check_site(self, request: Request) -> None:
        host = request.headers.get("host", "")
        if not self._is_ours(host):
            raise OculoError(
                "The console does not answer under this name. Use its IP address, or set OCULO_CONSOLE_URL.",
                Code.FORBIDDEN,
            )
        origin = request.headers.get("origin")
        if origin and origin.partition("://")[2] not in (host, self._outside.netloc):
            raise OculoError("Only the console's own page may use it.", Code.FORBIDDEN)

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but it can't own an IP address's origin."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._host_names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def _check_token(self, request: Request) -> None:
        path: str = request.scope["path"]
        if path.startswith("/static/"):
            return
        advice = "Open the whole address that `oculo status` gives."
        if path.startswith("/reports/"):
            given = request.query_params.get("key", "")
            wanted = report_key(self._token, path.removeprefix("/reports/"))
        elif path in self._pages:
            given, wanted = request.query_params.get("token", ""), self._token
        else:
            given, wanted = request.headers.get("authorization", ""), f"Bearer {self._token}"
            advice = "Send it as `Authorization: Bearer TOKEN`. `oculo status` shows it."
        if not hmac.compare_digest(given.encode(), wanted.encode()):
            raise OculoError(f"The token is missing or wrong. {advice}", Code.NO_TOKEN)
