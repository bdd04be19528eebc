"""SIGKILL, in the middle of learning."""

import json
import re
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import psutil
import pytest
import redis

import oculo
from oculo import store
from oculo.messages.learner import ExportMap, ResetMap
from tests.harness.system import alive, system
from tests.harness.waiting import until
from tests.resilience.support import LEARNING_SIDE, looks_true, process, simulator, until_idle, urls

pytestmark = pytest.mark.ci

RECOVERY_S = 15
MAP_KEY = store.head_key("default", "map:scene")


def fields_and_moves(text):
    stored = json.loads(text)
    return set(stored["map"]["sites"]), stored["moves"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home = tmp_path_factory.mktemp("kills")
    with (
        simulator() as simulated,
        system(home, LEARNING_SIDE, **urls(simulated)) as (bus, supervisor),
        oculo.connect(home=home) as client,
        ThreadPoolExecutor() as pool,
    ):
        done = threading.Event()

        def restart_what_dies():
            while not done.wait(0.1):
                supervisor.tend()

        url = psutil.Process(alive(bus)["learner"]).environ()["OCULO_REDIS_URL"]
        pool.submit(restart_what_dies)
        yield client, simulated.head, redis.Redis.from_url(url)
        done.set()


@pytest.mark.parametrize("victim", [*LEARNING_SIDE, "redis"])
def test_it_works_again_within_15_s_and_no_saved_field_is_lost(running, victim):
    client, head, saved = running
    until_idle(client)
    pid = saved.info()["process_id"] if victim == "redis" else alive(client.bus)[victim]
    killed, go = [], head.go

    def kill_at_the_first_move_after_a_field_is_saved(*arguments):
        go(*arguments)
        if not killed and (text := saved.get(MAP_KEY)) and fields_and_moves(text)[0]:
            psutil.Process(pid).kill()
            killed.append((time.monotonic(), *fields_and_moves(text)))

    def works():
        status = client.status()
        return status.ready and status.activity == "idle" and status.saved and looks_true(client, head)

    head.go = kill_at_the_first_move_after_a_field_is_saved
    with ThreadPoolExecutor() as pool:
        while not killed:
            client.bus.call(ResetMap())
            learning = pool.submit(client.learn)
            until(lambda learning=learning: killed or learning.done(), 60)
            assert killed or learning.result()
        head.go = go
        ((killed_s, fields, moves),) = killed
        until(lambda: not psutil.pid_exists(pid))
        until(works, 60, f"a true look after the {victim} was killed")
    recovery_s = time.monotonic() - killed_s
    print(f"The first true look ended {recovery_s:.1f} s after the {victim} was killed")
    fields_now, moves_now = fields_and_moves(client.bus.call(ExportMap()).text)
    assert fields_now >= fields
    assert moves_now > moves
    assert recovery_s < RECOVERY_S


def test_the_head_looks_while_redis_is_away_and_saves_when_it_returns(tmp_path, capfd):
    if not (server := shutil.which("redis-server")):
        pytest.skip("redis-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--bind 127.0.0.1 --port {port} --requirepass s3cret --appendonly yes --appendfsync always"
    command, url = [server, *options.split(), "--dir", tmp_path], f"redis://:s3cret@127.0.0.1:{port}"
    with (
        simulator() as simulated,
        system(tmp_path, LEARNING_SIDE, redis_url=url, **urls(simulated)),
        oculo.connect(home=tmp_path) as client,
    ):
        with process(command):
            until_idle(client)
            client.learn()
            until(lambda: client.status().saved)
        assert looks_true(client, simulated.head)
        status = until(lambda: not (now := client.status()).ready and now)
        assert (status.saved, "can't be saved" in status.faults[0]) == (False, True)
        until(
            lambda: re.search(r"(?m)^oculo_saving_fails.* 1.0$", urlopen(status.metrics_url).read().decode())
        )
        assert "The map can't be saved" in capfd.readouterr().err
        with process(command):
            until(lambda: (now := client.status()).saved and now.ready, RECOVERY_S)
            assert redis.Redis.from_url(url).get(MAP_KEY).decode() == client.bus.call(ExportMap()).text
