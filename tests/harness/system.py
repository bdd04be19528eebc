"""Real Oculo processes for tests."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import redis

from oculo import settings, store
from oculo.bus.connection import Bus
from oculo.messages.broker import ListServices
from oculo_cli import local_system
from tests.harness.waiting import until

OCULO = [sys.executable, "-m", "oculo_cli"]


def environment(home, **variables):
    """Ours, less any Oculo setting of the person running the tests."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("OCULO_")}
    return clean | {"OCULO_HOME": str(home)} | variables


def oculo(home, *arguments, check=True, timeout_s=120):
    """Runs the command as a user would."""
    done = subprocess.run(
        [*OCULO, *map(str, arguments)],
        env=environment(home),
        capture_output=True,
        text=True,
        timeout=timeout_s,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def alive(bus):
    """The process id of each live service, by name."""
    return {info.service: info.pid for info in bus.call(ListServices()).services if info.alive}


@contextmanager
def system(home, services, **flags):
    """Redis and these services. Yields a bus, and the supervisor, whose `tend()` restarts what has died."""
    chosen = settings.load(home=home, **flags)
    with local_system.running(chosen, services) as supervisor, Bus(chosen) as bus:
        until(lambda: set(services) <= set(alive(bus)), 60, f"{services} to start")
        yield bus, supervisor


def redis_of(supervisor):
    """A client of the system's Redis, once that answers."""
    client = redis.Redis.from_url(supervisor.environment["OCULO_REDIS_URL"])
    until(store.reachable()(client.ping))
    return client


@contextmanager
def frozen(pid):
    (victim := psutil.Process(pid)).suspend()
    try:
        until(lambda: victim.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        victim.resume()


def peak_mb(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1000
