"""Drives a motor in this process, as the service's handlers do."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from oculo import settings
from oculo.errors import OculoError
from oculo.messages.motor import Drive, Move, Zoom
from oculo_motor.service import open_motor
from tests.harness.waiting import until


def motor_at(home, url, query="", **flags):
    query = query and ("&" if "?" in url else "?") + query
    return open_motor(settings.load(home=home, motor=url + query, **flags))


def fault_of(home, url, query=""):
    with motor_at(home, url, query) as motor, pytest.raises(OculoError) as caught:
        motor.state()
    return str(caught.value)


def plan(state, goal):
    """A goal of one number is a zoom."""
    kind = Zoom if isinstance(goal, int | float) else Move
    return kind(goal=goal, boot=state.boot, moves=state.moves, clock_s=state.clock_s)


def go(motor, goal):
    return motor.move(plan(motor.state(), goal))


def drive_from(state, pan=0.0, tilt=0.0, zoom=0.0):
    return Drive(velocity=(pan, tilt), zoom=zoom, boot=state.boot, moves=state.moves, clock_s=state.clock_s)


def drive_until(motor, condition, *speeds):
    """Renews a drive until `condition(state)`, and gives that state. With no speeds it sends zeros."""

    def renew():
        return condition(state := motor.drive(drive_from(motor.state(), *speeds))) and state

    return until(renew, 10)


def rest(motor):
    return drive_until(motor, lambda state: state.idle_s)


def probes_away(state, pan, tilt):
    return state.pose[0] + pan * state.axes[0].probe, state.pose[1] + tilt * state.axes[1].probe


@contextmanager
def refused(code, match=None):
    with pytest.raises(OculoError, match=match) as caught:
        yield
    assert caught.value.code == code, caught.value


@contextmanager
def meanwhile(function, *arguments):
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(function, *arguments)
