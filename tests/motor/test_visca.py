import pytest

from tests.harness.fakes import visca
from tests.harness.fakes.heads import unseen_head
from tests.motor.driving import go, motor_at, refused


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
        camera.next_replies = [reply]
        assert go(motor, (50, 60)).pose == (50, 60)
    assert camera.head.moves == 1


def test_a_camera_that_replies_to_its_own_port_number_is_heard(tmp_path):
    wire = visca.udp(visca.Camera(unseen_head()), header=True, replies_to_own_port=True)
    with wire as url, motor_at(tmp_path, url, "header=true") as motor:
        assert go(motor, (50, 60)).pose == (50, 60)


@pytest.mark.parametrize(("refuses", "reached"), [(False, 144), (True, 100)])
def test_a_goal_beyond_an_end_stop_ends_short_of_it(refuses, reached, tmp_path):
    camera = visca.Camera(unseen_head(travel_deg=(10, 10)), refuses_beyond_end_stops=refuses)
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, (200, 0)).pose == (reached, 0)


def test_a_stop_that_the_camera_misses_fails_loudly_holds_and_is_delivered_later(tmp_path):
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
