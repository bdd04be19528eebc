"""How many busy heads one broker serves, beside ZeroMQ's own proxy carrying the same messages.

    python -m benchmarks.broker [HEADS...]

Each head has its own key, and a camera and a motor on encrypted connections. It makes three saccades a
second, each with the learner's three commands and event and a simulated 640 x 480 frame. Each service sends
its metrics every second, and they are scraped every five. The heads are bare sockets in this process, so
that they cost little. The proxy is C, and neither reads nor checks nor routes by name: it is the floor.
"""

import heapq
import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import msgpack
import numpy as np
import prometheus_client
import psutil
import zmq

import oculo_motor.metrics  # noqa: F401  A real motor's metrics are each heartbeat's load.
from oculo import settings
from oculo.bus.connection import Bus
from oculo.bus.endpoint import Endpoint
from oculo.bus.service import COMMAND_SECONDS
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from oculo_sim.device import named_head
from tests.harness.broker import ask, broker, endpoint_of, frames, scrape

SECONDS = 10
SACCADES_PER_S = 3
SACCADE = ["motor.state", "motor.move", "camera.settle"]
SCRAPE_S = 5
GOOD_MS = 50
"""Heads are served if 99% of commands are answered within this, about a frame, and the scrapes keep up."""

for topic in SACCADE:
    COMMAND_SECONDS.labels(topic)
METRICS = prometheus_client.generate_latest().decode()
JPEG = named_head("level", "generated").jpeg()
ANSWERS = {"motor": msgpack.packb({"state": bytes(300)}), "camera": msgpack.packb({"jpeg": JPEG})}


def dial(context, endpoint, keys):
    socket = context.socket(zmq.DEALER)
    socket.curve_serverkey = keys.server.encode()
    socket.curve_publickey, socket.curve_secretkey = keys.public.encode(), keys.secret.encode()
    socket.connect(endpoint.broker)
    return socket


def answer(socket):
    header = msgpack.unpackb(socket.recv_multipart()[0])
    if header["kind"] == "command":
        body = ANSWERS[header["topic"].partition(".")[0]]
        socket.send_multipart([msgpack.packb(header | {"kind": "reply"}), body])


def load(learner, devices):
    """Plays every head for SECONDS. Gives each command's round trip in ms; infinity if it failed."""
    poller, ids, asked, trips_ms = zmq.Poller(), itertools.count(1), {}, []
    for socket in (learner, *devices):
        poller.register(socket, zmq.POLLIN)

    def command(head, step, due_s):
        asked[number := next(ids)] = head, step, due_s
        learner.send_multipart(frames(SACCADE[step], id=number, head=head))

    def greet(socket, head, service):
        hello = frames("broker.hello", {"service": service, "metrics": METRICS}, head=head)
        return lambda _: socket.send_multipart(hello)

    heads = sorted({head for head, _ in devices.values()})
    chores = [(1.0, greet(socket, *post)) for socket, post in devices.items()]
    chores += [(1.0, greet(learner, "default", "learner"))]
    chores += [(1 / SACCADES_PER_S, lambda due_s, head=head: command(head, 0, due_s)) for head in heads]
    for period_s, chore in chores:
        if period_s == 1:
            chore(0)
    start_s, phases = time.perf_counter() + 0.5, np.random.default_rng(0).random(len(chores))
    agenda = sorted((start_s + phases[index] * period_s, index) for index, (period_s, _) in enumerate(chores))
    while (now_s := time.perf_counter()) < start_s + SECONDS + 1:
        while agenda[0][0] <= min(now_s, start_s + SECONDS):
            due_s, index = agenda[0]
            heapq.heapreplace(agenda, (due_s + chores[index][0], index))
            chores[index][1](due_s)
        for socket, _ in poller.poll(2):
            if socket is not learner:
                answer(socket)
            while socket is learner and learner.poll(0):
                header = msgpack.unpackb(learner.recv_multipart()[0])
                if header["kind"] == "reply" and header["id"] in asked:
                    head, step, sent_s = asked.pop(header["id"])
                    trips_ms.append(1000 * (time.perf_counter() - sent_s))
                    if step + 1 < len(SACCADE):
                        command(head, step + 1, time.perf_counter())
                    else:
                        learner.send_multipart(frames("learner.moved", kind="event", head=head))
    return trips_ms + [np.inf] * len(asked)


def cpu_s(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])


def slowest_scrape_s(home):
    took_s = [0.0]
    with Bus(settings.load(home=home)) as bus:
        time.sleep(1)
        for _ in range(SECONDS // SCRAPE_S):
            began_s = time.perf_counter()
            scrape(bus)
            took_s.append(time.perf_counter() - began_s)
            time.sleep(max(SCRAPE_S - took_s[-1], 0))
    return max(took_s)


def serve_heads(count):
    """The broker's cores, its MiB, the median and 99th percentile round trips in ms, and a scrape's s."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        keyring, context = Keyring(home), zmq.Context()
        stack.callback(context.destroy, 0)
        heads = [f"head{number}" for number in range(count)]
        keys = {head: keyring.enrol(Grant(name=head, role="robot", head=head)) for head in heads}
        pid, endpoint = stack.enter_context(broker(home)).pid, endpoint_of(home)
        services = itertools.product(heads, ("camera", "motor"))
        devices = {dial(context, endpoint, keys[head]): (head, service) for head, service in services}
        learner = dial(context, endpoint, endpoint.keys)
        for socket in (learner, *devices):
            ask(socket, "broker.services")
        before_s = cpu_s(pid)
        scraping = stack.enter_context(ThreadPoolExecutor()).submit(slowest_scrape_s, home)
        trips_ms = load(learner, devices)
        cores, memory_mib = (cpu_s(pid) - before_s) / SECONDS, psutil.Process(pid).memory_info().rss / 2**20
        return cores, memory_mib, *np.percentile(trips_ms, [50, 99], method="higher"), scraping.result()


def echoing_proxy(secret, addresses):
    socket = zmq.Context().socket(zmq.ROUTER)
    socket.curve_secretkey, socket.curve_server = secret.encode(), True
    socket.bind("tcp://127.0.0.1:*")
    addresses.put(socket.last_endpoint.decode())
    zmq.proxy(socket, socket)


def proxy_cores_per_head(head_seconds=300):
    """What it costs only to decrypt, encrypt and pass on one head's commands, answers and heartbeats."""
    saccade = [b"", b"", b"", ANSWERS["motor"], ANSWERS["motor"], ANSWERS["camera"]]
    bodies = SACCADES_PER_S * saccade + 2 * [METRICS.encode()]
    with tempfile.TemporaryDirectory() as home, zmq.Context() as context:
        own, spawn = Keyring(Path(home)).own, multiprocessing.get_context("spawn")
        proxy = spawn.Process(target=echoing_proxy, args=[own.server_secret, addresses := spawn.Queue()])
        proxy.start()
        with dial(context, Endpoint(addresses.get()), own.box) as socket:
            before_s, header = cpu_s(proxy.pid), frames("motor.state")[0]
            for body in head_seconds * bodies:
                socket.send_multipart([header, body])
                socket.recv_multipart()
            spent_s = cpu_s(proxy.pid) - before_s
        proxy.kill()
        return spent_s / head_seconds


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    floor, served = proxy_cores_per_head(), 0
    print(f"A frame is {len(JPEG) / 1000:.0f} kB. The bare proxy takes {floor:.2%} of a core for each head.")
    print("heads  cores  x proxy  MiB  median ms  99% ms  scrape s")
    for count in map(int, sys.argv[1:] or (1, 25, 50, 100, 150, 200, 250, 300, 400)):
        cores, mib, median_ms, slow_ms, scrape_s = serve_heads(count)
        cost = f"{cores:5.2f}  {cores / count / floor:7.1f}  {mib:3.0f}"
        print(f"{count:5}  {cost}  {median_ms:9.1f}  {slow_ms:6.1f}  {scrape_s:8.1f}")
        if slow_ms > GOOD_MS or scrape_s > SCRAPE_S:
            break
        served = count
    print(f"One broker serves {served} busy heads here, with 99% of commands answered within {GOOD_MS} ms.")
