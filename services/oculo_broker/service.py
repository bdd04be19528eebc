"""The broker's socket and loop."""

import logging
import time
from ipaddress import ip_address
from socket import gethostbyname

import zmq
from prometheus_client import CollectorRegistry, Counter, start_http_server

from oculo import wire
from oculo.endpoint import Endpoint
from oculo.errors import OculoError
from oculo.files import write_private
from oculo.service import until_signalled
from oculo.settings import Settings, host_and_port
from oculo_broker.access import EVERYTHING
from oculo_broker.metrics import EveryonesMetrics
from oculo_broker.switchboard import Switchboard

SWEEP_S = 0.25

log = logging.getLogger(__name__)

MESSAGES = Counter("oculo_broker_messages", "Messages received.")
REFUSALS = Counter("oculo_broker_refusals", "Messages refused.", ["code"])


def serve(settings: Settings) -> None:
    signalled = until_signalled()
    host, port = host_and_port(settings.broker_listen)
    if not ip_address(gethostbyname(host)).is_loopback:
        raise OculoError("The broker listens beyond loopback only with keys.")
    with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
        socket.linger = 0
        socket.router_mandatory = True
        socket.maxmsgsize = 2 * wire.MAX_BODY_BYTES
        socket.bind(f"tcp://{host}:{port or '*'}")

        def send(address: bytes, frames: list[bytes]) -> bool:
            try:
                socket.send_multipart([address, *frames], zmq.NOBLOCK)
            except zmq.ZMQError:
                return False
            return True

        switchboard = Switchboard(send)
        switchboard.metrics_url = _serve_metrics(settings, switchboard)
        endpoint = Endpoint(broker=socket.getsockopt_string(zmq.LAST_ENDPOINT))
        write_private(settings.connection_file, endpoint.model_dump_json())
        log.info("The broker is at %s, and the metrics at %s", endpoint.broker, switchboard.metrics_url)
        swept_s = time.monotonic()
        while not signalled.is_set():
            if socket.poll(int(1000 * SWEEP_S)):
                address, *frames = socket.recv_multipart()
                MESSAGES.inc()
                try:
                    switchboard.receive(address, EVERYTHING, frames, time.monotonic())
                except OculoError as error:
                    REFUSALS.labels(error.code).inc()
            if time.monotonic() - swept_s > SWEEP_S:
                switchboard.sweep(swept_s := time.monotonic())
    settings.connection_file.unlink(missing_ok=True)


def _serve_metrics(settings: Settings, switchboard: Switchboard) -> str:
    registry = CollectorRegistry()
    registry.register(EveryonesMetrics(switchboard.services))
    host, port = host_and_port(settings.metrics_listen)
    server, _ = start_http_server(port, host, registry)
    return f"http://{host}:{server.server_port}/metrics"
