import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError
from oculo.messages.motor import Axis
from oculo.storage.stops import Latch
from oculo_motor import drivers, guard
from oculo_motor.controller import MotorController
from oculo_motor.driver import Driver, Options
from oculo_motor.state_file import StateFile
from tests.harness.fakes import visca
from tests.harness.fakes.heads import unseen_head
from tests.harness.waiting import until
from tests.motor.driving import go, meanwhile, motor_at, plan, refused


class Obedient(Driver):
    """Goes wherever it is told, so only the guard keeps it safe."""

    options_type, units = Options, "steps"

    def __init__(self, query, resolution=1):
        super().__init__(DeviceUrl.parse(f"obedient://?{query}"))
        self.axes = 2 * (Axis(low=-1e6, high=1e6, probe=1, max_step=1e6, resolution=resolution),)
        self.pose, self.goals, self.plugged = (0, 0), [], True
        self.zoom = 0.0

    def connect(self):
        self.read()

    def read(self):
        if not self.plugged:
            raise ConnectionError
        return self.pose

    def move(self, goal, wait):
        self.goals.append(goal)
        self.pose = goal

    def read_zoom(self, wait):
        return self.zoom

    def zoom_to(self, goal, wait):
        self.goals.append(goal)
        self.zoom = goal

    def halt(self):
        self.read()

    def close(self):
        pass


def started(driver, home, clock=time.monotonic):
    (latch := Latch(home, "default")).attach(driver.addresses())
    motor = MotorController(driver, StateFile(home / "state.json", "obedient"), latch, clock)
    motor.poll()
    return motor


class Run:
    """Carries out commands, and asserts of each move that reaches the head what the guard promises."""

    LOW, HIGH, MAX_STEP = np.array([-50.5, -10]), np.array([59.9, 30.2]), 40.5

    def __init__(self, path, resolution):
        self.driver = Obedient("pan=-50.5,59.9&tilt=-10,30.2&max_step=40.5&rate=100", resolution)
        self.path, self.now_s, self.stopped, self.plans, self.done = path, 0.0, False, [], []
        self.restart()

    def restart(self):
        self.motor = started(self.driver, self.path, lambda: self.now_s)

    def wait(self, seconds):
        self.now_s += seconds

    def stop(self, unplugged):
        self.stopped, self.driver.plugged = True, not unplugged
        with suppress(OculoError):
            self.motor.stop()
        self.driver.plugged = True
        self.motor.poll()

    def resume(self):
        self.stopped = False
        self.motor.resume()

    def meddle(self):
        """Somebody else zooms, and that is read."""
        self.driver.zoom = (self.driver.zoom + 0.4) % 1
        self.motor.poll()
        self.done += self.plans

    def plan(self, step, late_s):
        goal = tuple(np.add(self.driver.pose, step)) if isinstance(step, tuple) else step
        self.plans.append(plan(self.motor.state(), goal))
        if late_s is not None:
            self.wait(late_s)
            self.send(0)

    def send(self, age):
        for move in self.plans[::-1][age : age + 1]:
            before, count = self.driver.pose, len(self.driver.goals)
            with suppress(OculoError):
                self.motor.move(move)
            if len(self.driver.goals) > count:
                pose = np.array(self.driver.pose)
                assert not self.stopped
                assert self.now_s - move.clock_s <= 2 + 1e-9
                assert move not in self.done
                assert max(abs(pose - before)) <= self.MAX_STEP + 1e-9
                assert list(np.clip(pose, self.LOW, self.HIGH)) == list(pose)
                self.done.append(move)


pans = st.sampled_from([0, 20, -20, 40.5, -40.5, 41, -41]) | st.floats(-45, 45)
tilts = st.sampled_from([0, 0, 0, 5, -5, 25, 1e300])
steps = st.sampled_from([st.tuples(pans, tilts), st.tuples(pans, tilts), st.floats(0, 1)]).flatmap(
    lambda kind: kind
)
"""Of pan and tilt, or a zoom's goal."""
commands = st.sampled_from(
    [*8 * ["plan"], "send", "send", "stop", "resume", "resume", "restart", "wait", "meddle"]
).flatmap(
    lambda name: st.tuples(
        st.just(name),
        *{
            "plan": [steps, st.sampled_from([0, 0, 0.5, 2.01, None])],
            "send": [st.integers(0, 2)],
            "stop": [st.booleans()],
            "wait": [st.floats(0, 3)],
        }.get(name, []),
    )
)


@settings(max_examples=25)
@given(st.sampled_from([0, 1, 0.586, 7]), st.lists(commands, min_size=40, max_size=60))
def test_no_sequence_of_commands_passes_the_limits_or_moves_a_stopped_head(resolution, sequence):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), resolution)
        for name, *arguments in sequence:
            getattr(run, name)(*arguments)


@pytest.fixture
def bench(tmp_path):
    class Bench:
        now_s, driver = 100.0, Obedient("pan=-100,100&max_step=60")

        def start(self):
            return started(self.driver, tmp_path, lambda: self.now_s)

    return Bench()


@pytest.mark.parametrize("sign", [1, -1])
def test_each_limit_is_reached_and_not_passed(bench, sign):
    motor = bench.start()
    for allowed, beyond in [(60, 60.01), (100, 100.01)]:
        with refused("limits"):
            go(motor, (sign * beyond, 0))
        assert go(motor, (sign * allowed, 0)).pose == (sign * allowed, 0)


def test_a_head_left_beyond_its_travel_may_only_come_nearer(bench):
    bench.driver.pose = 300, 0
    motor = bench.start()
    with refused("limits"):
        go(motor, (301, 0))
    assert go(motor, (250, 5)).pose == (250, 5)


@pytest.mark.parametrize("change", [{"clock_s": 97.9}, {"clock_s": 101}, {"boot": "other"}, {"moves": 1}])
def test_a_move_from_a_state_that_does_not_hold_is_refused(bench, change):
    motor = bench.start()
    with refused("expired"):
        motor.move(plan(motor.state(), (1, 1)).model_copy(update=change))
    assert bench.driver.goals == []


def test_a_move_planned_before_a_stop_is_not_made_after_the_release(bench):
    motor = bench.start()
    move = plan(motor.state(), (1, 1))
    motor.stop()
    bench.now_s += 0.1
    motor.resume()
    with refused("expired"):
        motor.move(move)


@pytest.mark.parametrize(("stuck_s", "code"), [(30, "expired"), (1.9, "timeout")])
def test_a_move_is_given_up_after_a_freeze_or_when_it_never_ends(bench, monkeypatch, stuck_s, code):
    def for_ever(_goal, wait):
        while True:
            wait(0.01)

    def frozen(_seconds):
        bench.now_s += stuck_s

    motor = bench.start()
    monkeypatch.setattr(motor._interrupt, "wait", lambda seconds: bench.driver.goals and frozen(seconds))
    bench.driver.move = lambda goal, wait: (bench.driver.goals.append(goal), for_ever(goal, wait))
    with refused(code):
        go(motor, (10, 10))
    assert motor.state().idle_s == 0


def test_the_rate_delays_a_move_and_refuses_none(tmp_path):
    motor = started(Obedient("rate=3"), tmp_path)
    start_s = time.monotonic()
    assert [go(motor, goal).moves for goal in [(1, 0), 0.5, (2, 0), 0.7]] == [1, 2, 3, 4]
    assert time.monotonic() - start_s >= 1
    assert guard.Guard("boot", Options().rate, stopped=False).delay_s(0) == 0


def test_during_a_move_the_state_answers_another_move_is_refused_and_a_resume_holds_up_no_stop(tmp_path):
    camera = visca.Camera(unseen_head(speed_deg_s=1))
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor, meanwhile(go, motor, (1000, 0)) as move:
        until(lambda: camera.head.moves)
        assert (motor.state().moves, motor.state().idle_s) == (1, 0)
        with refused("busy"):
            go(motor, (0, 0))
        motor.resume()
        motor.stop()
        with refused("stopped"):
            move.result()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("192.168.1.20", "starts with one of visca"),
        ("visca://cam", "starts with one of visca"),
        ("visca+tcp://", "Name the camera"),
        ("visca+tcp://cam:port", "port number"),
        ("visca+serial://", "Name the serial port"),
        ("visca+tcp://cam?pann=1,2", "takes pan, tilt"),
        ("visca+tcp://cam?pan=100", "two numbers"),
        ("visca+tcp://cam?pan=nan,1", "finite"),
        ("visca+tcp://cam?pan=1,2&PAN=3,4", "twice"),
        ("dynamixel:///dev/ttyUSB0?ids=3,3", "different servos"),
        ("dynamixel:///dev/ttyUSB0?ids=1,254", "252"),
        ("pca9685://", "home=90,90"),
        ("pca9685://?home=90,90&channels=0,16", "15"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause(url, message):
    with refused("invalid", message):
        drivers.for_url(url)


def test_a_url_may_be_typed_loosely():
    options = drivers.for_url(" VISCA+TCP://cam/?Pan=100..-100&max-step=5&tilt=-1, 2 ").options
    axes = guard.travel(Obedient("").axes, options, None, (0, 0))
    assert [(axis.low, axis.high, axis.max_step) for axis in axes] == [(-100, 100, 5), (-1, 2, 5)]
