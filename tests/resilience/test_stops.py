"""Stops and owners, with real processes: a compute box, and a robot behind a link that can be cut."""

import json
import shutil
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import replace

import msgpack
import psutil
import pytest

import oculo
from oculo import settings, store
from oculo.messages.learner import ResetMap
from oculo.messages.motor import GetMotorState
from oculo_broker.auth import enrolment
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from oculo_sim import world
from tests.harness.broker import dealer, endpoint_of, frames, refusal
from tests.harness.console import in_background
from tests.harness.fakes.link import link_to
from tests.harness.system import OCULO, alive, environment, frozen, redis_of, system
from tests.harness.system import oculo as command
from tests.harness.waiting import until
from tests.motor.driving import plan
from tests.resilience.support import fill, process, served, simulator, small_disk, until_idle

pytestmark = pytest.mark.ci


class Site:
    def __init__(self, stack, box, robot):
        """The robot's home is on a small disk of its own, which needs root."""
        self.box, self.robot, self._stack = box, robot, stack
        stack.enter_context(small_disk(robot))
        assert Keyring(box).own
        self.simulated = stack.enter_context(simulator())
        self.head = self.simulated.head
        _, self.supervisor = stack.enter_context(system(box, ["broker", "learner"]))
        self.client = stack.enter_context(oculo.connect(home=box))
        self.redis = redis_of(self.supervisor)
        port, self.link = stack.enter_context(link_to(endpoint_of(box).broker))
        place = settings.load(home=box, broker_listen=f"127.0.0.1:{port}", address="127.0.0.1")
        key = enrolment.enrol(place, Grant(name="pi", role="robot", head="default"))
        (robot / "key.json").write_text(key.text)
        self.serve("camera", robot)
        self.motor = self.serve("motor", robot)

    def serve(self, name, home):
        urls = {"OCULO_CAMERA": self.simulated.camera_url, "OCULO_MOTOR": self.simulated.motor_url}
        return self._stack.enter_context(served(name, home, **urls))

    def restart(self, name):
        """One of the box's."""
        psutil.Process(old := alive(self.client.bus)[name]).kill()
        until(lambda: self.supervisor.tend() or alive(self.client.bus).get(name, old) != old)

    def follow(self):
        """A ball that never rests, so that a head that follows it keeps moving."""
        self.head.world.things = [world.ball(world.to_and_fro(10, 8))]
        self.client.follow("green")
        moves = self.head.moves
        until(lambda: self.head.moves >= moves + 2 and self.client.status().saved)

    def assert_still_since(self, moves):
        """Through a resume too. The frames that it waits for would have drawn several moves."""
        until_idle(self.client)
        self.client.resume()
        first = self.client.frame()
        until(lambda: self.client.frame().number > first.number + 40)
        assert (self.head.moves, self.client.status().following) == (moves, None)


@pytest.fixture(scope="module")
def _site(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(stack, tmp_path_factory.mktemp("box"), tmp_path_factory.mktemp("robot"))
        until_idle(site.client)
        site.client.learn()
        yield site


@pytest.fixture
def site(_site):
    _site.link.set()
    until(lambda: _site.client.follow("off") is None and _site.client.resume() is None)
    until_idle(_site.client)
    return _site


def test_a_stop_during_a_cut_ends_following_at_once_and_reaches_the_motor(site):
    site.follow()
    site.link.clear()
    stopping = in_background(lambda: command(site.box, "stop", check=False))
    until(lambda: not site.redis.exists(store.head_key("default", "follow")))
    assert "The stop is kept" in stopping().stderr
    assert site.client.status().stopped
    moves = site.head.moves
    site.link.set()
    assert until(lambda: site.client.bus.call(GetMotorState())).stopped
    site.assert_still_since(moves)


def test_a_stop_for_a_dead_motor_outlasts_the_broker_and_the_learner(site):
    site.follow()
    with frozen(alive(site.client.bus)["learner"]):
        site.motor.kill()
        site.motor.wait()
        assert refusal(site.client.stop) == "stop_kept"
        site.restart("broker")
    moves, site.motor = site.head.moves, site.serve("motor", site.robot)
    assert until(lambda: site.client.bus.call(GetMotorState())).stopped
    site.assert_still_since(moves)


def test_on_the_robot_a_stop_needs_no_broker_and_halts_a_move(site):
    fast, site.head.rig = site.head.rig, replace(site.head.rig, speed_deg_s=1)
    try:
        looking = in_background(lambda: site.client.look(600 if site.head.motor_deg[0] < 0 else 40, 240))
        until(lambda: site.head.remaining_s)
        site.link.clear()
        assert command(site.robot, "stop").stdout.startswith("Stopped")
        assert not site.head.remaining_s
    finally:
        site.head.rig = fast
    site.link.set()
    assert isinstance(looking(), oculo.OculoError)
    assert until(lambda: site.client.bus.call(GetMotorState())).stopped
    site.client.resume()
    site.client.bus.call(plan(site.client.bus.call(GetMotorState()), (0, 0)))


def test_a_stop_on_a_disk_with_no_room_and_no_inodes_outlasts_a_restart(site):
    site.follow()
    (ballast := site.robot / "ballast").mkdir()
    fill(ballast)
    with suppress(OSError):
        for number in range(100):
            (ballast / str(number)).touch()
    with frozen(alive(site.client.bus)["learner"]):
        site.client.stop()
        moves = site.head.moves
        site.motor.kill()
        site.motor.wait()
        shutil.rmtree(ballast)
        (site.box / "stops/held/default").unlink()  # So that only the robot's disk remembers.
        site.motor = site.serve("motor", site.robot)
        assert until(lambda: site.client.bus.call(GetMotorState())).stopped
    site.assert_still_since(moves)


def test_a_stop_behind_200_commands_is_confirmed_and_goes_ahead_of_a_move_among_them(site):
    state, moves = site.client.bus.call(GetMotorState()), site.head.moves
    move = {"goal": [state.pose[0] + 50, 0], **state.model_dump(include={"boot", "moves", "clock_s"})}
    with dealer(endpoint_of(site.box)) as plain:
        with frozen(site.motor.pid):
            for number in range(200):
                plain.send_multipart(frames("motor.state", id=number))
            plain.send_multipart(frames("motor.stop", id=200))
            plain.send_multipart(frames("motor.move", move, id=201))
            assert msgpack.unpackb(plain.recv_multipart()[0])["id"] == 201
        answers = {(h := msgpack.unpackb(plain.recv_multipart()[0]))["id"]: h["kind"] for _ in range(201)}
    assert (answers[200], site.head.moves) == ("reply", moves)


def test_once_a_second_learner_has_taken_over_the_first_is_powerless(site):
    site.follow()
    first, url = alive(site.client.bus)["learner"], site.supervisor.environment["OCULO_REDIS_URL"]
    with served("learner", site.box, OCULO_REDIS_URL=url) as second:
        assert until(lambda: site.client.status().services.get("learner:main-2")).pid == second.pid
        assert site.client.status().services["learner"].pid == first
        with frozen(first):
            until(lambda: site.client.status().services["learner"].pid == second.pid)
            until(lambda: site.client.follow("off") is None)
            site.client.bus.call(ResetMap())
            moves = site.head.moves
        site.assert_still_since(moves)
    until(lambda: site.client.status().services["learner"].pid == first)
    site.assert_still_since(moves)
    assert (site.client.status().fields, site.redis.get(store.head_key("default", "map:scene"))) == (0, None)
    assert site.client.learn().good


def test_a_second_motor_with_a_copied_key_never_makes_a_stopped_head_read_as_free(site, tmp_path):
    site.client.stop()
    shutil.copy(site.robot / "key.json", tmp_path)
    options = {"env": environment(tmp_path), "stderr": subprocess.PIPE, "text": True}
    with process([*OCULO, "serve", "motor", "--motor", site.simulated.motor_url], **options) as second:
        assert any("This one waits" in line for line in second.stderr)
        assert alive(site.client.bus)["motor"] == site.motor.pid
        site.motor.kill()
        until(lambda: alive(site.client.bus).get("motor") == second.pid)
        assert json.loads(command(site.box, "status", "--json").stdout)["stopped"]
    site.motor = site.serve("motor", site.robot)
    until(lambda: alive(site.client.bus).get("motor") == site.motor.pid)
