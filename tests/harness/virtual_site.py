"""A compute box and a robot in virtual time: the shipped broker, motor, learner and client, and a real Redis.

Only the sockets, the camera and the device are stand-ins.
"""

import errno
import itertools
import os
import stat
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np

from oculo import client as client_package
from oculo.bus import connection, link, service, wire
from oculo.bus.shared_service import SharedService
from oculo.device_url import DeviceUrl
from oculo.errors import Code, OculoError
from oculo.messages.broker import HEARTBEAT_S, SILENCE_S
from oculo.messages.camera import Detect, Detections, Frame, GetFrame, Settle, Target
from oculo.messages.motor import Axis
from oculo.settings import Settings
from oculo.storage import files
from oculo.storage.stops import Latch, held_by_broker
from oculo_broker.auth.grants import EVERYTHING
from oculo_broker.held_stops import HeldStops
from oculo_broker.router import Router
from oculo_learner import follow_task, remote_head, session, store
from oculo_learner import sessions as learner_sessions
from oculo_learner.control import view
from oculo_learner.service import answer_commands
from oculo_learner.vision.features import Features
from oculo_motor import controller, driving
from oculo_motor.driver import Driver, Options
from oculo_motor.service import POLL_S, service_of
from oculo_motor.state_file import StateFile
from tests.harness.virtual_time import Process, Scheduler

THREADED = (
    *(connection, link, service, client_package.stopping, controller, driving),
    *(follow_task, remote_head, session, store, learner_sessions),
)
BLANK = cv2.imencode(".jpg", np.zeros((48, 64), np.uint8))[1].tobytes()
NO_FEATURES = Features(np.empty((0, 2)), np.empty((0, 128), np.float32))
FRAME_S = MOVE_S = 0.4


class Device(Driver):
    options_type, units = Options, "steps"
    axes = 2 * (Axis(low=-1e6, high=1e6, probe=50, max_step=1e6, resolution=1),)

    def __init__(self, site):
        super().__init__(DeviceUrl.parse("virtual:///head"))
        self._site = site

    def read(self):
        return self._site.pose

    def move(self, goal, wait):
        self._site.on_move()
        self._site.pose = goal
        wait(MOVE_S)

    def connect(self):
        pass

    halt = close = connect


class _Connection:
    """What is sent while a link is cut is held, and arrives when that is back."""

    numbers = itertools.count()

    def __init__(self, site, process, on_robot):
        self._site, self._process, self._on_robot = site, process, on_robot
        self.address, self.broker = b"%d" % next(self.numbers), site.processes["broker"]
        self.up, self.down, self.closed = deque(), deque(), False
        site.connections[self.address] = self

    @property
    def carries(self):
        return not (self._on_robot and self._site.link_cut) and self._process not in self._site.cut_off

    @property
    def hung_up(self):
        return (self.closed or not self._process.alive) and self.carries


class _Link:
    """As `oculo.bus.link.Link`, less its sockets."""

    def __init__(self, site, _locate, head, hello, on_messages, on_break):
        self._site, self._head, self._hello, self._on_messages = site, head, hello, on_messages
        self.standing, self._line = link.Standing(on_break), None

    def open(self):
        self._site.scheduler.spawn(self._run)

    def welcome(self):
        if not (welcome := self.standing.welcome or self.standing.wait(link.CONNECT_S)):
            raise OculoError("No answer from the broker.", Code.UNREACHABLE)
        return welcome

    def send(self, frames):
        if self._line:
            self._line.up.append(frames)

    def greet(self):
        self.send([wire.pack(wire.Header.of(hello := self._hello(), head=self._head)), wire.pack(hello)])

    def _run(self):
        site, clock = self._site, self._site.scheduler
        on_robot = clock.process in site.on_robot
        while True:
            self._line = _Connection(site, clock.process, on_robot)
            heard_s = greet_at_s = clock.now_s
            while clock.now_s - heard_s < SILENCE_S:
                if self._line.broker is not site.processes["broker"]:  # ZeroMQ reconnects by itself.
                    self._line = _Connection(site, clock.process, on_robot)
                if clock.now_s >= greet_at_s:
                    self.greet()
                    greet_at_s = clock.now_s + HEARTBEAT_S
                if clock.block(lambda: self._line.down and self._line.carries, greet_at_s - clock.now_s):
                    arrived, heard_s = list(self._line.down), clock.now_s
                    self._line.down.clear()
                    self._on_messages(self.standing.sift(arrived))
            self._line.closed = True
            self.standing.lose()


class Site:
    """It may also start a "second learner", and "spares": two more heads, which only take up a learner."""

    def __init__(self, folder, redis, seed):
        self.scheduler, self.redis = Scheduler(seed), redis
        self.box, self.robot = Settings(home=folder / "box"), Settings(home=folder / "robot")
        self.link_cut = self.disk_full = False
        self.target_in_view = True
        self.pose, self.on_move = (0, 0), lambda: None
        self.processes, self.on_robot, self.connections = {}, set(), {}
        self.cut_off = set()
        """Processes that reach Redis, and not the broker."""
        self.sessions = {}
        """Of each learner's process."""
        self._latch = None

    def start(self, name):
        if name in self.processes and self.processes[name].alive:
            return
        self.processes[name] = process = Process()
        if name in ("camera", "motor"):
            self.on_robot.add(process)
        self.scheduler.spawn(getattr(self, f"_{name.split()[-1]}"), process)

    def kill(self, name):
        if process := self.processes.get(name):
            process.alive = False
            if name == "motor" and self._latch:
                self._latch.lock.release(force=True)

    def owners(self):
        """The live learners that have the head open."""
        return [
            name
            for name, process in self.processes.items()
            if process.alive and process in self.sessions and self.sessions[process].get("default")
        ]

    def client(self, on_robot):
        """Gives a function that runs `action(client)` on a thread of that machine."""
        process, made = Process(), []
        if on_robot:
            self.on_robot.add(process)
        self.scheduler.spawn(
            lambda: made.append(client_package.Client(self.robot if on_robot else self.box)), process
        )
        self.scheduler.run_for(0)
        return lambda action: self.scheduler.spawn(lambda: action(made[0]), process)

    def _broker(self):
        clock, process = self.scheduler, self.scheduler.process

        def send(address, frames):
            if (line := self.connections.get(address)) is None or line.hung_up:
                return "gone"
            line.down.append(frames)
            return "queued"

        def waiting():
            return [c for c in self.connections.values() if c.up and c.carries and c.broker is process]

        stops = HeldStops(held_by_broker(self.box.state))
        router, swept_s = Router(send, lambda _: EVERYTHING, stops, clock.now_s), clock.now_s
        while True:
            clock.block(waiting, 0.5)
            for line in waiting():
                with suppress(OculoError):
                    router.receive(line.address, "key", line.up.popleft(), clock.now_s)
            if clock.now_s >= swept_s + 0.5:
                closed = {address for address, c in self.connections.items() if c.hung_up and not c.up}
                self.connections = {a: c for a, c in self.connections.items() if a not in closed}
                router.hang_up(closed)
                router.sweep(swept_s := clock.now_s)

    def _camera(self):
        """It sees one target, which is never where it was."""
        numbers = itertools.count(1)

        def frame(*_):
            self.scheduler.sleep(FRAME_S)
            target = Target(x=(100, 500)[(number := next(numbers)) % 2], y=100 + number % 7 * 40, size_px=9)
            about = {"number": number, "time_s": self.scheduler.now_s, "fps": 1 / FRAME_S, "delay_s": 0}
            return Frame(width=640, height=480, jpeg=BLANK, targets=[target] * self.target_in_view, **about)

        camera = service.Service("camera", self.robot)
        camera.handle(GetFrame, frame)
        camera.handle(Settle, frame)
        camera.handle(Detect, lambda *asked: Detections(**dict(frame(*asked)), age_s=0))
        camera.__enter__()

    def _motor(self):
        self._latch, driver = Latch(self.robot.state, "default"), Device(self)
        self._latch.lock.acquire()
        self._latch.attach(driver.addresses())
        file = StateFile(self.robot.state / "motors/default.json", driver.identity)
        file.keep()
        motor = controller.MotorController(driver, file, self._latch, lambda: self.scheduler.now_s)
        self._serve(service_of(motor, self.robot), motor.poll, POLL_S)

    def _spares(self):
        for head in ("left", "right"):
            service.Service("motor", Settings(home=self.robot.home, head=head)).__enter__()

    def _learner(self):
        learner = SharedService("learner", self.box)
        sessions = learner_sessions.Sessions(learner, self.redis, "paper")
        self.sessions[self.scheduler.process] = sessions
        answer_commands(learner, sessions)
        self._serve(learner, sessions.tend, 1.0)

    def _serve(self, served, tick, period_s):
        served.__enter__()
        while True:
            with suppress(OculoError):
                tick()
            self.scheduler.sleep(period_s)

    def _fsync(self, descriptor):
        found = os.fstat(descriptor)
        if self.disk_full and stat.S_ISREG(found.st_mode) and found.st_size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def virtual_site(folder, redis, seed):
    site = Site(folder, redis, seed)
    stand_ins = [
        (module, name, stand_in)
        for module in THREADED
        for name, stand_in in site.scheduler.patches.items()
        if hasattr(module, name)
    ]
    stand_ins += [
        (connection, "Link", lambda *arguments: _Link(site, *arguments)),
        (connection, "WAKE_S", 1.0),
        (controller, "WATCH_S", MOVE_S / 2),
        (service, "prometheus_client", SimpleNamespace(generate_latest=bytes)),
        (files, "os", SimpleNamespace(**vars(os) | {"fsync": site._fsync})),
        (view, "extract", lambda *_: NO_FEATURES),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(patch.object(*stand_in))
        stack.callback(site.kill, "motor")
        stack.callback(site.scheduler.close)
        for name in ("broker", "camera", "motor", "learner"):
            site.start(name)
        site.scheduler.run_for(2)
        yield site
