"""The motor as a real process: killed, frozen, cut off, and with a wrong clock."""

import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import pytest

from oculo import settings
from oculo.bus.endpoint import locate
from oculo.errors import OculoError
from oculo.messages.broker import SILENCE_S, ListServices
from oculo.messages.motor import GetMotorState, Resume, Stop
from tests.harness.fakes import onvif, uvc, visca
from tests.harness.fakes.heads import unseen_head
from tests.harness.fakes.link import link_to
from tests.harness.fakes.wires import pseudo_terminal
from tests.harness.system import environment, oculo, system
from tests.harness.waiting import until
from tests.motor.driving import meanwhile, plan, refused

AN_HOUR_AHEAD = """
import functools, time
for name in ("time", "monotonic"):
    setattr(time, name, functools.partial(lambda true: true() + 3600, getattr(time, name)))
from oculo_cli.main import main
main()
"""


@pytest.fixture(scope="module")
def compute_box(tmp_path_factory):
    home = tmp_path_factory.mktemp("compute")
    with system(home, ["broker"]) as (bus, _):
        yield bus, locate(settings.load(home=home)).broker


@pytest.fixture
def bus(compute_box):
    return compute_box[0]


@pytest.fixture
def robot(compute_box, tmp_path):
    """Starts a motor service, always with its clock an hour off."""
    bus, true_broker = compute_box

    @contextmanager
    def running(url, broker=true_broker, **variables):
        command = [sys.executable, "-c", AN_HOUR_AHEAD, "serve", "motor", "--motor", url, "--broker", broker]
        with subprocess.Popen(command, env=environment(tmp_path, **variables)) as process:
            try:
                until(lambda: process.pid in [info.pid for info in bus.call(ListServices()).services], 60)
                until(lambda: bus.call(GetMotorState(), timeout_s=1))
                yield process
            finally:
                process.send_signal(signal.SIGCONT)
                process.terminate()

    return running


def go(bus, goal):
    return bus.call(plan(bus.call(GetMotorState()), goal))


def test_it_moves_once_notices_other_hands_and_keeps_a_stop_across_a_kill(bus, robot, tmp_path):
    camera = visca.Camera(unseen_head(zoom=20, zoom_s=0.1))
    with visca.tcp(camera) as url:
        with robot(url) as process:
            move = plan(bus.call(GetMotorState()), (144, 0))
            assert bus.call(move).pose == (144, 0)
            with refused("expired"):
                bus.call(move)
            assert camera.head.moves == 1

            camera.head.go((-5, 5))
            until(lambda: bus.call(GetMotorState()).pose == (-72, 72))

            assert "already drives" in oculo(tmp_path, "serve", "motor", "--motor", url, check=False).stderr
            bus.call(Stop())
            metrics_url = bus.call(ListServices()).metrics_url
            wanted = ["moves_total{", "stopped{", 'refusals_total{[^}]*reason="expired"']
            until(
                lambda: all(re.search(f"oculo_motor_{name}[^}}]*}} 1", _get(metrics_url)) for name in wanted)
            )
            process.kill()
        with robot(url):
            assert bus.call(GetMotorState()).stops == 1
            with refused("stopped"):
                go(bus, (0, 0))
            bus.call(Resume())
            assert go(bus, (0, 0)).pose == (0, 0)
            assert go(bus, 0.5).zoom == pytest.approx(0.5, abs=0.001)
            camera.head.zoom_to(1)
            until(lambda: bus.call(GetMotorState(fresh=True)).zoom == 1)


def test_a_stopped_head_says_so_even_while_its_device_is_unplugged(bus, robot):
    camera = uvc.Camera(unseen_head())
    with uvc.usb(camera) as url, robot(url):
        camera.plugged = False
        with refused("no_motor", "has not confirmed"):
            bus.call(Stop())
        try:
            with refused("stopped", "Check its cable"):
                bus.call(GetMotorState())
        finally:
            with refused("no_motor", "is released"):
                bus.call(Resume())
        with refused("no_motor"):
            bus.call(GetMotorState())


def _get(url):
    with urllib.request.urlopen(url) as response:
        return response.read().decode()


@pytest.mark.parametrize(
    ("outage", "outage_s"),
    [("frozen", 2.2), pytest.param("cut", SILENCE_S + 3, marks=pytest.mark.ci)],
)
def test_no_move_given_during_an_outage_is_made_late(compute_box, bus, robot, outage, outage_s):
    camera = visca.Camera(unseen_head())
    with (
        visca.tcp(camera) as url,
        link_to(compute_box[1]) as (port, link_up),
        robot(url, f"tcp://127.0.0.1:{port}") as process,
    ):
        move = plan(bus.call(GetMotorState()), (144, 0))
        if outage == "cut":
            link_up.clear()
        else:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
        end_s = time.monotonic() + outage_s
        while time.monotonic() < end_s:
            with pytest.raises(OculoError):
                bus.call(move, timeout_s=0.5)
            time.sleep(0.05)
        link_up.set()
        process.send_signal(signal.SIGCONT)
        assert until(lambda: go(bus, (0, 72))).pose == (0, 72)
    assert camera.head.moves == 1


@pytest.mark.parametrize("mishap", [pytest.param("cut", marks=pytest.mark.ci), "killed"])
def test_a_continuous_move_ends_whatever_becomes_of_us(compute_box, bus, robot, mishap):
    head = unseen_head(travel_deg=(9000, 45))
    camera = onvif.Camera(head, (onvif.CONTINUOUS,), tells_position=False)

    def pulse():
        with suppress(OculoError):
            bus.call(plan(bus.call(GetMotorState()), (0.7, 0)), timeout_s=1)

    with (
        onvif.http(camera) as url,
        link_to(compute_box[1]) as (port, link_up),
        robot(url, f"tcp://127.0.0.1:{port}") as process,
        meanwhile(pulse),
    ):
        until(lambda: head.remaining_s)
        link_up.clear() if mishap == "cut" else process.kill()
        until(lambda: not head.remaining_s, 10)
        link_up.set()
    assert ("Stop" in camera.heard[camera.heard.index("ContinuousMove") + 1 :]) or mishap == "killed"


def test_the_guides_driver_is_found_by_its_entry_point_and_moves_the_head(bus, robot, tmp_path, manual):
    (tmp_path / "my_head.py").write_text(manual("drivers"))
    (about := tmp_path / "my_head-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: my-head\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[oculo.drivers]\nstepper = my_head:Stepper\n")
    head = unseen_head()

    def firmware(_line, receive, send):
        while received := receive():
            for verb, *steps in map(bytes.split, received.splitlines()):
                if verb == b"GO":
                    head.go([int(count) / 10 for count in steps])
                send(b"%d %d\n" % tuple(round(10 * deg) for deg in head.motor_deg))

    with pseudo_terminal(firmware) as port, robot(f"stepper://{port}?baud=9600", PYTHONPATH=str(tmp_path)):
        assert go(bus, (100, -50)).pose == (100, -50)
        with refused("limits"):
            go(bus, (900, 0))
