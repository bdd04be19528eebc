from dataclasses import replace

import pytest

from oculo_motor.drivers.visca_transport import TIMEOUT_S
from oculo_motor.guard import MAX_AGE_S
from tests.harness.fakes import visca
from tests.harness.fakes.heads import unseen_head
from tests.harness.waiting import until
from tests.motor.driving import go, meanwhile, motor_at, refused


@pytest.mark.parametrize(
    ("nibbles", "position", "whole_pan"),
    [
        ((4, 4), "0f070206 00010f04", 2**15),
        ((5, 4), "0f0f070206 00010f04", 2**19),
        ((5, 5), "0f0f070206 0000010f04", 2**19),
    ],
)
def test_each_dialect_carries_negative_positions_both_ways(nibbles, position, whole_pan, tmp_path):
    camera = visca.Camera(unseen_head(steps_per_degree=(100, 100)), nibbles)
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        state = go(motor, (-2266, 500))
    assert bytes.fromhex(f"81010602 1814 {position}") in camera.heard
    assert camera.answer(bytes.fromhex("81090612")) == bytes.fromhex(f"9050 {position} ff")
    assert state.pose == (-2266, 500)
    assert state.axes[0].low == -whole_pan


@pytest.mark.parametrize(
    "faults",
    [
        {"completes": False},
        {"mute_while_moving": True},
        {"chatter": bytes.fromhex("9041ff 9051ff")},
        {"chatter": bytes.fromhex("0012 9061 04ff ff a050 0101010101010101 ff 9050 01")},
    ],
    ids=["never completes", "mute while moving", "unread acknowledgements", "noise and another camera"],
)
@pytest.mark.parametrize("line", [visca.tcp, visca.serial])
def test_replies_are_matched_to_requests(faults, line, tmp_path):
    head = unseen_head()
    with line(visca.Camera(head, **faults)) as url, motor_at(tmp_path, url) as motor:
        for goal in [(288, -144), (-72, 72)]:
            assert go(motor, goal).pose == goal
            assert list(head.motor_deg * 14.4) == pytest.approx(goal)


@pytest.mark.parametrize("reply", [b"", visca.BUFFER_FULL], ids=["lost", "buffer full"])
def test_a_move_that_is_not_taken_is_sent_again(reply, tmp_path):
    camera = visca.Camera(unseen_head())
    with visca.udp(camera) as url, motor_at(tmp_path, url) as motor:
        go(motor, (5, 5))
        camera.next_replies = [reply]
        assert go(motor, (50, 60)).pose == (50, 60)
    assert camera.head.moves == 2


def test_two_cameras_that_both_reply_to_the_same_port_are_each_heard(tmp_path):
    options = {"header": True, "replies_to_own_port": True}
    with visca.udp(visca.Camera(unseen_head()), **options) as one, motor_at(tmp_path, one) as first:
        wire = visca.udp(
            visca.Camera(unseen_head()), at=("127.0.0.3", int(one.rpartition(":")[2])), **options
        )
        with wire as other, motor_at(tmp_path, other, "header=true", head="other") as second:
            assert (go(first, (50, 60)).pose, go(second, (-7, 8)).pose) == ((50, 60), (-7, 8))


def test_replies_that_all_carry_sequence_1_are_heard(tmp_path):
    with (
        visca.udp(visca.Camera(unseen_head()), header=True, sequence=1) as url,
        motor_at(tmp_path, url) as motor,
    ):
        assert go(motor, (50, 60)).pose == (50, 60)


def test_replies_from_address_2_are_heard(tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.visca.LONGEST_REPLY_S", 1.0)
    with visca.tcp(visca.Camera(unseen_head(), reply_address=2)) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (50, 60)).pose == (50, 60)


def test_a_serial_chain_is_woken_first(tmp_path):
    camera = visca.Camera(unseen_head(), awaits=(bytes.fromhex("883001"), bytes.fromhex("88010001")))
    with visca.serial(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (50, 60)).pose == (50, 60)


@pytest.mark.parametrize("request_start", ["81010602", "81090612"], ids=["a move", "an inquiry"])
def test_a_camera_that_hangs_up_is_dialled_again_within_the_command(tmp_path, request_start):
    camera = visca.Camera(unseen_head())
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        camera.hangs_up_at = bytes.fromhex(request_start)
        assert go(motor, (50, 60)).pose == (50, 60)
    assert (camera.hangs_up_at, camera.head.moves) == (None, 1)


@pytest.mark.parametrize("ours", [True, False], ids=["our move", "one from before a restart"])
def test_a_camera_that_refuses_stop_during_a_move_is_cancelled_first(tmp_path, ours):
    camera = visca.Camera(unseen_head(speed_deg_s=1), needs_cancel=True)
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        with meanwhile(go, motor, (1000, 0)) if ours else meanwhile(camera.head.go, (70, 0)):
            until(lambda: camera.head.motor_deg[0] > 0.1)
            motor.stop()
        assert not camera.head.remaining_s
    assert (bytes.fromhex("8121") not in camera.heard) == ours


@pytest.mark.parametrize(
    ("line", "answer_s"),
    [
        (visca.udp, 0.2),
        pytest.param(visca.tcp, 1.2 * TIMEOUT_S, marks=pytest.mark.ci),
        pytest.param(visca.udp, MAX_AGE_S, marks=pytest.mark.ci),
    ],
)
def test_a_slow_camera_gets_each_move_once_and_confirms_a_stop(tmp_path, monkeypatch, line, answer_s):
    monkeypatch.setattr("oculo_motor.drivers.visca.REPLY_S", 0.15)
    camera = visca.Camera(unseen_head(), answer_s=answer_s)
    with line(camera) as url, motor_at(tmp_path, url, "header=false") as motor:
        heard = len(camera.heard)
        with meanwhile(motor.poll):  # The move has to wait its turn, and is not too old for that.
            until(lambda: len(camera.heard) > heard)
            assert go(motor, (50, 60)).pose == (50, 60)
        assert motor.stop().stopped
    assert camera.head.moves == 1


def test_a_camera_that_starts_late_is_waited_for_even_if_it_once_was_quick(tmp_path):
    head = unseen_head()
    with visca.tcp(visca.Camera(head)) as url, motor_at(tmp_path, url) as motor:
        go(motor, (5, 5))
        head.rig = replace(head.rig, start_s=1.5)
        head.stalled = True
        assert go(motor, (100, 0)).pose == (5, 5)
        head.stalled = False
        assert go(motor, (100, 0)).pose == (100, 0)


@pytest.mark.parametrize(("refuses", "reached"), [(False, 144), (True, 100)])
def test_a_goal_beyond_an_end_stop_ends_short_of_it(refuses, reached, tmp_path):
    camera = visca.Camera(unseen_head(travel_deg=(10, 10)), refuses_beyond_end_stops=refuses)
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (200, 0)).pose == (reached, 0)


def test_a_stop_that_the_camera_misses_fails_loudly_holds_and_is_delivered_later(tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.visca.LONGEST_REPLY_S", 1.0)
    camera = visca.Camera(unseen_head(speed_deg_s=1))
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        camera.head.go((100, 0))
        camera.silent = True
        with refused("no_motor", "has not confirmed"):
            motor.stop()
        with refused("no_motor", "does not answer"):
            motor.state()
        camera.silent = False
        motor.poll()
        assert motor.state().stopped
        assert not camera.head.remaining_s


def test_a_serial_port_in_use_is_left_alone(tmp_path):
    with visca.serial(visca.Camera(unseen_head())) as url, motor_at(tmp_path, url) as first:
        with motor_at(tmp_path, url, head="other") as second, refused("no_motor", "locked by another"):
            second.state()
        assert go(first, (5, 5)).pose == (5, 5)
