"""Real processes learn each kind of head from nothing, and then aim it."""

import statistics
from contextlib import contextmanager

import numpy as np
import pytest

from oculo.messages.camera import GetCameraState
from oculo.messages.learner import Learn, Look
from oculo.messages.motor import GetMotorState
from oculo_sim import device, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig
from tests.harness.fakes import onvif
from tests.harness.fakes.heads import HEADS
from tests.harness.system import system
from tests.harness.waiting import until

pytestmark = pytest.mark.ci

FOVEA_PX = 20
MAP_ONLY = 30
"""Too few moves to learn the speeds as well."""
PIXELS = [(470, 160), (130, 330), (400, 370), (230, 110), (520, 290)]


@pytest.fixture
def head():
    return SimulatedHead(Rig(roll_deg=10, mirror=True, steps_per_degree=(-20, 33)), world.load("generated"))


@contextmanager
def learned(home, head, motor_url, moves=None):
    services = ["broker", "camera", "motor", "learner"]
    with (
        device.serving(head) as served,
        system(home, services, camera=served.camera_url, motor=motor_url) as (bus, _),
    ):
        until(lambda: bus.call(GetCameraState()).streaming and bus.call(GetMotorState()))
        assert head.moves == 0
        bus.call(Learn(moves=moves))
        yield bus


def look(bus, head, pixel):
    """How many saccades it took, and how far from the centre that point truly ended."""
    direction = head.direction_of(np.array(pixel))
    looked = bus.call(Look(x=pixel[0], y=pixel[1]))
    assert looked.fixated, looked
    return looked.saccades, round(head.miss_px(direction), 1)


@pytest.mark.parametrize(
    ("kind", "moves"),
    [
        *((kind, None) for kind in ("visca-sony", "onvif-absolute", "onvif-relative", "uvc", "dynamixel")),
        *((kind, MAP_ONLY) for kind in ("uvc-echoing", "pca9685")),
    ],
)
def test_it_learns_and_then_looks_in_one_saccade(kind, moves, head, tmp_path):
    """VISCA's other lines and Feetech's servos differ only at the wire, which test_every_driver.py covers."""
    with HEADS[kind](head) as url, learned(tmp_path, head, url, moves) as bus:
        looks = [look(bus, head, pixel) for pixel in PIXELS[:2]]
    assert all(saccades == 1 and miss_px < FOVEA_PX for saccades, miss_px in looks), looks


def test_a_camera_with_only_jittery_pulses_is_centred_in_two_saccades(head, tmp_path):
    camera = onvif.Camera(head, (onvif.CONTINUOUS,), tells_position=False, jitter=0.1)
    with onvif.http(camera) as url, learned(tmp_path, head, url) as bus:
        looks = [look(bus, head, pixel) for pixel in PIXELS]
    assert statistics.median(saccades for saccades, _ in looks) <= 2, looks
    assert max(miss_px for _, miss_px in looks) < FOVEA_PX + 2, looks


def test_one_learning_finds_what_moves_a_camera_that_advertises_more(head, tmp_path):
    camera = onvif.Camera(head, ignores=(onvif.ABSOLUTE,), refuses=(onvif.RELATIVE,))
    with onvif.http(camera) as url, learned(tmp_path, head, url, moves=8) as bus:
        assert bus.call(GetMotorState()).units.startswith("seconds")
        assert look(bus, head, PIXELS[0])[1] < FOVEA_PX + 2
