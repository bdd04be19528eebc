"""The bus over real sockets, with a broker that has no keys."""

import queue
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from oculo import settings
from oculo.bus import wire
from oculo.bus.connection import Bus
from oculo.bus.service import MAX_COMMANDS_AT_ONCE, Service
from oculo.messages.broker import ListServices
from oculo.messages.learner import Cancel
from tests.harness.broker import (
    Echo,
    Tick,
    ask,
    broker,
    dealer,
    echo,
    endpoint_of,
    frames,
    listed,
    port_of,
    refusal,
    scrape,
)
from tests.harness.fakes.rtsp_camera import spare_port
from tests.harness.system import oculo
from tests.harness.waiting import until


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home = tmp_path_factory.mktemp("bus")
    with broker(home) as process:
        yield home, process


@pytest.fixture
def home(running):
    return running[0]


@pytest.fixture
def bus(home):
    with Bus(settings.load(home=home)) as bus:
        until(lambda: bus.connected)
        yield bus


def learner(home, handler=echo):
    service = Service("learner", settings.load(home=home), every_head=True)
    service.handle(Echo, handler)
    return service


def test_they_start_in_any_order_and_outlast_the_broker_with_nothing_replayed(tmp_path):
    heard, release = [], threading.Event()

    def slow(command, head):
        heard.append(command.text)
        release.wait(30 if command.text == "in flight" else 0)
        return echo(command, head)

    with learner(tmp_path, slow), Bus(settings.load(home=tmp_path)) as bus, ThreadPoolExecutor() as pool:
        assert refusal(bus.call, Echo(text="too early")) == "unreachable"
        with broker(tmp_path):
            until(lambda: listed(bus).get(("learner", None)))
            in_flight = pool.submit(refusal, bus.call, Echo(text="in flight"), timeout_s=60)
            until(lambda: heard)
        assert refusal(bus.call, Echo(text="meanwhile"), timeout_s=0.1) in ("timeout", "unreachable")
        with broker(tmp_path):
            assert in_flight.result() == "unreachable"
            release.set()
            assert until(lambda: bus.call(Echo(text="after"))).text == "after"
    assert set(heard) == {"in flight", "after"}
    assert heard.count("in flight") == 1


def test_calls_from_many_threads_small_and_large_get_their_own_answers(home, bus):
    texts = [str(number) * (1, 10_000, 200_000)[number % 3] for number in range(120)]
    with learner(home), ThreadPoolExecutor(16) as pool:
        until(lambda: bus.call(Echo()))
        answers = list(pool.map(lambda text: bus.call(Echo(text=text), head="door", timeout_s=60), texts))
    assert [(answer.text, answer.head) for answer in answers] == [(text, "door") for text in texts]


def test_a_late_answer_is_not_taken_for_the_next(home, bus):
    release = threading.Event()
    with learner(home, lambda command, head: release.wait(30) and echo(command, head)):
        until(lambda: refusal(bus.call, Echo(text="first"), timeout_s=0.2) == "timeout")
        release.set()
        assert until(lambda: bus.call(Echo(text="second"))).text == "second"
    until(lambda: not listed(bus).get(("learner", None)))
    assert refusal(bus.call, Echo()) == "unavailable"


def test_events_arrive_in_order_for_the_listeners_head_alone(home, bus):
    inbox = queue.Queue()
    bus.subscribe(Tick, lambda event, head: inbox.put((event.number, head)))
    with learner(home) as service:
        until(lambda: bus.call(Echo()) and service.connected)
        for number in range(100):
            service.publish(Tick(number=number), head=("default", "door")[number % 2])
        assert [inbox.get(timeout=20) for _ in range(50)] == [(n, "default") for n in range(0, 100, 2)]


def test_a_plain_client_is_answered_and_told_what_is_wrong(home):
    with dealer(endpoint_of(home)) as plain:
        assert ask(plain, "broker.services")[1]["services"][0]["service"] == "broker"
        assert ask(plain, "broker.services", version=2)[1]["code"] == "version"
        assert ask(plain, "broker.nonsense")[1]["code"] == "invalid"
        assert (
            "over the limit" in ask(plain, "learner.echo", {"text": "x" * wire.MAX_BODY_BYTES})[1]["message"]
        )


def test_a_web_pages_post_is_not_taken_for_a_peer(tmp_path):
    """ZMTP 1.0 has no greeting: "PO" is the length and flags of an identity, and messages follow."""
    start = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".ljust(ord("P") + 1)
    header, body = frames("broker.hello", {"service": "forged"})
    message = bytes([len(header) + 1, 1]) + header + bytes([len(body) + 1, 0]) + body
    with (
        broker(tmp_path, OCULO_BROKER_LISTEN=f"127.0.0.1:{spare_port()}"),
        Bus(settings.load(home=tmp_path)) as bus,
        socket.create_connection(("127.0.0.1", port_of(tmp_path)), timeout=20) as page,
    ):
        page.sendall(start + message)
        with suppress(ConnectionResetError):
            while answer := page.recv(1000):
                assert b"boot" not in answer
        assert ("forged", "default") not in listed(bus)


def test_a_listener_that_reads_nothing_costs_bounded_memory(running):
    home, process = running
    memory = psutil.Process(process.pid).memory_info
    with dealer(endpoint_of(home), rcvhwm=1) as deaf, dealer(endpoint_of(home), sndhwm=4) as talker:
        before, event = memory().rss, frames("flood.event", {"data": bytes(2**20)}, kind="event")
        ask(deaf, "broker.hello")
        for _ in range(30):
            deaf.send_multipart(frames("broker.hello", {"topics": ["flood.event"]}))
            ask(talker, "broker.hello")
            for _ in range(10):
                talker.send_multipart(event)
        ask(talker, "broker.hello")
        assert 16 < (memory().rss - before) / 2**20 < 100


def reported(home, bus, *services):
    """What a scrape shows of these services, each given as its name, its head and its metrics."""
    with ExitStack() as stack:
        for name, head, text in services:
            hello = {"service": name, "metrics": text, "every_head": not head}
            peer = stack.enter_context(dealer(endpoint_of(home)))
            until(lambda p=peer, h=hello, d=head: ask(p, "broker.hello", h, head=d or "x")[0] == "reply")
        samples = [s for family in text_string_to_metric_families(scrape(bus)) for s in family.samples]
    return [
        (sample.name, sample.labels["service"], sample.labels.get("head"), sample.value)
        for sample in samples
        if sample.labels["service"] in [name for name, *_ in services] and "_service_" not in sample.name
    ]


@pytest.mark.parametrize(
    "bad", ["not metrics {", 'x{__name__="y"} 1', "oculo_service_up 1", '{"a b"} 1', "x " + "9" * 400]
)
def test_metrics_are_labelled_by_their_sender_and_bad_ones_spoil_no_others(home, bus, bad):
    services = ("camera", "door", "oculo_camera_fps 3\n"), ("console", None, f"fine 1\n{bad}\n")
    assert reported(home, bus, *services) == [("oculo_camera_fps", "camera", "door", 3)]


def test_a_worker_reports_only_on_itself(home, bus):
    text = 'oculo_motor_stopped 1\nup 0\noculo_worker_busy{head="door"} 1\noculo_worker_slots 2\n'
    assert reported(home, bus, ("worker", None, text)) == [("oculo_worker_slots", "worker", None, 2)]


def test_a_learner_reports_only_on_its_own_heads(home, bus):
    text = 'oculo_fields{head="mine"} 1\noculo_fields{head="gone"} 2\noculo_jobs_stalled_seconds 3\n'
    with dealer(endpoint_of(home)) as peer:
        ask(
            peer,
            "broker.hello",
            {"service": "learner", "every_head": True, "metrics": text, "share": {"heads": ["mine"]}},
        )
        lines = [line for line in scrape(bus).splitlines() if line.startswith(("oculo_fields", "oculo_jobs"))]
    assert lines == ['oculo_fields{head="mine",replica="main",service="learner"} 1.0']


def test_the_metrics_are_closed_to_whoever_only_finds_their_port(bus):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(bus.call(ListServices()).metrics_url.partition("?")[0])


@pytest.mark.parametrize("folder", ["short", "long" * 30])
def test_the_default_broker_has_no_port_and_its_socket_is_in_a_private_folder(tmp_path, folder):
    with broker(tmp_path / folder) as process, dealer(endpoint := endpoint_of(tmp_path / folder)) as plain:
        assert ask(plain, "broker.services")[0] == "reply"
        metrics_port = int(ask(plain, "broker.services")[1]["metrics_url"].split(":")[2].split("/")[0])
        assert [each.laddr.port for each in psutil.Process(process.pid).net_connections()] == [metrics_port]
        assert Path(endpoint.broker.removeprefix("ipc://")).parent.stat().st_mode & 0o777 == 0o700
        assert "already running" in oculo(tmp_path / folder, "serve", "broker", check=False).stderr
        process.terminate()
        process.wait()


@pytest.mark.ci
def test_another_user_cannot_connect_even_to_a_home_that_is_open_to_all():
    """Needs root, to become that user."""
    connect = "import os, socket, sys; os.setuid(65534); socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o755)
        with broker(Path(home)):
            path = endpoint_of(home).broker.removeprefix("ipc://")
            Path(path).chmod(0o777)
            tried = subprocess.run([sys.executable, "-c", connect, path], capture_output=True, text=True)
    assert "[Errno 13] Permission denied" in tried.stderr


def test_a_full_service_still_takes_what_ends_motion(home, bus):
    release, held = threading.Event(), []
    service = learner(
        home, lambda command, head: (held.append(head), release.wait(60)) and echo(command, head)
    )
    service.handle(Cancel, lambda *_: None)
    with service, ThreadPoolExecutor(MAX_COMMANDS_AT_ONCE) as pool:
        until(lambda: bus.call(Cancel()))
        calls = [pool.submit(bus.call, Echo(), timeout_s=60) for _ in range(MAX_COMMANDS_AT_ONCE)]
        until(lambda: len(held) == MAX_COMMANDS_AT_ONCE)
        try:
            assert refusal(bus.call, Echo()) == "busy"
            bus.call(Cancel(), head="door", timeout_s=30)
        finally:
            release.set()
        assert all(call.result() for call in calls)


def test_a_command_is_cancelled_when_its_caller_hangs_up_and_not_when_it_is_only_silent(home, bus):
    calls = {}

    def begin(command, call):
        calls[command.text] = call
        return lambda: (call.cancelled.wait(60 * bool(command.text)), echo(command, ""))[1]

    service = learner(home)
    service.accept(Echo, begin)
    with service, dealer(endpoint_of(home)) as silent:
        until(lambda: bus.call(Echo()))
        silent.send_multipart(frames("learner.echo", {"text": "silent"}))
        with dealer(endpoint_of(home)) as leaving:
            leaving.send_multipart(frames("learner.echo", {"text": "leaving"}))
            until(lambda: {"silent", "leaving"} <= set(calls))
        until(calls["leaving"].cancelled.is_set)
        assert not calls["silent"].cancelled.is_set()
