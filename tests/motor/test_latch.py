"""The stop on the robot's disk: what it holds for, and what it outlasts."""

import resource
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

import oculo
from oculo.storage.stops import Latch
from tests.harness.fakes import visca
from tests.harness.fakes.heads import unseen_head
from tests.harness.waiting import until
from tests.motor.driving import go, meanwhile, motor_at, refused

RELEASED_STOP = Path(__file__).parents[1] / "releases/0.1.0/home/motors"


@pytest.fixture
def camera():
    return visca.Camera(unseen_head())


@pytest.fixture
def url(camera):
    with visca.tcp(camera) as url:
        yield url


def is_stopped(home, url, **flags):
    with motor_at(home, url, **flags) as motor:
        return motor.state().stopped


@contextmanager
def no_room_for_data():
    """As on a full disk, no file can take a byte."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_stop_is_saved_on_a_full_disk_and_a_resume_is_refused_there(tmp_path, url):
    with motor_at(tmp_path, url) as motor, no_room_for_data():
        stops = motor.stop().stops
        with refused("failed", "Can't write"):
            motor.resume()
    assert not list(tmp_path.rglob(".*"))
    with motor_at(tmp_path, url) as motor:
        assert (motor.state().stopped, motor.state().stops, motor.resume().stops) == (True, stops, stops)


def test_a_stop_that_the_disk_refuses_outright_fails_loudly_and_still_holds(tmp_path, url):
    with motor_at(tmp_path, url) as motor:
        shutil.rmtree(tmp_path / "stops/permits")
        with refused("failed", "Can't write"):
            motor.stop()
        with refused("stopped"):
            go(motor, (1, 1))


def test_a_stop_holds_for_the_device_under_any_name_and_for_the_name_on_any_device(tmp_path, url):
    with motor_at(tmp_path, url) as motor:
        motor.stop()
    assert is_stopped(tmp_path, url, head="door")
    assert is_stopped(tmp_path, url.replace("127.0.0.1", "LocalHost"), head="desk")
    with visca.tcp(visca.Camera(unseen_head())) as other:
        assert not is_stopped(tmp_path, other, head="attic")
        assert is_stopped(tmp_path, other)


def test_a_serial_port_is_the_same_device_through_a_link(tmp_path, camera):
    with visca.serial(camera) as url:
        (link := tmp_path / "by-id").symlink_to(url.removeprefix("visca+serial://"))
        with motor_at(tmp_path, url) as motor:
            motor.stop()
        assert is_stopped(tmp_path, f"visca+serial://{link}", head="door")


def test_a_resume_that_a_stop_overtook_releases_nothing(tmp_path, url):
    with motor_at(tmp_path, url) as motor:
        motor.stop()
        resume, stop = motor.begin_resume(), motor.begin_stop()
        stop()
        with refused("stopped", "Another stop"):
            resume()
    assert is_stopped(tmp_path, url)


def test_a_stop_on_the_disk_interrupts_a_move_and_refuses_the_next(tmp_path, url, camera):
    camera.head.rig = replace(camera.head.rig, speed_deg_s=1)
    with motor_at(tmp_path, url) as motor, meanwhile(go, motor, (1000, 0)) as move:
        until(lambda: camera.head.moves)
        Latch(tmp_path, "default").engage()
        with refused("stopped"):
            move.result()
    assert not camera.head.remaining_s


def test_with_nothing_running_a_stop_is_kept_for_the_next_start_under_any_name(tmp_path, url):
    assert not is_stopped(tmp_path, url)
    with oculo.connect(home=tmp_path) as client, refused("stop_kept", "NOT CONFIRMED"):
        client.stop()
    assert is_stopped(tmp_path, url, head="door")


def test_the_simulator_and_a_real_head_have_a_stop_each(tmp_path, url):
    with motor_at(tmp_path, url) as motor:
        motor.stop()
    with motor_at(tmp_path, url, simulated=True) as motor:
        assert not motor.state().stopped
        motor.stop()
        motor.resume()
    assert is_stopped(tmp_path, url)


@pytest.mark.parametrize("simulated", [False, True])
def test_a_stop_in_format_1_holds_until_it_is_released(tmp_path, url, simulated):
    shutil.copytree(RELEASED_STOP, tmp_path / "motors")
    assert is_stopped(tmp_path, url, simulated=simulated)
    with motor_at(tmp_path, url, simulated=simulated) as motor:
        assert (motor.state().stopped, motor.resume().stops) == (True, 1)
    assert not is_stopped(tmp_path, url, simulated=simulated)
    assert is_stopped(tmp_path, url) == simulated


@pytest.mark.parametrize("file", ["motors/default.json", "stops/permits/head-default"])
def test_a_damaged_file_means_stopped(tmp_path, url, file):
    assert not is_stopped(tmp_path, url)
    (tmp_path / file).write_text('{"format": 1, "stop')
    assert is_stopped(tmp_path, url)


def test_a_newer_file_is_left_alone(tmp_path, url):
    (tmp_path / "motors").mkdir()
    (tmp_path / "motors/default.json").write_text('{"format": 99}')
    with refused("invalid", "newer"):
        is_stopped(tmp_path, url)
