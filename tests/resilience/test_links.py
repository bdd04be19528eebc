"""A robot with a wrong clock, behind a link that can be cut."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import oculo
from oculo import settings
from oculo.errors import OculoError
from oculo.messages.learner import GetLearnerState, Look
from oculo.messages.motor import GetMotorState, Move
from oculo_broker.auth import enrolment
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from tests.harness.broker import endpoint_of, refusal
from tests.harness.fakes.link import link_to
from tests.harness.system import system
from tests.harness.waiting import until
from tests.resilience.support import looks_true, served, simulator, until_idle

pytestmark = pytest.mark.ci

CUT_S = 30


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if not (faketime := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
        pytest.skip("faketime is not installed")
    box, robot = tmp_path_factory.mktemp("box"), tmp_path_factory.mktemp("robot")
    assert Keyring(box).own
    with (
        simulator() as simulated,
        system(box, ["broker", "learner"]),
        oculo.connect(home=box) as client,
        link_to(endpoint_of(box).broker) as (port, link),
    ):
        place = settings.load(home=box, broker_listen=f"127.0.0.1:{port}", address="127.0.0.1")
        key = enrolment.enrol(place, Grant(name="pi", role="robot", head="default"))
        (robot / "key.json").write_text(key.text)
        variables = {"OCULO_CAMERA": simulated.camera_url, "OCULO_MOTOR": simulated.motor_url}
        variables |= {"LD_PRELOAD": str(faketime), "FAKETIME": "+1h"}
        with served("camera", robot, **variables), served("motor", robot, **variables) as motor:
            until_idle(client)
            client.learn(moves=6)
            yield SimpleNamespace(client=client, head=simulated.head, link=link, motor=motor, robot=robot)


def planned_move(bus):
    state = bus.call(GetMotorState())
    goal = state.pose[0] + state.axes[0].probe, state.pose[1]
    return Move(goal=goal, boot=state.boot, moves=state.moves, clock_s=state.clock_s)


def order_moves(bus, move):
    """As a program would that gives up, and tries again."""
    for command in (move, Look(x=100, y=100), move):
        with suppress(OculoError):
            bus.call(command, timeout_s=0.1)
            pytest.fail(f"{command.topic} was answered")


def assert_only_a_new_look_moves_it(site, moves_before):
    until_idle(site.client)
    assert site.head.moves == moves_before
    saccades = site.client.look(380, 260).saccades
    assert site.head.moves == moves_before + saccades > moves_before


def test_a_robot_whose_clock_is_an_hour_off_looks_true(site):
    assert site.client.bus.call(GetMotorState()).clock_s - time.monotonic() > 3590
    assert looks_true(site.client, site.head)


def test_a_move_that_arrives_twice_is_made_once(site):
    bus, before = site.client.bus, site.head.moves
    bus.call(move := planned_move(bus))
    assert refusal(bus.call, move) == "expired"
    assert site.head.moves == before + 1


def test_no_move_given_while_the_link_is_cut_is_made_when_it_returns(site):
    with oculo.connect(home=site.robot) as on_the_robot:
        until_idle(on_the_robot)
        move, before = planned_move(site.client.bus), site.head.moves
        site.link.clear()
        for client in (site.client, on_the_robot):
            order_moves(client.bus, move)
        time.sleep(CUT_S)  # The outage itself. The link holds all that was sent, and then delivers it.
        assert not site.client.status().ready
        site.link.set()
        until_idle(on_the_robot)
    assert_only_a_new_look_moves_it(site, before)


def test_no_move_given_while_the_motor_is_frozen_is_made_when_it_thaws(site):
    move, before = planned_move(site.client.bus), site.head.moves
    site.motor.send_signal(signal.SIGSTOP)
    until(lambda: psutil.Process(site.motor.pid).status() == psutil.STATUS_STOPPED)
    order_moves(site.client.bus, move)
    for activity in ("looking", "idle"):
        until(lambda activity=activity: site.client.bus.call(GetLearnerState()).activity == activity)
    site.motor.send_signal(signal.SIGCONT)
    assert_only_a_new_look_moves_it(site, before)
