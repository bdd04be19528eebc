"""A compute box, a robot and a further worker as three compose projects, and two laptops outside them."""

import json
import math
import time
import urllib.parse
import urllib.request
from types import SimpleNamespace

import pytest
import redis
from zeep.exceptions import Fault

from oculo import settings, store
from oculo_broker.auth.redis_logins import RedisLogins
from tests.containers.compose import ROOT, docker, project
from tests.harness import webhook
from tests.harness.jobs import tables, write_study
from tests.harness.onvif_clients import OnvifClient
from tests.harness.system import oculo
from tests.harness.waiting import until

pytestmark = [pytest.mark.ci, pytest.mark.timeout(900)]

HEAD = "door"
HOST = "host.docker.internal"
SIMULATOR = "oculo-test-simulator"
ESTABLISHED, LISTENING = "01", "0A"
FROZEN = {"OCULO_FROZEN_AFTER_S": "10"}
BOX = FROZEN | {
    "REDIS_BIND": "0.0.0.0",
    "OCULO_ONVIF_ADDRESS": "127.0.0.1:7424",
    "OCULO_ALERT_WEBHOOK": f"http://127.0.0.1:8099/{webhook.SECRET}",
}


def enrol(compute, name, role, address, *more):
    return compute.oculo(
        "broker", "keys", "enrol", name, "--role", role, "--address", address, "--out", "-", *more
    )


def enrolled_home(compute, folder, role):
    file = folder / f"{role}.key"
    file.write_text(enrol(compute, f"{role}-laptop", role, "127.0.0.1"))
    oculo(folder / role, "keys", "use", file)
    return folder / role


def status(site):
    return json.loads(oculo(site.operator, "status", "--json", "--head", HEAD, check=False).stdout or "{}")


def look(site, x, y):
    return json.loads(oculo(site.operator, "look", x, y, "--json", "--head", HEAD).stdout)


def prometheus(path, **parameters):
    url = f"http://127.0.0.1:9090/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
    with urllib.request.urlopen(url) as answer:
        return json.load(answer)["data"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, began_s = tmp_path_factory.mktemp("laptops"), time.time()
    with (
        project("compute", "deploy/compose.compute.yml", **BOX) as compute,
        project("robot", "deploy/compose.robot.yml", **FROZEN) as robot,
    ):
        compute.up()
        robot.use_key("motor", enrol(compute, "pi", "robot", HOST, "--head", HEAD))
        ports = ["--host", "0.0.0.0", "--camera-port", 8080, "--motor-port", 5678]
        robot("run", "-d", "--name", SIMULATOR, "camera", "oculo", "sim", "--rig", "zoom", *ports)
        try:
            place = docker(
                "inspect", "-f", "{{.NetworkSettings.Networks.bridge.IPAddress}}", SIMULATOR
            ).stdout.strip()
            robot.variables |= {
                "OCULO_CAMERA": f"http://{place}:8080/stream",
                "OCULO_MOTOR": f"visca+tcp://{place}:5678",
            }
            robot.up()
            homes = {role: enrolled_home(compute, folder, role) for role in ("operator", "jobs")}
            site = SimpleNamespace(compute=compute, robot=robot, folder=folder, began_s=began_s, **homes)
            until(lambda: status(site).get("ready"), 60)
            yield site
        finally:
            docker("rm", "-f", SIMULATOR)


@pytest.fixture(scope="module")
def learned(site):
    learning = json.loads(oculo(site.operator, "learn", "--json", "--head", HEAD).stdout)
    look(site, 450, 150)
    # A rate needs a look after a scrape.
    until(lambda: prometheus("query", query='oculo_command_seconds_count{topic="learner.look"}')["result"])
    return learning, look(site, 190, 330)


@pytest.fixture(scope="module")
def followed(site, learned):
    oculo(site.operator, "follow", "green", "--head", HEAD)
    until(lambda: prometheus("query", query="rate(oculo_follow_error_widths_count[20s]) > 0")["result"], 60)
    oculo(site.operator, "follow", "off", "--head", HEAD)


@pytest.fixture(scope="module")
def fetched(site):
    """A job's output, from a worker on "another machine": the box's own is stopped meanwhile."""
    gaze, stimuli = write_study(site.folder)
    with project("worker", "deploy/compose.worker.yml", OCULO_WORKERS="1") as worker:
        worker.use_key("worker", enrol(site.compute, "tower", "worker", HOST))
        site.compute("stop", "worker")
        worker("up", "-d")
        small = ["--runs", 2, "--epochs", 3]
        job = oculo(site.jobs, "jobs", "submit", gaze, "--stimuli", stimuli, *small).stdout.strip()
        oculo(site.jobs, "jobs", "wait", job, timeout_s=240)
        until(lambda: prometheus("query", query="oculo_worker_networks_total > 0")["result"])
    site.compute("start", "worker")
    oculo(site.jobs, "jobs", "fetch", job, "--out", site.folder / "out")
    return job, site.folder / "out"


def test_the_webhook_hears_that_a_service_is_silent_and_that_it_is_back(site, request):
    box = site.compute.containers()
    beside = ["--network", f"container:{box['alertmanager']['Id']}", "-v", f"{webhook.__file__}:/hook.py:ro"]
    receiver = docker("run", "-d", *beside, box["broker"]["Image"], "python", "/hook.py", 8099).stdout.strip()

    def told():
        alerts = map(json.loads, docker("logs", receiver).stdout.splitlines())
        return [each["status"] for each in alerts if each["labels"].get("service") == "console"]

    try:
        until(lambda: prometheus("query", query='oculo_service_up{service="console"}')["result"])
        site.compute("stop", "console")
        request.getfixturevalue("fetched")  # The alert takes a minute anyway.
        until(told, 120)
        site.compute("start", "console")
        until(lambda: told() == ["firing", "resolved"], 90)
    finally:
        docker("rm", "-f", receiver)
    assert webhook.SECRET not in site.compute("logs").stdout


def test_the_head_learns_and_looks(learned):
    learning, looking = learned
    assert learning["good"]
    assert looking["fixated"]


def test_a_job_is_queued_with_a_laptops_key_and_fetched(fetched):
    _, out = fetched
    assert len((out / "trials.csv").read_text().splitlines()) == 1 + 2 * 4
    assert "<html" in (out / "report.html").read_text()


def test_the_laptops_key_cannot_move_the_head(site):
    assert "may not send learner.look" in oculo(site.jobs, "look", 9, 9, "--head", HEAD, check=False).stderr


def test_the_onvif_server_answers_at_its_address_and_asks_for_its_login(site):
    login = json.loads(site.compute.oculo("broker", "onvif", "--json", "--head", HEAD))
    assert (login["host"], login["port"]) == ("127.0.0.1", 7424)

    def profiles(**changes):
        with OnvifClient(SimpleNamespace(**login | changes)) as client:
            client.run(client.camera.update_xaddrs())
            return client.run(client.run(client.camera.create_media_service()).GetProfiles())

    assert [profile.Name for profile in profiles()] == [HEAD]
    with pytest.raises(Fault):
        profiles(password="wrong")


def test_a_frozen_motor_and_a_frozen_redis_are_restarted_and_the_stop_holds(site, learned):
    before = status(site)
    frozen, supervisor = before["services"]["motor"]["pid"], "$(cat /proc/1/task/1/children)"
    site.robot.freeze("motor", f"{frozen} {supervisor}")
    site.compute.freeze("redis", "$(pidof redis-server)")
    assert "stop is kept" in oculo(site.operator, "stop", "--head", HEAD, check=False).stderr
    until(lambda: site.compute.containers()["redis"]["RestartCount"] == 1, 60)
    after = until(lambda: (now := status(site)).get("ready") and now, 90)
    assert after["services"]["motor"]["pid"] != frozen
    assert (after["stopped"], after["pose"], after["fields"]) == (True, before["pose"], before["fields"])
    oculo(site.operator, "resume", "--head", HEAD)


def test_the_head_passes_to_a_learner_on_another_machine_and_back(site, learned):
    def learners():
        services = status(site)["services"].items()
        return {one["instance"]: one["heads"] for name, one in services if "learner" in name and one["alive"]}

    with project("learner", "deploy/compose.learner.yml", OCULO_LEARNERS="2") as rack:
        rack.use_key("learner", enrol(site.compute, "rack", "learner", HOST))
        rack.up()
        until(lambda: len(learners()) == 3)
        site.compute("stop", "learner")
        try:
            until(lambda: status(site)["ready"] and sorted(learners().values()) == [[], [HEAD]], 60)
            looked = look(site, 400, 200)
            assert (looked["fixated"], looked["explored"]) == (True, 0)
            until(lambda: status(site)["saved"])
        finally:
            site.compute("start", "learner")
        rack("stop")
    until(lambda: status(site)["ready"] and list(learners().values()) == [[HEAD]], 60)


def test_the_robot_listens_on_nothing_and_has_no_torch(site):
    assert site.robot.published() == {}
    for service in ("camera", "motor"):
        table = site.robot("exec", "-T", service, "cat", "/proc/net/tcp", "/proc/net/tcp6").stdout
        states = {row.split()[3] for row in table.splitlines()}
        assert ESTABLISHED in states
        assert LISTENING not in states
    assert not any(package.startswith("torch") for package in site.robot.packages("motor"))
    assert site.robot.unpinned("motor") == set(), "Add these to constraints.txt"


def test_only_the_bus_and_redis_over_tls_leave_the_box(site):
    assert {port for port, host in site.compute.published().items() if host != "127.0.0.1"} == {
        "7420/tcp",
        "7422/tcp",
    }


def test_a_workers_login_reaches_only_jobs_and_ends_when_it_is_revoked(site):
    client = store.connect(settings.load(home=enrolled_home(site.compute, site.folder, "worker")))
    assert client.get("oculo:job:none") is None
    for forbidden in (lambda: client.set(store.head_key(HEAD, "follow"), "{}"), client.flushall):
        with pytest.raises(redis.exceptions.NoPermissionError):
            forbidden()
    site.compute.oculo("broker", "keys", "revoke", "worker-laptop")
    with pytest.raises(redis.AuthenticationError):
        client.get("oculo:job:none")


def test_a_worker_trusts_only_the_certificate_in_its_key(site, tmp_path, monkeypatch):
    key = json.loads(enrol(site.compute, "wary", "worker", "127.0.0.1"))
    (tmp_path / "public.pem").write_text(key["store"]["certificate"])
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "public.pem"))  # As if an authority vouched for it.
    (another := RedisLogins(tmp_path)).create("127.0.0.1:1")
    key["store"]["certificate"] = another.add("wary", "127.0.0.1").certificate
    (tmp_path / "key.json").write_text(json.dumps(key))
    with pytest.raises(redis.ConnectionError, match="certificate"):
        store.connect(settings.load(home=tmp_path)).ping()


@pytest.mark.parametrize("name", ["learning", "health", "analysis"])
def test_every_query_of_the_dashboard_returns_data(name, site, followed, fetched):
    board = json.loads((ROOT / f"grafana/dashboards/{name}.json").read_text())
    assert HEAD in prometheus("label/head/values", **{"match[]": "oculo_service_up"})
    # A job of uploaded files belongs to no robot, and shows under "All".
    head = ".*" if name == "analysis" else HEAD

    def has_data(query):
        query = query.replace("$head", head).replace("$__rate_interval", "20s")
        found = prometheus("query_range", query=query, start=site.began_s, end=time.time(), step=2)["result"]
        return any(math.isfinite(float(value)) for series in found for _, value in series["values"])

    for query in [target["expr"] for panel in board["panels"] for target in panel.get("targets", [])]:
        until(lambda query=query: has_data(query), 30, query)


def test_the_map_the_job_and_the_keys_outlive_down_and_up(site, learned, fetched):
    until(lambda: status(site)["saved"])
    oculo(site.operator, "map", "export", site.folder / "before.json", "--head", HEAD)
    site.compute("down")
    check = site.robot.containers()["motor"]["Config"]["Healthcheck"]["Test"][1]
    failing = lambda: site.robot("exec", "-T", "motor", "sh", "-c", check, check=False).returncode  # noqa: E731
    until(failing, 60, "the motor's health check to fail without a broker")
    assert "Stopped" in site.robot.oculo("motor", "stop")
    site.compute.up()
    until(lambda: status(site).get("ready") and status(site)["stopped"], 60)
    oculo(site.operator, "resume", "--head", HEAD)
    oculo(site.operator, "map", "export", site.folder / "after.json", "--head", HEAD)
    assert (site.folder / "after.json").read_text() == (site.folder / "before.json").read_text()
    looked = look(site, 430, 180)
    assert (looked["fixated"], looked["explored"]) == (True, 0)
    assert fetched[0] in oculo(site.jobs, "jobs", "list").stdout


def test_a_backup_brings_the_box_back_after_its_volumes_are_lost(site, learned, fetched, tmp_path):
    def upkeep(*arguments, stdin=b"", **options):
        command = "run", "--rm", "-T", "backup", "oculo", *arguments, "-"
        return site.compute(*command, stdin=stdin, text=False, **options)

    def state():
        asked = [("map", "export", "/dev/stdout"), ("preset", "list"), ("onvif", "--json")]
        answers = [oculo(site.operator, *each, "--head", HEAD).stdout for each in asked]
        return answers, status(site)["console_url"], site.compute.oculo("broker", "keys", "list")

    (tmp_path / "key.json").write_text(enrol(site.compute, "spare", "worker", "127.0.0.1"))
    oculo(site.operator, "preset", "save", "gate", "--head", HEAD)
    oculo(site.operator, "stop", "--head", HEAD)
    until(lambda: status(site)["saved"])
    before, backup = state(), upkeep("backup").stdout
    assert "only some" in site.compute("exec", "-T", "broker", "oculo", "backup", "-", check=False).stderr
    assert b"is running" in upkeep("restore", "--replace", stdin=backup, check=False).stderr

    site.compute("down", "--volumes")
    upkeep("restore", stdin=backup)
    site.compute.up()
    until(lambda: status(site).get("ready"), 60)
    assert (state(), status(site)["stopped"]) == (before, True)
    oculo(site.jobs, "jobs", "fetch", fetched[0], "--out", tmp_path / "out")
    assert tables(tmp_path / "out") == tables(fetched[1])
    assert store.connect(settings.load(home=tmp_path)).get("oculo:job:none") is None


def test_a_robots_backup_gives_a_new_one_its_key_and_its_stop(site):
    oculo(site.operator, "stop", "--head", HEAD)
    motor = "run", "--rm", "-T", "motor"
    backup = site.robot(*motor, "oculo", "backup", "-", stdin=b"", text=False).stdout
    with project("new-robot", "deploy/compose.robot.yml") as new:
        new(*motor, "oculo", "restore", "-", stdin=backup, text=False)
        found = new(*motor, "sh", "-c", "cat key.json; find stops/permits -empty").stdout
    assert f'"head": "{HEAD}"' in found
    assert f"head-{HEAD}" in found
