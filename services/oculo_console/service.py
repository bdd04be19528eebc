"""The console service. One process serves every head."""

import logging
import threading

import uvicorn

from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages.console import ConsoleAddress, GetConsoleAddress
from oculo.settings import Settings
from oculo_console import app
from oculo_console.address import claim

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    address = claim(settings)
    service = Service("console", settings, every_head=True)
    service.handle(GetConsoleAddress, lambda *_: ConsoleAddress(url=address.url))
    config = uvicorn.Config(
        app.create(service, settings, address.token, address.base_url),
        access_log=False,  # It would hold the token.
        log_config=None,
        lifespan="off",
        ws="none",
        server_header=False,
        ssl_certfile=settings.console_certificate,
        timeout_graceful_shutdown=1,
    )
    try:
        config.load()
    except OSError:
        raise OculoError(
            f"{settings.console_certificate} must be a PEM file with a certificate and its private key.",
            Code.INVALID,
        ) from None
    server = uvicorn.Server(config)
    web = threading.Thread(target=server.run, args=[[address.listener]], name="web")
    web.start()
    log.info("The console is at %s; `oculo status` gives its address with the token", address.base_url)
    try:
        service.run()
    finally:
        server.should_exit = True
        web.join()
