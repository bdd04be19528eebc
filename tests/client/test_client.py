"""The Python client and its example, against real processes."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import oculo
from oculo.client.events import EVENTS_KEPT, Events
from oculo.messages.learner import LookEnded, Moved, ResetMap
from oculo_sim import people, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig, direction
from tests.harness.console import in_background, running
from tests.harness.system import environment
from tests.harness.waiting import until


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with running(tmp_path_factory.mktemp("home")) as started:
        assert started.client.learn().good
        yield started


@pytest.fixture
def client(started):
    started.reset()
    return started.client


@pytest.fixture
def head(started):
    return started.head


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def refusal(call, *arguments, **options):
    with pytest.raises(oculo.OculoError) as raised:
        call(*arguments, **options)
    return raised.value


def test_a_look_centres_the_pixel_and_is_heard_by_each_listener(started, client, head):
    point = head.direction_of((420, 160))
    with oculo.connect(home=started.home) as other:
        ours, theirs = client.events(30), other.events(30)
        looked = client.look(np.float32(420), np.int64(160))
        assert (looked.fixated, looked.saccades, head.miss_px(point) < 3) == (True, 1, True)
        for moved, ended in (islice(ours, 2), islice(theirs, 2)):
            assert isinstance(moved, Moved)
            assert moved.stimulus == pytest.approx((420, 160))
            assert ended == LookEnded(result=looked)
        waiting = in_background(lambda: list(theirs))
    assert waiting() == []


def test_a_look_from_an_earlier_frame_is_aimed_from_that_frames_pose(client, head):
    frame, point = client.frame(), head.direction_of((120, 300))
    client.look(560, 200)
    assert not 0 <= head.pixel_of(point)[0] < 640, "the point should have left the picture"
    assert client.look(120, 300, frame=frame).saccades == 1
    assert head.miss_px(point) < 5


def test_a_frame_from_during_a_move_is_refused(client, head):
    def frame_in_mid_move():
        return (head.motor_deg != start_deg).any() and client.frame(after=client.frame())

    start_deg = head.motor_deg
    fast, head.rig = head.rig, replace(head.rig, speed_deg_s=15)
    try:
        looking = in_background(lambda: client.look(200, 240))
        during = until(frame_in_mid_move)
        assert looking().fixated
    finally:
        head.rig = fast
    moves = head.moves
    assert refusal(client.look, 50, 50, frame=during.number).code == "stale_frame"
    assert head.moves == moves


def test_frames_are_new_and_decode(client):
    first = client.frame()
    small = client.frame(after=first, max_width=160)
    assert small.number > first.number
    assert (first.image().shape, small.image(grey=True).shape) == ((480, 640, 3), (120, 160))
    assert (small.width, small.height) == (640, 480)


def test_the_map_reads_both_ways(client):
    field = client.fields().fields[-1]
    assert client.predict(field.x, field.y, field.move) == pytest.approx((319.5, 239.5), abs=3)


def test_follow_returns_at_once_and_a_stop_ends_it_and_holds(client, head):
    head.world.things = [world.ball(world.fixed(-9, 4))]
    moves = head.moves
    client.follow("green")
    until(lambda: head.moves > moves)
    assert client.status().following == "green"
    client.stop()
    until(lambda: client.status().activity == "idle")
    assert refusal(client.look, 50, 50).code == "stopped"
    client.resume()
    assert (client.status().stopped, client.status().following) == (False, None)


def test_bad_values_are_named_and_move_nothing(client, head):
    moves = head.moves
    assert "x: " in str(refusal(client.look, float("nan"), 1))
    assert "frame: " in str(refusal(client.look, 1, 1, frame="newest"))
    assert "moves: " in str(refusal(client.learn, 0))
    assert "lost: " in str(refusal(client.follow, "green", lost="wander"))
    assert refusal(client.look, 640, 1).code == "outside_frame"
    assert refusal(client.jobs.list).code == "unavailable"
    assert head.moves == moves


@pytest.mark.ci
def test_the_example_feeds_its_own_boxes_and_the_head_follows_them_smoothly(tmp_path, request):
    def example():
        script = request.config.rootpath / "examples/follow_person.py"
        return subprocess.Popen([sys.executable, script], env=environment(tmp_path), preexec_fn=hear_ctrl_c)

    head = SimulatedHead(Rig(fps=15, drives=True, speed_table="evi", speed_deg_s=156), world.load("room"))
    with running(tmp_path, head=head) as started:
        client = started.client
        with example() as script:
            try:
                until(lambda: client.status().style == "smooth", 60)
                start_s = head.clock() + 1
                route = lambda time_s: (np.clip(12 * (time_s - start_s), 0, 40), -4)  # noqa: E731
                head.world.things = [people.walker(route)]
                until(lambda: abs(head.pixel_of(direction(40, -4))[0] - 320) < 50)
                script.send_signal(signal.SIGINT)
                assert script.wait(30) == 0
                assert client.status().following is None
            finally:
                script.kill()
        with example() as script:
            try:
                until(lambda: client.status().following == "fed")
                client.stop()
                assert script.wait(30) == 0
            finally:
                script.kill()


def test_a_box_that_is_inside_out_is_refused(client):
    assert "left, top, right and bottom" in str(refusal(client.feed, client.frame(), [(90, 10, 20, 50)]))


def test_ctrl_c_ends_the_learning_and_the_script(started, client, head):
    client.bus.call(ResetMap())
    events, moves = client.events(30), head.moves
    script = subprocess.Popen(
        [sys.executable, "-c", "import oculo; oculo.connect().learn()"],
        env=environment(started.home),
        stderr=subprocess.PIPE,
        preexec_fn=hear_ctrl_c,
    )
    until(lambda: head.moves > moves)
    os.kill(script.pid, signal.SIGINT)
    assert b"KeyboardInterrupt" in script.communicate(timeout=30)[1]
    until(lambda: client.status().activity == "idle")
    events.close()
    interrupted = len(list(events))
    assert interrupted < client.learn().moves


def test_without_a_system_each_call_says_so_and_a_stop_says_it_loudly(tmp_path):
    with oculo.connect(home=tmp_path) as client:
        assert "not running" in str(refusal(client.events))
        assert "NOT CONFIRMED" in str(refusal(client.stop))


def test_a_slow_reader_loses_the_oldest_events():
    events = Events(timeout_s=0)
    for number in range(EVENTS_KEPT + 5):
        events.put(number)
    assert list(events) == list(range(5, EVENTS_KEPT + 5))
