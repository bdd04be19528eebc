"""The bus over real sockets, with a broker on loopback that has no keys."""

import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from oculo import settings
from oculo.bus import wire
from oculo.bus.connection import Bus
from oculo.bus.service import Service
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
            port = port_of(tmp_path)
            in_flight = pool.submit(refusal, bus.call, Echo(text="in flight"), timeout_s=60)
            until(lambda: heard)
        assert refusal(bus.call, Echo(text="meanwhile"), timeout_s=0.1) in ("timeout", "unreachable")
        with broker(tmp_path, OCULO_BROKER_LISTEN=f"127.0.0.1:{port}"):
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


def test_a_web_pages_post_is_not_taken_for_a_peer(home, bus):
    """ZMTP 1.0 has no greeting: "PO" is the length and flags of an identity, and messages follow."""
    start = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".ljust(ord("P") + 1)
    header, body = frames("broker.hello", {"service": "forged"})
    message = bytes([len(header) + 1, 1]) + header + bytes([len(body) + 1, 0]) + body
    with socket.create_connection(("127.0.0.1", port_of(home)), timeout=20) as page:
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


@pytest.mark.parametrize(
    "bad", ["not metrics {", 'x{__name__="y"} 1', "oculo_service_up 1", '{"a b"} 1', "x " + "9" * 400]
)
def test_metrics_are_labelled_by_their_sender_and_bad_ones_spoil_no_others(home, bus, bad):
    with dealer(endpoint_of(home)) as good, dealer(endpoint_of(home)) as other:
        ask(good, "broker.hello", {"service": "camera", "metrics": 'frames{head="spoofed"} 3\n'}, head="door")
        ask(other, "broker.hello", {"service": "motor", "metrics": f"{bad}\n"}, head="door")
        samples = [s for family in text_string_to_metric_families(scrape(bus)) for s in family.samples]
    of = {name: [s for s in samples if s.labels["service"] == name] for name in ("camera", "motor")}
    assert ("frames", {"head": "door", "replica": "main", "service": "camera"}, 3) in [
        s[:3] for s in of["camera"]
    ]
    assert len(of["motor"]) == len(of["camera"]) - 1
