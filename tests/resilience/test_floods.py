"""Ten thousand bad messages, from a peer whose key is good."""

import math
import random

import msgpack
import psutil
import pytest
import zmq

import oculo
from oculo.bus import wire
from oculo_broker.auth.keyring import Keyring
from tests.harness.broker import ask, dealer, endpoint_of, frames
from tests.harness.system import alive, system
from tests.resilience.support import LEARNING_SIDE, looks_true, simulator, until_idle, urls

pytestmark = pytest.mark.ci

SERVICES = [*LEARNING_SIDE, "console", "analysis", "worker"]
TOPICS = [
    "motor.move",
    "learner.look",
    "camera.preview",
    "analysis.upload",
    "console.address",
    "broker.hello",
]
NONSENSE = {"x": math.nan, "goal": [math.inf, 0], "max_width": -1, "job": "../", "service": "a b"}
FLAT_MIB = 24


def bad_message(dice, number):
    topic = dice.choice(TOPICS)
    header, _ = frames(topic, id=number)
    if number % 200 == 0:
        return [header, bytes(wire.MAX_BODY_BYTES + 1)]
    return dice.choice(
        [
            [dice.randbytes(dice.randrange(600)) for _ in range(dice.randrange(1, 5))],
            [header, dice.randbytes(dice.randrange(8, 5000))],
            [header, b"\x91" * 5000],  # Nested that deep
            [header, b"\xdd\xff\xff\xff\xff"],  # An array that claims four billion items
            [header, msgpack.packb([NONSENSE])],
            frames(topic, NONSENSE),
            frames(topic, version=dice.randrange(2, 2**32)),
            frames(topic, head=f"../{number}"),
            frames(f"{topic}{number}"),
            frames(f"service{number}.verb"),
            frames(topic, kind="reply", id=number),
        ]
    )


def flood(endpoint, dice, count):
    with dealer(endpoint) as socket:
        for number in range(count):
            socket.send_multipart(bad_message(dice, number))
            if number % 100 == 99:  # Paced, so that the services read them and don't refuse them as busy.
                socket.send_multipart(frames("broker.services"))
                while msgpack.unpackb(socket.recv_multipart()[0])["topic"] != "broker.services":
                    pass
    for _ in range(3):
        with dealer(endpoint) as socket, socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hang_ups:
            ask(socket, "broker.services")
            socket.send_multipart([b"", bytes(16 * wire.MAX_BODY_BYTES)])
            assert hang_ups.poll(20_000)
            socket.disable_monitor()


def test_every_service_runs_on_with_flat_memory(tmp_path):
    assert Keyring(tmp_path).own
    with (
        simulator() as simulated,
        system(tmp_path, SERVICES, workers=1, **urls(simulated)) as (bus, _),
        oculo.connect(home=tmp_path) as client,
    ):
        until_idle(client)
        pids, dice = alive(bus), random.Random(0)

        def memory_mib():
            return {name: psutil.Process(pid).memory_info().rss / 2**20 for name, pid in pids.items()}

        flood(endpoint_of(tmp_path), dice, 1000)  # Threads, validators and buffers are made on first use.
        before = memory_mib()
        flood(endpoint_of(tmp_path), dice, 10_000)
        growth = {name: round(now - before[name], 1) for name, now in memory_mib().items()}
        print(f"Growth in MiB: {growth}")
        assert max(growth.values()) < FLAT_MIB
        assert alive(bus) == pids
        assert simulated.head.moves == 0
        client.learn()
        assert looks_true(client, simulated.head)
