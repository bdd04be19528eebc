"""What a bare `docker compose up` gives."""

import json
import re
import urllib.error
import urllib.request

import psutil
import pytest

from tests.containers.compose import project
from tests.harness.waiting import until

pytestmark = [pytest.mark.ci, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def box():
    with project("one-box", "docker-compose.yml") as box:
        box.up()
        yield box


def status(box):
    return json.loads(box.oculo("broker", "status", "--json"))


def test_the_simulated_head_looks_with_no_preparation(box):
    until(lambda: status(box)["ready"])
    assert status(box)["moves"] == 0
    box.oculo("broker", "doctor")
    assert json.loads(box.oculo("broker", "look", 450, 150, "--json"))["fixated"]
    alive = {name for name, service in status(box)["services"].items() if service["alive"]}
    assert alive == {"analysis", "broker", "camera", "console", "learner", "motor", "worker"}
    assert not {"alertmanager", "backup", "onvif"} & box.containers().keys()


def test_the_console_opens_from_outside_its_container_only_with_its_token(box):
    url = status(box)["console_url"]
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    with browser.open(url) as page:
        assert b"<html" in page.read()
    with pytest.raises(urllib.error.HTTPError, match=r"40[13]"):
        urllib.request.urlopen(url.partition("?")[0])


def test_nothing_is_published_beyond_loopback(box):
    assert box.published() == dict.fromkeys(["7420/tcp", "7423/tcp", "9090/tcp"], "127.0.0.1")


def test_no_container_runs_as_root_and_each_is_restarted_and_bounded(box):
    for name, container in box.containers().items():
        assert container["Config"]["User"] in ("oculo", "redis", "nobody"), name
        assert container["HostConfig"]["ReadonlyRootfs"], name
        assert container["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped", name
        assert container["HostConfig"]["LogConfig"]["Config"]["max-size"], name


def test_redis_and_the_metrics_ask_for_their_secrets(box):
    assert "NOAUTH" in box("exec", "-T", "redis", "redis-cli", "keys", "*", check=False).stdout
    scrape = box("exec", "-T", "prometheus", "wget", "-O-", "http://broker:7421/metrics", check=False)
    assert "401" in scrape.stderr


def test_redis_is_capped_at_half_of_the_machine_and_evicts_nothing(box):
    info = box("exec", "-T", "redis", "sh", "-c", "REDISCLI_AUTH=$(cat /keys/password) redis-cli info").stdout
    assert f"maxmemory:{psutil.virtual_memory().total // 2**21 * 2**20}\n" in info
    assert "maxmemory_policy:noeviction" in info


def test_zeros_at_the_end_of_redis_file_lose_nothing(box):
    cli = "REDISCLI_AUTH=$(cat /keys/password) redis-cli"
    damage = "head -c 4096 /dev/zero >>$(ls /data/appendonlydir/*.incr.aof)"
    box("exec", "-T", "redis", "sh", "-c", f"{cli} set kept yes && {damage}")
    box("restart", "redis")
    until(lambda: box("exec", "-T", "redis", "sh", "-c", f"{cli} get kept", check=False).stdout == "yes\n")
    assert "A copy is in" in box("logs", "redis").stdout


def test_grafana_can_read_a_generated_password(box):
    mount = f"{box.name}_grafana-password:/grafana:ro"
    as_grafana = ["run", "--rm", "--no-deps", "-T", "--user", "472", "-v", mount, "--entrypoint", "cat"]
    assert re.fullmatch("[0-9a-f]{48}", box(*as_grafana, "prometheus", "/grafana/password").stdout)


def test_each_alert_fires_and_stays_quiet(box):
    tested = box("exec", "-T", "prometheus", "promtool", "test", "rules", "/etc/oculo/alerts_test.yml")
    assert "SUCCESS" in tested.stdout


def test_the_analysis_image_holds_only_pinned_packages(box):
    assert box.unpinned("worker") == set(), "Add these to constraints.txt"
