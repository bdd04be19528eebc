"""Everyone's metrics as one Prometheus target."""

import logging
from collections.abc import Callable, Iterable

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from oculo.messages.broker import ServiceInfo

log = logging.getLogger(__name__)


class EveryonesMetrics(Collector):
    """Merges the metrics that came with each heartbeat, labelled by where they came from."""

    def __init__(self, services: Callable[[], list[tuple[ServiceInfo, str]]]) -> None:
        self._services = services

    def collect(self) -> Iterable[Metric]:
        up = GaugeMetricFamily("oculo_service_up", "Whether the service's heartbeat arrives.")
        merged: dict[str, Metric] = {up.name: up}
        for info, text in self._services():
            origin = {"service": info.service, "replica": info.instance}
            origin |= {"head": info.head} if info.head else {}
            up.add_sample(up.name, origin, info.alive)
            for family in _parse(generate_latest().decode() if info.service == "broker" else text):
                into = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                for sample in family.samples:
                    into.add_sample(sample.name, sample.labels | origin, sample.value)
        return merged.values()


def _parse(text: str) -> list[Metric]:
    try:
        return list(text_string_to_metric_families(text))
    except (ValueError, IndexError) as error:
        log.warning("Left out a service's metrics: %s", error)
        return []
