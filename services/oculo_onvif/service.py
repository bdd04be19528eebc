"""The ONVIF service. One process serves every head."""

import logging

from oculo import web
from oculo.bus.service import Service
from oculo.client import Head
from oculo.errors import Code, OculoError
from oculo.messages.onvif import GetOnvifLogin, OnvifLogin
from oculo.settings import Settings, host_and_port
from oculo_onvif import app

USER = "oculo"

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    if not settings.onvif_listen:
        raise OculoError("The ONVIF server is off. Set OCULO_ONVIF_LISTEN, as in 0.0.0.0:7424.", Code.INVALID)
    site = web.claim("onvif", settings.onvif_listen, settings.home)
    host, port = host_and_port(settings.onvif_address or site.host, site.port)
    login = OnvifLogin(host=host, port=port, user=USER, password=site.token)
    service = Service("onvif", settings, every_head=True)
    service.handle(GetOnvifLogin, lambda *_: login)
    with web.serving(app.create(Head(service, settings), USER, site.token), site):
        log.info("The ONVIF server is at %s:%d; `oculo onvif` gives its login", host, port)
        service.run()
