"""What can be checked of the deployment without Docker."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from grafana.build import FOLDER, dashboards
from oculo_cli.alerts import RULES
from tests.containers.compose import ROOT


def test_the_committed_dashboards_are_what_their_source_builds():
    committed = {path: path.read_text() for path in FOLDER.iterdir()}
    assert committed == dashboards(), "Run: python -m grafana.build"


def test_each_alert_has_a_test_that_it_fires_one_that_it_stays_quiet_and_a_place_in_the_docs():
    folder = ROOT / "deploy/prometheus"
    (group,) = yaml.safe_load((folder / "alerts.yml").read_text())["groups"]
    tests = yaml.safe_load((folder / "alerts_test.yml").read_text())["tests"]
    tested = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}
    for rule in group["rules"]:
        assert {(rule["alert"], True), (rule["alert"], False)} <= tested
        assert rule["alert"] in (ROOT / "docs/monitoring.md").read_text()


def test_the_alerts_without_prometheus_are_its_own():
    (group,) = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    rules = {rule["alert"]: rule for rule in group["rules"]}
    assert rules.keys() - RULES.keys() == {"BrokerSilent", "ServiceSilent", "AimWorsening"}
    for name, ours in RULES.items():
        metric, test, bound = re.search(r"(oculo_\w+)\) (\S+) (\d+)$", rules[name]["expr"]).groups()
        assert (ours.metric, ours.severity) == (metric, rules[name]["labels"]["severity"])
        assert [ours.holds(int(bound) + step) for step in (-1, 0, 1)] == [False, test == "==", test == ">"]
        assert re.sub(r"{(\w+)}", r"{{ $labels.\1 }}", ours.summary) == rules[name]["annotations"]["summary"]


@pytest.mark.ci
def test_systemd_finds_no_fault_in_the_units(tmp_path):
    (tmp_path / ".local").mkdir()
    (tmp_path / ".local/bin").symlink_to(Path(sys.executable).parent)
    command = ["systemd-analyze", "--user", "verify", *ROOT.glob("deploy/systemd/*")]
    variables = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR"], tmp_path)
    assert subprocess.check_output(command, env=variables, stderr=subprocess.STDOUT) == b""


def test_every_image_is_pinned_to_a_release():
    text = (ROOT / "docker-compose.yml").read_text() + (ROOT / "deploy/Dockerfile").read_text()
    tags = dict(re.findall(r"(?:image:|FROM) ([\w/]+):(\S+)", text))
    assert len(tags) == 5
    assert all(re.match(r"v?\d+\.\d+\.\d+", tag) for tag in tags.values())


def test_by_default_only_the_bus_is_published_beyond_loopback():
    files = [ROOT / "docker-compose.yml", *ROOT.glob("deploy/compose.*.yml")]
    ports = re.findall(r'ports: (?:!override )?\["(.*?)"\]', "".join(file.read_text() for file in files))
    by_default = {re.sub(r"\$\{\w+:-(.*?)\}", r"\1", port) for port in ports}
    assert "127.0.0.1:3000:3000" in by_default
    assert {port for port in by_default if not port.startswith("127.0.0.1:")} == {"7420:7420"}
