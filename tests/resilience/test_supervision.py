"""Processes that freeze, can't start or outgrow their memory, and the alerts about them."""

import json
import logging
import socket
import sys
import time

import psutil
import pytest

import oculo
from oculo import settings
from oculo.bus.connection import Bus
from oculo.errors import Code, OculoError
from oculo.messages.learner import GetLearnerState, ImportMap
from oculo_cli import alerts, local_system
from oculo_cli.failures import Failures
from oculo_cli.supervisor import Supervisor
from tests.harness import webhook
from tests.harness.system import OCULO, alive, environment, frozen, redis_of, system
from tests.harness.system import oculo as command
from tests.harness.waiting import until
from tests.resilience.support import (
    LEARNING_SIDE,
    MAP,
    MAP_KEY,
    looks_true,
    process,
    simulator,
    until_idle,
    urls,
)

pytestmark = pytest.mark.ci

SERVICE = """
import itertools, sys, threading
from oculo import liveness, logs, settings
from oculo.bus.service import Service
from oculo.messages.learner import GetLearnerState

def deadlock(*_):
    with (lock := threading.Lock()), lock:
        pass

logs.start("learner")
with liveness.reporting():
    service = Service("learner", settings.load(), every_head=True)
    service.handle(GetLearnerState, deadlock)
    service.run({"busy": lambda: any(0 for _ in itertools.count()), "main": deadlock}.get(sys.argv[1], list))
"""


def tended(supervisor, condition, timeout_s=60):
    return until(lambda: supervisor.tend() or condition(), timeout_s)


def test_a_deadlock_is_restarted_but_not_a_service_that_is_busy_or_has_no_broker(tmp_path, caplog, capfd):
    with system(tmp_path, ["broker"], frozen_after_s=2) as (bus, supervisor):
        for name in ("busy", "lonely", "main"):
            supervisor.add(
                name, [sys.executable, "-c", SERVICE, name], {"OCULO_HOME": str(tmp_path / "none")}
            )
        supervisor.add("command", [sys.executable, "-c", SERVICE, "command"])
        first = tended(supervisor, lambda: alive(bus).get("learner"))
        with pytest.raises(OculoError):
            bus.call(GetLearnerState(), timeout_s=0.5)
        tended(
            supervisor, lambda: "main is frozen" in caplog.text and alive(bus).get("learner", first) != first
        )
    killed = {record.args[0] for record in caplog.records if "is frozen" in record.msg}
    assert killed == {"main", "command"}
    assert capfd.readouterr().err.count("in deadlock") >= 2, "The log shows where each stood"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home = tmp_path_factory.mktemp("frozen")
    with (
        simulator() as simulated,
        system(home, LEARNING_SIDE, frozen_after_s=4, **urls(simulated)) as (_, supervisor),
        oculo.connect(home=home) as client,
    ):
        until_idle(client)
        assert looks_true(client, simulated.head)
        until(lambda: client.status().saved)
        yield client, simulated.head, supervisor


def test_frozen_services_and_store_are_restarted_with_the_stop_and_the_map_and_nothing_moves(running):
    client, head, supervisor = running
    pids = alive(client.bus) | {"store": redis_of(supervisor).info()["process_id"]}
    fields, place = client.status().fields, tuple(head.motor_deg)
    for pid in pids.values():
        psutil.Process(pid).suspend()
    with pytest.raises(OculoError) as unconfirmed:
        client.stop()
    assert unconfirmed.value.code == Code.STOP_KEPT
    tended(supervisor, lambda: not any(map(psutil.pid_exists, pids.values())))
    status = tended(supervisor, lambda: (now := client.status()).ready and now)
    assert (status.stopped, status.fields, tuple(head.motor_deg)) == (True, fields, place)
    client.resume()
    assert looks_true(client, head)


def test_nothing_is_restarted_after_the_whole_machine_was_suspended(tmp_path):
    variables = environment(tmp_path, OCULO_FROZEN_AFTER_S="3")
    with (
        process([*OCULO, "supervise", "broker"], env=variables) as up,
        Bus(settings.load(home=tmp_path)) as bus,
    ):
        broker, switches = until(lambda: alive(bus)["broker"]), psutil.Process(up.pid).num_ctx_switches

        def let_it_look():
            before = switches().voluntary
            until(lambda: switches().voluntary > before + 2)

        with frozen(broker):
            let_it_look()  # So that no pulse is left waiting to excuse the broker.
            with frozen(up.pid):
                time.sleep(4)  # The suspension itself.
            let_it_look()
        assert until(lambda: alive(bus)["broker"]) == broker


def test_the_supervisor_answers_to_systemds_watchdog(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}")
        variables = environment(tmp_path, NOTIFY_SOCKET=f"@{tmp_path}", WATCHDOG_USEC="1000000")
        with process([*OCULO, "supervise", "broker"], env=variables):
            assert [systemd.recv(99), systemd.recv(99)] == [b"WATCHDOG=1"] * 2


def test_it_runs_as_many_learners_as_are_set_and_the_status_names_them(tmp_path):
    with system(tmp_path, ["broker", "learner"], learners=2):
        both = "learner (main, 0 heads)", "learner (main-2, 0 heads)"
        until(lambda: (shown := command(tmp_path, "status").stdout) and all(each in shown for each in both))


def test_what_cannot_start_is_tried_ever_less_often_and_its_reason_is_shown(tmp_path, caplog):
    (tmp_path / "store/appendonlydir").mkdir(parents=True)
    (tmp_path / "store/appendonlydir/appendonly.aof.manifest").write_text("nonsense\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        chosen = settings.load(home=tmp_path, console_listen=f"127.0.0.1:{taken.getsockname()[1]}")
        with local_system.running(chosen, ["broker", "console"]) as supervisor, Bus(chosen) as bus:

            def pauses_s():
                return [record.args[2] for record in caplog.records if record.args[:1] == ("store",)]

            tended(supervisor, lambda: len(Failures(tmp_path).read()) == 2 and len(pauses_s()) >= 3)
            assert pauses_s()[:3] == [0.25, 0.5, 1]
            until(lambda: alive(bus))
            status = json.loads(command(tmp_path, "status", "--json").stdout)
            for shown in (
                caplog.text,
                str(status["faults"]),
                command(tmp_path, "doctor", check=False).stdout,
            ):
                assert "Address already in use" in shown
                assert "Invalid AOF manifest" in shown
    assert Failures(tmp_path).read() == {}


def test_a_command_says_why_the_broker_cannot_start(tmp_path):
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys/broker.json").touch()
    with Supervisor(settings.load(home=tmp_path)) as supervisor:
        supervisor.add_service("broker")
        tended(supervisor, Failures(tmp_path).read)
        assert "broker.json is damaged" in command(tmp_path, "status", check=False).stderr


def test_a_full_redis_evicts_nothing_says_so_and_takes_the_map_once_there_is_room(tmp_path):
    with system(tmp_path, ["broker", "learner"], redis_memory_mb=16) as (bus, supervisor):
        client = redis_of(supervisor)
        until(lambda: bus.call(ImportMap(text=MAP)))
        saved = client.get(MAP_KEY)
        client.setrange("oculo:job:ballast", 20 * 2**20, "x")
        with pytest.raises(OculoError, match="redis_memory_mb") as refusal:
            bus.call(ImportMap(text=MAP))
        assert (refusal.value.code, client.get(MAP_KEY)) == (Code.FULL, saved)
        client.delete("oculo:job:ballast")
        until(lambda: bus.call(ImportMap(text=MAP)))


def test_past_its_cap_a_worker_loses_its_largest_process_and_lives(tmp_path, caplog):
    worker = """
import pathlib, subprocess, sys
small, large = (subprocess.Popen([sys.executable, "-c", f"held = b'x' * {mb} * 2**20; input()"], stdin=-1)
                for mb in (30, 90))
pathlib.Path(sys.argv[1]).write_text(str([large.wait(), small.poll()]))
"""
    with Supervisor(settings.load(home=tmp_path, worker_memory_mb=120)) as supervisor:
        supervisor.add("worker", [sys.executable, "-c", worker, str(told := tmp_path / "told")])
        assert tended(supervisor, lambda: told.exists() and told.read_text()) == "[-9, None]"
    assert "its cap is 120 MB" in caplog.text


def test_a_webhook_hears_once_of_each_alert_and_of_its_end_even_if_it_was_away(running, caplog):
    client, _, supervisor = running
    caplog.set_level(logging.INFO)
    chosen = settings.load(home=supervisor.environment["OCULO_HOME"])
    with webhook.receiver() as hook:
        alerter = alerts.Alerter(chosen, client.bus, hook.url)
        until_idle(client)
        for _ in range(alerts.CHECKS_PER_MINUTE + 1):
            alerter.check()
        assert hook.alerts == []

        hook.status = 503
        psutil.Process(alive(client.bus)["camera"]).terminate()
        psutil.Process(redis_of(supervisor).info()["process_id"]).kill()
        until(lambda: alerter.check() or "it answers 503" in caplog.text)
        hook.status = 200
        until(lambda: alerter.check() or (hook.told("ServiceSilent") and hook.told("MapUnsaved")))
        tended(supervisor, lambda: alerter.check() or len(hook.alerts) >= 4)
    assert hook.told("ServiceSilent", service="camera", head="default") == ["firing", "resolved"]
    assert hook.told("MapUnsaved", head="default") == ["firing", "resolved"]
    assert webhook.SECRET not in caplog.text


def test_the_webhook_reaches_no_service_and_no_message(tmp_path):
    assert "hunter2" not in str(settings.load(home=tmp_path, alert_webhook="https://x/hunter2").environment())
    with pytest.raises(OculoError, match="alert_webhook: expected a URL") as refusal:
        settings.load(home=tmp_path, alert_webhook="x/hunter2")
    assert "hunter2" not in str(refusal.value)
