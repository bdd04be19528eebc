"""Alerts for a box with no Prometheus: the same ones, from the same metrics, in Alertmanager's own format."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import requests
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from oculo.bus.connection import Bus
from oculo.errors import OculoError
from oculo.messages.broker import ListServices
from oculo.settings import Settings
from oculo_broker.auth.keyring import Keyring
from oculo_cli.failures import Failures

CHECKS_PER_MINUTE = 6
"""How long a fault has lasted is counted in these, so that waking from a suspension fires nothing."""
MISSED_S = 86_400
"""For how long a service that has gone is missed."""
TIMEOUT_S = 10

log = logging.getLogger(__name__)


class Rule(NamedTuple):
    metric: str
    holds: Callable[[float], bool]
    summary: str
    severity: str = "critical"
    minutes: int = 1
    by: tuple[str, ...] = ("head",)


RULES = {
    "CameraStalled": Rule(
        "oculo_camera_frame_age_seconds", lambda value: value > 5, "The camera of {head} sends no frames."
    ),
    "MotorUnreachable": Rule(
        "oculo_motor_connected", lambda value: value == 0, "The motor of {head} does not answer."
    ),
    "MapUnsaved": Rule("oculo_saving_fails", lambda value: value == 1, "The map of {head} can't be saved."),
    "LearnerOverloaded": Rule(
        "oculo_service_overloaded",
        lambda value: value == 1,
        "The learner {replica} has more heads than its core can serve.",
        "warning",
        minutes=5,
        by=("replica",),
    ),
    "QueueStuck": Rule(
        "oculo_jobs_stalled_seconds",
        lambda value: value > 300,
        "A job is waiting, and no worker has made progress for over five minutes.",
        "warning",
        by=(),
    ),
}
"""Those of deploy/prometheus/alerts.yml that need no history."""


class Labels(NamedTuple):
    alertname: str
    severity: str = "critical"
    service: str = ""
    head: str = ""
    replica: str = ""


@dataclass
class _Alert:
    summary: str
    began: datetime
    checks: int = 0
    told: bool = False


class Alerter:
    def __init__(self, settings: Settings, bus: Bus, webhook: str) -> None:
        self._settings, self._bus, self._webhook = settings, bus, webhook
        self._alerts: dict[Labels, _Alert] = {}
        self._seen_s: dict[tuple[str, str], float] = {}
        self._fault = ""

    def check(self) -> None:
        """Posts what has begun to fire, and what is resolved. What the webhook missed, it gets next time."""
        found, now = self._find(), datetime.now(UTC)
        for labels, summary in found.items():
            alert = self._alerts.setdefault(labels, _Alert(summary, now))
            alert.summary, alert.checks = summary, alert.checks + 1
        for labels, alert in list(self._alerts.items()):
            minutes = rule.minutes if (rule := RULES.get(labels.alertname)) else 1
            if labels not in found:
                if not alert.told or self._post(labels, alert, ended=now):
                    del self._alerts[labels]
            elif alert.checks > minutes * CHECKS_PER_MINUTE and not alert.told:
                alert.told = self._post(labels, alert, ended=None)

    def _find(self) -> dict[Labels, str]:
        failures = Failures(self._settings.home).read()
        try:
            samples = self._scrape()
        except (OculoError, OSError):
            # Nothing is known to be resolved meanwhile.
            firing = {labels: alert.summary for labels, alert in self._alerts.items() if alert.told}
            return firing | {Labels("BrokerSilent"): failures.get("broker", "The broker does not answer.")}
        found = self._silent([sample for sample in samples if sample.name == "oculo_service_up"], failures)
        for name, rule in RULES.items():
            for sample in samples:
                if sample.name == rule.metric and rule.holds(sample.value):
                    about = {label: sample.labels.get(label, "") for label in rule.by}
                    found[Labels(name, rule.severity, **about)] = rule.summary.format(**about)
        return found

    def _silent(self, ups: list[Sample], failures: dict[str, str]) -> dict[Labels, str]:
        now_s = time.monotonic()
        listed = [((up.labels["service"], up.labels.get("head", "")), up.value) for up in ups]
        alive = {service for service, value in listed if value}
        self._seen_s |= {service: now_s for service in alive if service[0] != "worker"}
        silent = {service for service, seen_s in self._seen_s.items() if now_s - seen_s < MISSED_S} - alive
        silent |= {service for service, value in listed if not value}
        summaries = {(name, head): f"The {name}{head and f' of {head}'} is silent." for name, head in silent}
        for name, why in failures.items():
            summaries[name, self._settings.head if name in ("camera", "motor") else ""] = why
        return {
            Labels("ServiceSilent", service=name, head=head): summary
            for (name, head), summary in summaries.items()
        }

    def _scrape(self) -> list[Sample]:
        token_file = Keyring(self._settings.home).metrics_token_file
        token = token_file.read_text("utf-8").strip() if token_file.exists() else ""
        url = self._bus.call(ListServices()).metrics_url.replace(f"//{socket.gethostname()}:", "//127.0.0.1:")
        with requests.Session() as session:
            session.trust_env = False  # No proxy is to see the token.
            answer = session.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT_S)
        answer.raise_for_status()
        return [sample for family in text_string_to_metric_families(answer.text) for sample in family.samples]

    def _post(self, labels: Labels, alert: _Alert, ended: datetime | None) -> bool:
        status, named = "resolved" if ended else "firing", {k: v for k, v in labels._asdict().items() if v}
        annotations = {"summary": alert.summary}
        times = {"startsAt": alert.began, "endsAt": ended or datetime.min.replace(tzinfo=UTC)}
        body: dict[str, Any] = {
            "version": "4",
            "receiver": "webhook",
            "status": status,
            "groupLabels": named,
            "commonLabels": named,
            "commonAnnotations": annotations,
            "alerts": [
                {"status": status, "labels": named, "annotations": annotations}
                | {name: moment.isoformat() for name, moment in times.items()}
            ],
        }
        try:
            answer = requests.post(self._webhook, json=body, timeout=TIMEOUT_S, allow_redirects=False)
            fault = "" if answer.status_code // 100 == 2 else f"it answers {answer.status_code}"
        except (OSError, ValueError) as error:
            fault = type(error).__name__  # Its text holds the URL, which is a secret.
        if not fault:
            log.info("Alert %s, %s: %s", labels.alertname, status, alert.summary)
        elif fault != self._fault:
            log.warning("Can't post to `alert_webhook` (%s). It is tried again", fault)
        self._fault = fault
        return not fault


@contextmanager
def posting(settings: Settings) -> Iterator[None]:
    """Watches this home's broker meanwhile, if there is a webhook."""
    leaving = threading.Event()

    def watch(webhook: str) -> None:
        with Bus(settings) as bus:
            alerter = Alerter(settings, bus, webhook)
            while not leaving.wait(60 / CHECKS_PER_MINUTE):
                alerter.check()

    if webhook := settings.alert_webhook:
        threading.Thread(target=watch, args=[webhook.get_secret_value()], name="alerts", daemon=True).start()
    try:
        yield
    finally:
        leaving.set()
