import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError
from oculo.messages.motor import LEASE_S, Axis, SpeedLevels
from oculo.storage.stops import Latch
from oculo_motor import controller, drivers, driving, guard
from oculo_motor.brake import Brake
from oculo_motor.controller import MotorController
from oculo_motor.driver import Driver, Options
from oculo_motor.state_file import StateFile
from oculo_sim.head import SimulatedHead
from tests.harness.fakes import visca
from tests.harness.fakes.heads import unseen_head
from tests.harness.virtual_time import Process, Scheduler
from tests.harness.waiting import until
from tests.motor.driving import drive_from, go, meanwhile, motor_at, plan, refused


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
    with tempfile.TemporaryDirectory() as folder, patch("os.fsync"):  # No power is cut here.
        run = Run(Path(folder), resolution)
        for name, *arguments in sequence:
            getattr(run, name)(*arguments)


class Throttled(Obedient):
    """Runs a simulated head at the levels that it is given, until it is halted. Its zoom goes on to 2."""

    speeds = SpeedLevels(pan=24, tilt=24, zoom=8)

    def __init__(self, head, way, on_drive):
        super().__init__("pan=-40,60&tilt=-20,25&rate=3", resolution=0)
        self.axes = 2 * (Axis(low=-1e6, high=1e6, probe=3, max_step=1e6, resolution=0),)
        self._head, self._way, self._on_drive = head, way, on_drive

    def read(self):
        return tuple(self._head.motor_deg.round(2))

    def read_zoom(self, wait):
        return 2 * self._head.zoom

    def drive(self, pan, tilt, wait):
        self._on_drive()
        speeds = [self._head.rig.speed_at(abs(level)) * bool(level) for level in (pan, tilt)]
        self._head.go(1e3 * self._way * np.sign([pan, tilt]), speeds)

    def drive_zoom(self, level, wait):
        self._on_drive()
        self._head.zoom_to(float(level > 0), abs(level) / 8)

    def halt(self):
        self._head.halt()

    def halt_zoom(self):
        self._head.zoom_to(None)


class DrivenRun:
    """As `Run`, for drives, in virtual time."""

    def __init__(self, path, clock, rig, way):
        self.clock, self.stopped, self.leased_s = clock, False, -1.0
        unseen = unseen_head(travel_deg=(1e3, 1e3), zoom=10, zoom_s=3, **rig)
        self.head = SimulatedHead(unseen.rig, unseen.world, lambda: clock.now_s)
        self.motor = started(Throttled(self.head, way, self._note_drive), path, lambda: clock.now_s)

    def drive(self, shares, seconds, late_s=0.0):
        for _ in range(round(seconds / 0.1)):
            command = drive_from(self.motor.state(), *shares)
            self.wait(late_s)
            with suppress(OculoError):
                self.motor.drive(command)
                assert not self.stopped
                assert late_s <= 1 or not any(shares)
                self.leased_s = self.clock.now_s + LEASE_S
            self.wait(0.1)

    def late(self, shares):
        self.drive(shares, 0.1, 1.01)

    def wait(self, seconds):
        for _ in range(round(seconds / 0.1)):
            self.clock.sleep(0.101)
            (pan, tilt), rig = self.head.motor_deg, self.head.rig
            assert -40 <= pan <= 60
            assert -20 <= tilt <= 25
            assert 2 * self.head.zoom <= 1
            if self.stopped or self.clock.now_s > self.leased_s + 0.05:
                assert self.head.remaining_s <= rig.start_s + rig.speed_deg_s / rig.acceleration_deg_s2 + 1e-6

    def stop(self):
        self.motor.stop()
        self.stopped = True
        self.wait(0.1)

    def resume(self):
        self.motor.resume()
        self.stopped = False

    def _note_drive(self):
        assert not self.stopped
        assert self.clock.now_s <= self.leased_s


shares = st.tuples(*3 * [st.sampled_from([0, 1, -1, 0.5, -0.2]) | st.floats(-1, 1)])
renewals = st.tuples(st.just("drive"), shares, st.sampled_from([0.1, 0.3, 1, 3]))
upsets = st.sampled_from([("stop",), ("resume",), ("resume",), ("wait", 0.5), ("late", (1, 1, 1))])
rigs = st.fixed_dictionaries(
    {
        "speed_table": st.sampled_from(["evi", "srg", "even"]),
        "speed_deg_s": st.sampled_from([30, 100, 200]),
        "acceleration_deg_s2": st.sampled_from([200, 600, 1e9]),
        "start_s": st.sampled_from([0, 0.1, 0.3]),
    }
)


@settings(max_examples=8, deadline=None)
@given(rigs, st.sampled_from([1, -1]), st.lists(renewals | renewals | upsets, min_size=10, max_size=14))
def test_no_sequence_of_drives_passes_the_limits_or_outlasts_its_lease(rig, way, sequence):
    clock, ended = Scheduler(0), []

    def carry_out(folder):
        run = DrivenRun(Path(folder), clock, rig, way)
        for name, *arguments in [("drive", (1, -1, 1), 1), *sequence, ("wait", 1.5)]:
            getattr(run, name)(*arguments)
        ended.append(run.head.moves)

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for module in (controller, driving):
            stack.enter_context(patch.object(module, "threading", clock.patches["threading"]))
        stack.callback(clock.close)
        clock.spawn(lambda: carry_out(folder), Process())
        clock.run_for(60)
    assert ended[0] > 0


def test_the_rate_delays_the_starts_of_drives_and_not_their_renewals(bench):
    keeper, speeds, state = guard.Guard("boot", 1), Throttled.speeds, bench.start().state()

    def levels(pan, now_s):
        now = state.model_copy(update={"boot": "boot", "moves": keeper.moves, "clock_s": now_s})
        keeper.lease(drive_from(now, pan), speeds, now_s)
        return keeper.levels(now_s)[0]

    pans = [1, 0.5, 0, 1, 1, 1, 1]
    assert [levels(pan, 0.2 * tick) for tick, pan in enumerate(pans)] == [24, 12, 0, 0, 0, 24, 24]
    assert keeper.moves == 2


@pytest.mark.parametrize("way", [1, -1])
def test_a_head_beyond_its_limit_finds_the_way_back_and_goes_no_further_out(way):
    brake, place, level, places = Brake(300, 0.1), 70.0, 0, []
    for tick in range(100):
        places.append(place := place + way * level * 0.04)
        brake.note_reading(place, tick * 0.04, 0)
        level = brake.allow(-24 if tick < 25 else -24 * way, 24, (-60, 60), tick * 0.04, 0.04)
        brake.note_level(level, tick * 0.04)
    assert max(places) < 70.5
    assert -60 < place < 60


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
    assert guard.Guard("boot", Options().rate).delay_s(0) == 0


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
