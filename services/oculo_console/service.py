"""The console service. One process serves every head."""

import logging
import re

from oculo import web
from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages.console import ConsoleAddress, GetConsoleAddress
from oculo.settings import Settings
from oculo_console import app

_PLAIN_URL = r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/[^?#]*)?"

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    site = web.claim("console", settings.console_listen, settings.home)
    url = base_url(settings, site)
    service = Service("console", settings, every_head=True)
    service.handle(GetConsoleAddress, lambda *_: ConsoleAddress(url=f"{url}/?token={site.token}"))
    with web.serving(app.create(service, settings, site.token, url), site, settings.console_certificate):
        log.info("The console is at %s; `oculo status` gives its address with the token", url)
        service.run()


def base_url(settings: Settings, site: web.Site) -> str:
    """The console's address as browsers see it."""
    if not settings.console_url:
        return f"{'https' if settings.console_certificate else 'http'}://{site.host}:{site.port}"
    if not re.fullmatch(_PLAIN_URL, settings.console_url, re.IGNORECASE):
        raise OculoError("Give OCULO_CONSOLE_URL as http://HOST:PORT or https://HOST/PATH.", Code.INVALID)
    return settings.console_url.rstrip("/")
