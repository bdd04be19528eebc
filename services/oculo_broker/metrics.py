"""Everyone's metrics as one Prometheus target."""

import hmac
import logging
import re
import socket
import threading
import time
from collections.abc import Iterable
from typing import cast
from urllib.parse import parse_qsl
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import REGISTRY, CollectorRegistry, make_wsgi_app
from prometheus_client.core import Metric
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from oculo.errors import OculoError
from oculo_broker.auth.grants import ENROLLED_SERVICES
from oculo_broker.registry import Peer, Registry, ServiceId

GIVE_WAY_S = 0.002
"""A scrape shares the interpreter with the routing, and pauses this long after each piece of its work."""

_NAME = re.compile(r"(?!__|oculo_service_)[A-Za-z_][A-Za-z0-9_]*")
"""Of a metric or a label that a service may send. One bad name would cost Prometheus the whole scrape."""

log = logging.getLogger(__name__)


class MergedMetrics(Collector):
    """Merges the metrics that came with each heartbeat, labelled by where they came from."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def collect(self) -> Iterable[Metric]:
        sources = {ServiceId("broker", None, "main"): [_up(True), *REGISTRY.collect()]}
        for service_id, peer in self._registry.services.copy().items():
            sources[service_id] = _about_link(peer) + _its_own(_parse(peer), peer)
            time.sleep(GIVE_WAY_S)
        merged: dict[str, Metric] = {}
        for service_id, families in sources.items():
            origin = {"service": service_id.service, "replica": service_id.instance}
            origin |= {"head": service_id.head} if service_id.head else {}
            for family in families:
                into = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                for sample in family.samples:
                    # A head's series keeps its labels when it passes from one learner to another.
                    lasting = {"replica": "main"} if "head" in sample.labels else {}
                    into.add_sample(sample.name, sample.labels | origin | lasting, sample.value)
        for family in merged.values():
            yield family
            time.sleep(GIVE_WAY_S)


def _up(alive: bool) -> Metric:
    return _single("up", "Whether the service's heartbeat arrives.", "gauge", alive)


def _about_link(peer: Peer) -> list[Metric]:
    families = [
        _up(peer.alive),
        _single("silence_seconds", "Since its last heartbeat.", "gauge", time.monotonic() - peer.heard_s),
        _single("connects", "Times that it has joined the bus.", "counter", peer.connects),
    ]
    if peer.shares_heads:
        families.append(_single("heads", "The heads that a learner owns.", "gauge", len(peer.tenures)))
        families.append(_single("overloaded", "1 while a learner's core is full.", "gauge", peer.overloaded))
    if peer.alive and peer.round_trip_s is not None:
        meaning = "From the broker and back, when it was last asked for its state."
        families.append(_single("round_trip_seconds", meaning, "gauge", peer.round_trip_s))
    return families


def _single(name: str, meaning: str, kind: str, value: float) -> Metric:
    family = Metric(f"oculo_service_{name}", meaning, kind)
    family.add_sample(family.name + ("_total" if kind == "counter" else ""), {}, value)
    return family


def _parse(peer: Peer) -> list[Metric]:
    try:
        families = list(text_string_to_metric_families(peer.metrics))
        for family in families:
            names = {name for sample in family.samples for name in (sample.name, *sample.labels)}
            if not all(map(_NAME.fullmatch, {family.name, *names})):
                raise ValueError("a name is reserved or malformed")
            for sample in family.samples:
                float(sample.value)
    except (ValueError, IndexError, OverflowError) as error:
        log.warning("Left out the metrics of the %s: %.200r", peer.hello.service, error)
        return []
    return families


def _its_own(families: list[Metric], peer: Peer) -> list[Metric]:
    """Another machine speaks only of the service that it is, and only a head's own services of that head."""
    if peer.hello.service not in ENROLLED_SERVICES:
        return families
    prefixes = f"oculo_{peer.hello.service}_", "oculo_command_", "process_", "python_"
    for family in families:
        family.samples = [
            sample
            for sample in family.samples
            if (
                sample.labels["head"] in peer.tenures and family.name.startswith("oculo_")
                if "head" in sample.labels
                else family.name.startswith(prefixes) and sample.name.startswith(prefixes)
            )
        ]
    return [family for family in families if family.samples]


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        pass


def serve_metrics(registry: Registry, host: str, port: int, token: str | None) -> str:
    """Serves from a thread, only to the bearer of `token` if there is one. Gives the URL, less the token."""
    collectors = CollectorRegistry()
    collectors.register(MergedMetrics(registry))
    expose = make_wsgi_app(collectors)

    def app(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        shown = dict(parse_qsl(request.get("QUERY_STRING", ""))).get("token")
        shown = shown or request.get("HTTP_AUTHORIZATION", "").removeprefix("Bearer ")
        if token and not hmac.compare_digest(shown.encode(), token.encode()):
            respond("401 Unauthorized", [("WWW-Authenticate", "Bearer")])
            return [b"Use the whole address from `oculo status`, or the token in keys/metrics/token.\n"]
        return cast("Iterable[bytes]", expose(request, respond))

    try:
        server = make_server(host, port, app, ThreadingWSGIServer, _Quiet)
    except OSError as error:
        raise OculoError(
            f"Can't serve the metrics on {host}:{port}: {error.strerror}. Set another metrics_listen."
        ) from None
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    return f"http://{socket.gethostname() if host == '0.0.0.0' else host}:{server.server_port}/metrics"
