"""The broker's loop."""

import logging
import sys
import time

from prometheus_client import Counter

from oculo.bus.service import until_signalled
from oculo.errors import Code, OculoError
from oculo.settings import Settings, host_and_port, is_loopback
from oculo.storage.files import write_private
from oculo.storage.key_file import KeyFile
from oculo_broker.auth.grants import EVERYTHING
from oculo_broker.auth.keyring import Keyring, lasting_secret
from oculo_broker.metrics import serve_metrics
from oculo_broker.router import Router
from oculo_broker.transport import Transport

SWEEP_S = 0.25

log = logging.getLogger(__name__)

MESSAGES = Counter("oculo_broker_messages", "Messages received.")
REFUSALS = Counter("oculo_broker_refusals", "Messages refused.", ["code"])
for code in (Code.BUSY, Code.EXPIRED, Code.FORBIDDEN, Code.INVALID, Code.UNAVAILABLE, Code.VERSION):
    REFUSALS.labels(code)


def serve(settings: Settings) -> None:
    """Asks for keys if it listens beyond loopback, or if any have been made."""
    signalled = until_signalled()
    # Each socket call gives up the interpreter, and by default would wait 5 ms for it during a scrape.
    sys.setswitchinterval(0.0002)
    keyring = Keyring(settings.home)
    host, port = host_and_port(settings.broker_listen)
    keyed = keyring.exists or not is_loopback(host)
    with Transport(host, port, keyring if keyed else None) as transport:
        grant_of = keyring.grant if keyed else lambda _: EVERYTHING
        router = Router(transport.send, grant_of, started_s=time.monotonic())
        host, port = host_and_port(settings.metrics_listen)
        token = None if is_loopback(host) else lasting_secret(keyring.metrics_token_file)
        router.metrics_url = serve_metrics(router.registry, host, port, token)
        nearby = transport.address.replace("//0.0.0.0:", "//127.0.0.1:")
        connection = KeyFile(broker=nearby, keys=keyring.own.box if keyed else None)
        write_private(settings.connection_file, connection.text)
        log.info("The broker is at %s, and the metrics at %s", transport.address, router.metrics_url)
        swept_s = time.monotonic()
        while not signalled.is_set():
            for address, key, frames in transport.arrivals(SWEEP_S):
                MESSAGES.inc()
                try:
                    router.receive(address, key, frames, time.monotonic())
                except OculoError as error:
                    REFUSALS.labels(error.code).inc()
            if time.monotonic() - swept_s > SWEEP_S:
                router.sweep(swept_s := time.monotonic())
                transport.tidy()
                if settings.health_file:
                    settings.health_file.touch()
    settings.connection_file.unlink(missing_ok=True)
