"""Heads with no end stops of their own: Dynamixel, Feetech and hobby servos."""

import struct
import termios

import pytest

from tests.harness.fakes import pca9685, servos
from tests.harness.fakes.heads import unseen_head
from tests.motor.driving import fault_of, go, motor_at, refused

each_make = pytest.mark.parametrize("make", [servos.Dynamixels, servos.Feetechs])


@each_make
def test_travel_stays_within_thirty_degrees_of_where_the_head_began(make, tmp_path):
    with servos.serial(make(unseen_head())) as url:
        for _ in range(2):
            with motor_at(tmp_path, url, "speed=700") as motor:
                state = go(motor, (2048 + 341, 1500))
                assert [(axis.low, axis.high) for axis in state.axes] == [(1707, 2389), (1159, 1841)]
                with refused("limits"):
                    go(motor, (2048 + 342, 1500))


@each_make
def test_given_limits_are_cut_to_the_servos_own(make, tmp_path):
    bus = make(unseen_head())
    bus.set(1, "highest", 3000)
    with servos.serial(bus) as url, motor_at(tmp_path, url, "pan=500,3500") as motor:
        assert (motor.state().axes[0].low, motor.state().axes[0].high) == (500, 3000)


@each_make
def test_torque_never_snaps_the_head_to_an_old_goal_even_after_a_power_cut(make, tmp_path):
    head, goals_deg = unseen_head(), []
    bus, really_go = make(head), head.go
    head.go = lambda goal_deg, speed_deg_s: (goals_deg.extend(goal_deg), really_go(goal_deg, speed_deg_s))
    with servos.serial(bus) as url, motor_at(tmp_path, url) as motor:
        assert bus.writes == []
        go(motor, (2060, 1510))
        bus.power_on(2)
        assert go(motor, (2070, 1520)).pose == pytest.approx((2070, 1520), abs=1)
    assert max(map(abs, goals_deg)) < 2
    assert bus.get(1, "torque") == bus.get(2, "torque") == 1


@each_make
def test_a_late_reply_is_not_taken_for_the_next(make, tmp_path):
    bus = make(unseen_head())
    bus.held_back = 1
    with servos.serial(bus) as url, motor_at(tmp_path, url) as motor:
        for bus.held_back in (1, 2):
            assert go(motor, (2070, 1520 + bus.held_back)).pose == pytest.approx((2070, 1521), abs=2)


@pytest.mark.parametrize(
    ("make", "register", "value", "message"),
    [
        (servos.Dynamixels, "mode", 1, "position control"),
        (servos.Dynamixels, "drive", 4, "velocity-based"),
        (servos.Dynamixels, "model", 350, "model 350"),
        (servos.Feetechs, "mode", 1, "mode 1"),
        (servos.Feetechs, "highest", 0, "limits 0 and 0"),
    ],
)
def test_a_servo_that_would_misread_a_goal_is_refused(make, register, value, message, tmp_path):
    bus = make(unseen_head())
    bus.set(2, register, value)
    with servos.serial(bus) as url:
        assert message in fault_of(tmp_path, url)
    assert bus.writes == []


@each_make
def test_a_missing_servo_is_named(make, tmp_path):
    with servos.serial(make(unseen_head())) as url:
        assert "no reply from servo 7" in fault_of(tmp_path, url, "ids=1,7")


@each_make
def test_a_port_that_is_absent_or_in_use_is_named(make, tmp_path):
    assert "does not exist" in fault_of(tmp_path, f"{make.SCHEME}://{tmp_path}/absent")
    with servos.serial(make(unseen_head())) as url, motor_at(tmp_path / "first", url):
        assert "locked by another" in fault_of(tmp_path, url)


def test_an_overload_is_passed_on(tmp_path):
    bus = servos.Feetechs(unseen_head())
    with servos.serial(bus) as url, motor_at(tmp_path, url) as motor:
        bus.error = 32
        with refused("no_motor", "Servo 1 reports: Overload"):
            go(motor, (2070, 1520))


def test_hobby_servos_carry_on_from_their_last_pose_after_a_power_cut(tmp_path):
    chip = pca9685.Chip(unseen_head())
    with pca9685.i2c(chip) as url:
        with motor_at(tmp_path, url) as motor:
            left = go(motor, (110, 80))
        chip.power_on()
        with motor_at(tmp_path, "visca+serial:///absent") as another:
            with refused("no_motor"):
                another.stop()
            with refused("no_motor"):
                another.resume()
        with motor_at(tmp_path, url) as motor:
            assert motor.state().pose == left.pose
            moves = chip.head.moves
            go(motor, left.pose)
    assert chip.head.moves - moves <= 2


def test_hobby_servos_left_running_at_another_frequency_are_not_disturbed(tmp_path):
    chip = pca9685.Chip(unseen_head())
    chip.registers[pca9685.MODE], chip.registers[pca9685.PRESCALE] = 0x20, 99
    chip.transfer(struct.pack("<B4H", pca9685.CHANNELS, 0, 400, 0, 375), 0)
    with pca9685.i2c(chip) as url, motor_at(tmp_path, url) as motor:
        assert chip.head.moves == 1
        assert motor.state().pose == pytest.approx((102, 90), abs=0.5)
        go(motor, (102, 90))
    assert list(chip.head.motor_deg) == pytest.approx([100 / pca9685.US_PER_DEGREE, 0], abs=0.5)


@pytest.mark.parametrize(
    ("url", "message"),
    [("pca9685://3?home=90,90", "Bus #3 not found"), ("pca9685://?home=90,90&address=0x41", "0x41")],
)
def test_a_missing_bus_or_chip_is_named(url, message, tmp_path):
    with pca9685.i2c(pca9685.Chip(unseen_head())):
        assert message in fault_of(tmp_path, url)


@pytest.mark.parametrize("speed_deg_s", [5, 90])
def test_a_feetech_turns_at_the_speed_asked_whichever_unit_each_servo_counts_in(tmp_path, speed_deg_s):
    bus = servos.Feetechs(unseen_head())
    bus.set(2, "phase", 8)
    with servos.serial(bus) as url, motor_at(tmp_path, url, f"speed={speed_deg_s}") as motor:
        go(motor, (2050, 1502))
    speeds_deg_s = [bus.get(servo, "speed") * bus.unit_deg_s(servo) for servo in (1, 2)]
    assert speeds_deg_s == pytest.approx([speed_deg_s] * 2, rel=0.15)


def test_feetechs_sms_servos_are_found_at_the_baud_that_they_are_shipped_with(tmp_path):
    bus = servos.Feetechs(unseen_head())
    bus.baud = termios.B115200
    with servos.serial(bus) as url, motor_at(tmp_path, url) as motor:
        assert motor.state().pose == (2048, 1500)
