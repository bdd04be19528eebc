"""The console's process, over real HTTP."""

import json
import os
import re
import signal
import ssl
import urllib.request

import pytest

from oculo.messages.console import GetConsoleAddress
from oculo.messages.motor import GetMotorState
from oculo_broker.auth.redis_logins import RedisLogins
from oculo_console.commands import FRESH_S, MAX_COMMANDS
from tests.console.stand_in_queue import DONE, REPORT, TRAINING, stand_in_queue
from tests.harness.console import HEAD, Console, in_background, running
from tests.harness.system import alive, system
from tests.harness.waiting import until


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
    described = console.ask("/api/v1/openapi.json").json["paths"]
    routes = [(re.sub(r"{\w+}", "default", path), way) for path in described for way in described[path]]
    assert (f"{HEAD}/stop", "post") in routes
    for path, way in [*routes, ("/", "get"), ("/api/v1/openapi.json", "get"), (f"/reports/{DONE}", "get")]:
        assert console.ask(path, method=way.upper(), Authorization=authorization).status == 401, path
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
    assert console.ask("/static/../api/v1/heads", Authorization=None).status == 404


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
    assert console.ask("/api/v1/heads", Host=host, Origin=f"http://{host}").json == ["default"]


def test_bad_input_is_explained_in_words(started, console):
    moves = started.head.moves
    for reply, status, words in [
        (console.ask(f"{HEAD}/look", "{x: 1, y: 2}"), 400, "must be a JSON object"),
        (console.ask(f"{HEAD}/look", b"\xff\xfe{"), 400, "must be a JSON object"),
        (console.ask(f"{HEAD}/look", "[" * 4000), 400, "must be a JSON object"),
        (console.ask(f"{HEAD}/look", "[" * 5000), 413, "4,096 bytes"),
        (console.ask(f"{HEAD}/map", "", "PUT", **{"Content-Length": "1000001"}), 413, "1,000,000 bytes"),
        (console.ask(f"{HEAD}/map", "[" * 5000, "PUT"), 400, "map"),
        (console.ask(f"{HEAD}/frame?max_width=wide"), 400, "'max_width' must be a valid integer."),
        (console.ask(f"{HEAD}/map?as=matlab"), 400, "'as' must be 'oculo', 'opencv' or 'ros'."),
        (console.ask("/api/v1/heads/a%20b/status"), 400, "a name has 1 to 64"),
        (console.order("look", x=1), 400, "'y' is missing."),
        (console.order("look", x=float("nan"), y=1), 400, "'x' must be a finite number."),
        (
            console.order("look", x=1, y=1, box=[9, 0]),
            400,
            "Item 2 of 'box' must be greater than or equal to 1.",
        ),
        (console.order("look", x=9000, y=1), 409, "outside the picture"),
        (console.order("move", pan=5, To=True), 400, "There is no field 'To'."),
        (console.order("follow", detector="gren"), 400, "no detector 'gren'"),
        (console.order("follow", detector="g" * 65), 400, "'detector' must have at most 64 characters."),
        (console.order("presets/save", name="\ud800"), 400, "'name'"),
        (console.order("dance"), 404, "no such route"),
        (console.ask(f"{HEAD}/stop"), 405, "takes POST"),
        (console.ask(f"/api/v1/jobs/{DONE}/files/secrets"), 404, "It has trials.csv"),
    ]:
        assert (reply.status, list(reply.json)) == (status, ["code", "message"]), reply.body
        assert words in reply.json["message"]
    assert started.head.moves == moves


def test_a_small_picture_still_counts_in_the_cameras_pixels(console):
    reply = console.ask(f"{HEAD}/frame?max_width=64")
    assert reply.body.startswith(b"\xff\xd8")
    assert len(reply.body) < 10_000
    assert json.loads(reply.headers["Oculo-Frame"])["width"] == 640


def test_an_absent_head_is_described_service_by_service(console):
    status = console.ask("/api/v1/heads/attic/status").json
    assert status["streaming"] is status["pose"] is None
    assert "No motor is running for head 'attic'" in " ".join(status["faults"])
    assert console.token not in str(status)


def test_a_command_that_was_held_up_moves_nothing(started, console):
    moves, now_s = started.head.moves, float(console.clock()["Oculo-Clock"])
    for clock_s in (now_s - FRESH_S, now_s + 3600):
        late = {"Oculo-Clock": str(clock_s)}
        assert console.ask(f"{HEAD}/look", {"x": 50, "y": 50}, **late).json["code"] == "expired"
        assert console.ask(f"{HEAD}/jog", {"pan": 1}, **late).json["code"] == "expired"
        assert console.ask(f"{HEAD}/jog", {}, **late).status == 204
    assert started.head.moves == moves


def test_a_resume_that_a_stop_overtook_does_not_undo_it(started, console):
    before = console.clock()
    assert console.order("stop").status == 204
    assert console.ask(f"{HEAD}/resume", {}, **before).status == 409
    assert is_stopped(started)
    assert (console.order("resume").status, is_stopped(started)) == (204, False)


def test_stop_works_while_every_other_request_hangs(started, console):
    def learn():
        return console.ask("/api/v1/heads/attic/learn", {})

    with started.hanging_head("attic") as held:
        hanging = [in_background(learn) for _ in range(MAX_COMMANDS)]
        until(lambda: len(held) == MAX_COMMANDS)
        assert learn().json["code"] == "busy"
        assert console.ask(f"{HEAD}/cancel", {}).status == 204
        assert console.ask(f"{HEAD}/follow", {"detector": None}).status == 204
        assert console.order("stop").status == 204
    assert {finish().status for finish in hanging} <= {404, 409, 503}


def test_a_reports_key_opens_that_report_alone_and_without_authority(started, console):
    assert console.ask("/api/v1/jobs").json["code"] == "unavailable"
    with stand_in_queue(started.home):
        urls = {job["id"]: job["report_url"] for job in console.ask("/api/v1/jobs").json["jobs"]}
        report, key = console.ask(f"/{urls[DONE]}", Authorization=None), urls[DONE].partition("key=")[2]
        assert report.body.decode() == REPORT
        assert report.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
        assert console.ask(f"/reports/{TRAINING}?key={key}").status == 401
        assert console.ask("/api/v1/jobs", Authorization=f"Bearer {key}").status == 401
        assert urls[TRAINING] is None
        assert "still training" in console.ask(f"/api/v1/jobs/{TRAINING}/files/report.html").json["message"]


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
