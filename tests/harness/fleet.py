"""Many simulated heads for real learners. Each is a motor and a camera on the bus, and moves in no time."""

import itertools
import threading
from contextlib import ExitStack, contextmanager

import numpy as np

from oculo import settings
from oculo.bus.service import Service
from oculo.messages.broker import ListServices
from oculo.messages.camera import Detect, Detections, Frame, GetFrame, Settle
from oculo.messages.learner import ExportMap, ImportMap, Learn, Look
from oculo.messages.motor import GetMotorState, Move
from oculo_sim import presets, world
from tests.harness.system import system
from tests.harness.virtual_head import VirtualHead
from tests.harness.waiting import until
from tests.resilience.support import served


class QuickHead:
    def __init__(self, stack, home, name, room, seed):
        self.name, self._random = name, np.random.default_rng(seed)
        self._head, self._lock = VirtualHead(presets.preset("level"), room, seed), threading.Lock()
        self._numbers, self._jpeg = itertools.count(1), None
        motor, camera = (Service(each, settings.load(home=home, head=name)) for each in ("motor", "camera"))
        motor.handle(GetMotorState, lambda *_: self._head.state())
        motor.handle(Move, self._move)
        camera.handle(GetFrame, self._frame)
        camera.handle(Settle, self._frame)
        camera.handle(Detect, lambda *_: Detections(**dict(self._frame()), age_s=0))
        for service in (motor, camera):
            stack.enter_context(service)
            until(lambda service=service: service.connected)

    @property
    def moves(self):
        return self._head.sim.moves

    def look(self, bus):
        """At a random pixel. Gives the learner's answer, and the true miss."""
        x, y = pixel = self._head.reachable_pixel(self._random)
        direction = self._head.sim.direction_of(pixel)
        return bus.call(Look(x=x, y=y), head=self.name), self._head.sim.miss_px(direction)

    def _move(self, command, _):
        with self._lock:
            self._head.move(command.goal)
            self._head.wait(1)
            self._jpeg = None
            return self._head.state()

    def _frame(self, *_):
        with self._lock:
            head, self._jpeg = self._head, self._jpeg or self._head.sim.jpeg()
            size = {"width": head.sim.rig.width, "height": head.sim.rig.height}
            return Frame(
                number=next(self._numbers), time_s=head.time_s, fps=head.fps, jpeg=self._jpeg, **size
            )


class Fleet:
    def __init__(self, stack, home, room):
        self._stack, self._home, self._room = stack, home, room
        self.bus, self.supervisor = stack.enter_context(system(home, ["broker"]))
        self.heads, self._map = [], None

    def add_learner(self, enrolled_home=None):
        """Gives its process, once it is on the bus."""
        store = {} if enrolled_home else {"OCULO_REDIS_URL": self.supervisor.environment["OCULO_REDIS_URL"]}
        process = self._stack.enter_context(served("learner", enrolled_home or self._home, **store))
        until(lambda: process.pid in self.shares(), 60)
        return process

    def add_heads(self, count, practice=0):
        """The very first learns, and makes so many looks. The others are given its map."""
        for number in range(len(self.heads), len(self.heads) + count):
            self.heads.append(
                head := QuickHead(self._stack, self._home, f"head-{number}", self._room, number)
            )
            if self._map:
                self.bus.call(ImportMap(text=self._map), head=head.name)
                continue
            self.bus.call(Learn(), head=head.name)
            for _ in range(practice):
                head.look(self.bus)
            self._map = self.bus.call(ExportMap(), head=head.name).text

    def shares(self):
        """Each live learner's heads, by its process id."""
        services = self.bus.call(ListServices()).services
        return {info.pid: info.heads for info in services if info.service == "learner" and info.alive}

    def until_even(self):
        def even():
            counts = list(map(len, self.shares().values()))
            return sum(counts) == len(self.heads) and max(counts) - min(counts) <= 1

        until(even, 60, "the learners to share the heads evenly")


@contextmanager
def fleet(home, world_name="generated"):
    """A broker and Redis, with no learner or head yet."""
    with ExitStack() as stack:
        yield Fleet(stack, home, world.load(world_name))
