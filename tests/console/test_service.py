"""The console's process, over real HTTP."""

import json
import os
import signal
import ssl
import urllib.request

import pytest

from oculo.messages.console import GetConsoleAddress
from oculo.messages.motor import GetMotorState
from oculo_broker.auth.redis_logins import RedisLogins
from oculo_console.heads import FRESH_S, MAX_COMMANDS
from tests.console.stand_in_queue import DONE, REPORT, TRAINING, stand_in_queue
from tests.harness.console import Console, in_background, running
from tests.harness.system import alive, system
from tests.harness.waiting import until

HEAD = "/api/heads/default"
READS = [
    "/",
    "/api/heads",
    f"{HEAD}/picture",
    f"{HEAD}/state",
    f"{HEAD}/fields",
    "/api/jobs",
    f"/reports/{DONE}",
]
WRITES = [f"{HEAD}/{verb}" for verb in ("look", "learn", "follow", "cancel", "stop", "resume")]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with running(tmp_path_factory.mktemp("home"), "console") as started:
        yield started


@pytest.fixture
def console(started):
    started.reset()
    return Console(started.ready().console_url)


def is_stopped(started):
    return started.client.bus.call(GetMotorState()).stopped


@pytest.mark.parametrize("authorization", [None, "Bearer ", "Bearer wrong", "Bearer é"])
def test_nothing_is_shown_or_done_without_the_token(started, console, authorization):
    for path in READS:
        assert console.ask(path, Authorization=authorization).status == 401, path
    for path in [*WRITES, f"/api/jobs/{DONE}/cancel"]:
        assert console.ask(path, {}, Authorization=authorization).status == 401, path
    assert not is_stopped(started)


def test_the_page_opens_with_the_token_and_lends_the_browser_no_credential(console):
    page = console.ask(f"/?token={console.token}", Authorization=None)
    assert page.status == 200
    assert console.token not in page.body.decode()
    assert "Set-Cookie" not in page.headers
    assert page.headers["Referrer-Policy"] == "no-referrer"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_the_open_routes_tell_nothing(console):
    assert console.ask("/health", Authorization=None, Host="console:7423").body == b"ok"
    assert console.ask("/static/main.js", Authorization=None).status == 200
    assert console.ask("/static/../access.py", Authorization=None).status == 404
    assert console.ask("/static/../api/heads", Authorization=None).status == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "[broken"},
    ],
)
def test_another_site_is_refused_even_with_the_token(started, console, headers):
    reply = console.ask(f"{HEAD}/stop", {}, **headers)
    assert (reply.status, is_stopped(started)) == (403, False)
    assert "Access-Control-Allow-Origin" not in reply.headers


@pytest.mark.parametrize("host", ["localhost:9", "192.0.2.7:7423", "[::1]:7423"])
def test_it_answers_through_a_tunnel_or_a_mapped_port(console, host):
    assert console.ask("/api/heads", Host=host, Origin=f"http://{host}").json == ["default"]


def test_bad_input_is_explained(console):
    for reply, status, words in [
        (console.ask(f"{HEAD}/look", "not json"), 400, "JSON"),
        (console.ask(f"{HEAD}/look", "[" * 5000), 413, "4096 bytes"),
        (console.ask(f"{HEAD}/learn", {}), 400, "clock_s"),
        (console.ask(f"{HEAD}/picture?max_width=wide"), 400, "max_width"),
        (console.ask("/api/heads/a%20b/state"), 400, "a name has 1 to 64"),
        (console.order("look", x=float("nan"), y=1), 400, "finite"),
        (console.order("look", x=1, y=1, frame=None), 400, "name the frame"),
        (console.order("look", x=9000, y=1), 409, "outside the picture"),
        (console.order("follow", detector="gren"), 400, "no detector 'gren'"),
        (console.order("reset"), 404, "commands are"),
    ]:
        assert (reply.status, words in reply.json["message"]) == (status, True), reply.body


def test_a_small_picture_still_counts_in_the_cameras_pixels(console):
    reply = console.ask(f"{HEAD}/picture?max_width=64")
    assert reply.body.startswith(b"\xff\xd8")
    assert len(reply.body) < 10_000
    assert json.loads(reply.headers["Oculo-Frame"])["width"] == 640


def test_an_absent_head_is_described_service_by_service(console):
    state = console.ask("/api/heads/attic/state").json
    assert state["camera"] is state["motor"] is None
    assert "No motor is running for head 'attic'" in state["faults"]["motor"]


def test_a_command_that_was_held_up_moves_nothing(started, console):
    moves, picture = started.head.moves, console.picture()
    for clock_s in (picture["clock_s"] - FRESH_S, picture["clock_s"] + 3600):
        assert console.order("look", x=50, y=50, clock_s=clock_s).json["code"] == "expired"
    assert started.head.moves == moves


def test_a_resume_that_a_stop_overtook_does_not_undo_it(started, console):
    before = console.picture()
    assert console.ask(f"{HEAD}/stop", {}).json["stopped"]
    assert console.ask(f"{HEAD}/resume", before).status == 409
    assert is_stopped(started)
    assert console.order("resume").json["stopped"] is False


def test_stop_works_while_every_other_request_hangs(started, console):
    def learn():
        return console.ask("/api/heads/attic/learn", console.picture())

    with started.hanging_head("attic") as held:
        hanging = [in_background(learn) for _ in range(MAX_COMMANDS)]
        until(lambda: len(held) == MAX_COMMANDS)
        assert learn().json["code"] == "busy"
        assert console.ask(f"{HEAD}/cancel", {}).status == 200
        assert console.ask(f"{HEAD}/follow", {"detector": None}).status == 200
        assert console.ask(f"{HEAD}/stop", {}).json["stopped"]
    assert {finish().status for finish in hanging} <= {409, 503}


def test_a_reports_key_opens_that_report_alone_and_without_authority(started, console):
    assert console.ask("/api/jobs").json["code"] == "unavailable"
    with stand_in_queue(started.home):
        keys = {job["id"]: job["report_key"] for job in console.ask("/api/jobs").json}
        report = console.ask(f"/reports/{DONE}?key={keys[DONE]}", Authorization=None)
        assert report.body.decode() == REPORT
        assert report.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
        assert console.ask(f"/reports/{TRAINING}?key={keys[DONE]}").status == 401
        assert console.ask("/api/jobs", Authorization=f"Bearer {keys[DONE]}").status == 401
        assert b"still training" in console.ask(f"/reports/{TRAINING}?key={keys[TRAINING]}").body


def test_it_comes_back_at_the_same_address_and_never_logs_the_token(started, console, capfd):
    url, pid = started.ready().console_url, alive(started.client.bus)["console"]
    os.kill(pid, signal.SIGTERM)
    until(lambda: started.supervisor.tend() or alive(started.client.bus).get("console", pid) != pid)
    assert started.ready().console_url == url
    assert console.ask(f"/?token={console.token}").status == 200
    log = capfd.readouterr().err
    assert "The console is at" in log
    assert console.token not in log


def test_given_a_certificate_it_speaks_https(tmp_path):
    (made := RedisLogins(tmp_path)).create("127.0.0.1:1")
    private, certificate = ((made.folder / name).read_text() for name in ("private.pem", "certificate.pem"))
    (pem := tmp_path / "console.pem").write_text(private + certificate)
    (trusting := ssl.create_default_context(cadata=certificate)).check_hostname = False
    with system(tmp_path, ["broker", "console"], console_certificate=pem) as (bus, _):
        url = bus.call(GetConsoleAddress()).url
        with urllib.request.urlopen(url, context=trusting) as page:
            assert (url[:6], page.status) == ("https:", 200)
