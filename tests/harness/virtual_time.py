"""Threads, locks and clocks that run in virtual time, one at a time, in an order that a seed decides.

The shipped code runs on them unchanged, once `Scheduler.patches` stand in for the standard library's.
"""

import math
import random
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import greenlet


@dataclass(eq=False)
class Process:
    """A dead one's threads never run again, and a frozen one's wait."""

    alive: bool = True
    frozen: bool = False


class _Task(greenlet.greenlet):
    def __init__(self, run, process):
        super().__init__(run)
        self.process, self.condition, self.due_s = process, lambda: True, math.inf


class Scheduler:
    def __init__(self, seed):
        self.now_s, self._random = 1000.0, random.Random(seed)
        self._main, self._tasks = greenlet.getcurrent(), []

    @property
    def process(self):
        return greenlet.getcurrent().process

    def spawn(self, run, process=None):
        task = _Task(run, process or self.process)
        task.parent = self._main
        self._tasks.append(task)
        return task

    def block(self, condition, timeout_s=None):
        """In a thread: lets the others run, until `condition()` holds or the time is up."""
        task = greenlet.getcurrent()
        if not task.process.alive:
            raise greenlet.GreenletExit
        task.condition, task.due_s = condition, math.inf if timeout_s is None else self.now_s + timeout_s
        self._main.switch()
        return bool(condition())

    def sleep(self, seconds):
        self.block(lambda: False, seconds)

    def run_for(self, seconds):
        """A thread's exception comes out here."""
        end_s = self.now_s + seconds
        while True:
            awake = [task for task in self._tasks if task.process.alive and not task.process.frozen]
            if ready := [task for task in awake if task.due_s <= self.now_s or task.condition()]:
                (task := self._random.choice(ready)).switch()
                if task.dead:
                    self._tasks.remove(task)
            elif self.now_s >= end_s:
                return
            else:
                self.now_s = min(end_s, *(task.due_s for task in awake), math.inf)

    def close(self):
        for task in self._tasks:
            task.process.alive = False
        for task in self._tasks.copy():
            task.throw()

    @property
    def patches(self):
        """By the names under which modules import them."""
        now = lambda: self.now_s  # noqa: E731
        return {
            "time": SimpleNamespace(monotonic=now, time=now, sleep=self.sleep),
            "threading": SimpleNamespace(
                Event=partial(_Event, self), Lock=partial(_Lock, self), Thread=partial(_Thread, self)
            ),
            "ThreadPoolExecutor": lambda *_: SimpleNamespace(submit=lambda *call: self.spawn(partial(*call))),
            "wait": lambda futures, timeout_s: self.block(futures[0].done, timeout_s),
        }


class _Event:
    def __init__(self, scheduler):
        self._scheduler, self._set = scheduler, False

    def is_set(self):
        return self._set

    def set(self):
        self._set = True

    def clear(self):
        self._set = False

    def wait(self, timeout_s=None):
        return self._scheduler.block(self.is_set, timeout_s)


class _Lock:
    def __init__(self, scheduler):
        self._scheduler, self._free = scheduler, True

    def acquire(self, blocking=True, timeout=None):
        if taken := self._scheduler.block(lambda: self._free, timeout if blocking else 0):
            self._free = False
        return taken

    def release(self, *_):
        self._free = True

    __enter__, __exit__ = acquire, release


class _Thread:
    def __init__(self, scheduler, target, args=(), **_):
        self._scheduler, self._run = scheduler, partial(target, *args)

    def start(self):
        self._task = self._scheduler.spawn(self._run)

    def join(self, timeout=None):
        self._scheduler.block(lambda: self._task.dead, timeout)
