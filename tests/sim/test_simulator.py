import json
from urllib.request import urlopen

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo_sim import device, presets, world
from oculo_sim.head import SimulatedHead
from oculo_sim.motor import Mechanics, Motor
from oculo_sim.rig import Rig, direction


@given(st.integers(0, 2**32), st.floats(0, 639), st.floats(0, 479))
def test_pixels_and_rays_are_inverses_on_any_rig(seed, x, y):
    rig = presets.random_rig(np.random.default_rng(seed))
    assert rig.pixels(rig.rays((x, y))) == pytest.approx((x, y), abs=0.01)


def test_the_geometry_matches_cases_worked_by_hand():
    focal_px = 320 / np.tan(np.radians(30))
    assert Rig().pixels(direction(10, 0)) == pytest.approx(
        (319.5 + focal_px * np.tan(np.radians(10)), 239.5), abs=0.01
    )
    assert presets.preset("fisheye").pixels(direction(0, 30)) == pytest.approx((319.5, 239.5 - 160), abs=0.01)
    assert Rig().orientation((90, 0))[:, 2] == pytest.approx((1, 0, 0))
    assert presets.preset("ceiling").orientation((0, 0))[:, 2] == pytest.approx(direction(0, -30))


def test_moves_take_time_stop_at_the_ends_and_have_play():
    mechanics, motor = Mechanics(-20, 20, speed=10, play=1, dead_band=0.2), Motor()
    motor.go(mechanics, 30, now_s=0)
    assert [motor.reading(time_s) for time_s in (1, 9)] == [10, 20]
    motor.go(mechanics, 19.9, now_s=8)
    assert motor.reading(9) == 20
    motor.go(mechanics, 19.2, now_s=9)
    assert motor.load(10) == 19.5
    motor.go(mechanics, 15, now_s=10)
    assert [motor.load(time_s) for time_s in (1, 11)] == [9.5, 15.5]


@given(st.lists(st.tuples(st.floats(0.01, 1), st.floats(-50, 50), st.floats(1, 90)), min_size=1, max_size=6))
def test_a_motor_keeps_to_its_acceleration_however_it_is_interrupted(commands):
    motor, now_s = Motor(), 0.0
    for pause_s, goal, speed in commands:
        motor.go(Mechanics(-50, 50, speed, acceleration=200), goal, now_s := now_s + pause_s)
    places = [motor.reading(time_s) for time_s in np.arange(0, now_s + 2, 0.02)]
    assert np.abs(np.diff(places, 2)).max() <= 200.01 * 0.02**2
    assert motor.reading(motor.arrival_s) == goal


def test_the_zoom_follows_its_makers_curve():
    rig = Rig(zoom=12.2, zoom_curve="reolink")
    assert [rig.zoomed(share).fov_deg < 60 for share in (0, 0.01)] == [False, True]
    assert rig.magnification(0.6) == pytest.approx(np.tan(np.radians(27)) / np.tan(np.radians(8)), rel=0.01)
    for curve in ("sony", "reolink", "linear"):
        powers = [Rig(zoom=20, zoom_curve=curve).magnification(share) for share in np.linspace(0, 1, 50)]
        assert (powers[0], powers[-1]) == pytest.approx((1, 20))
        assert np.all(np.diff(powers) > 0)


def test_a_steps_size_varies_along_the_travel():
    def turned_deg(pan_deg):
        one, other = (Rig(gain_swing=0.08).orientation((at, 0))[:, 2] for at in (pan_deg, pan_deg + 1))
        return np.degrees(np.arctan2(other[0], other[2]) - np.arctan2(one[0], one[2]))

    gains = [turned_deg(pan_deg) for pan_deg in range(-120, 120)]
    assert (min(gains), max(gains)) == pytest.approx((0.92, 1.08), abs=1e-3)


def test_a_rolling_shutter_leans_what_is_upright_during_a_pan():
    now_s, scene = 0.0, world.World(world.repeating_room(level=False))
    head = SimulatedHead(Rig(readout_s=0.02, speed_deg_s=50, noise=0), scene, lambda: now_s)
    head.go((30, 0))
    now_s = 0.05
    grey = cv2.imdecode(np.frombuffer(head.jpeg(), np.uint8), cv2.IMREAD_GRAYSCALE)
    top, bottom = (np.flatnonzero(grey[row, 280:320] < 145).mean() for row in (0, -1))
    assert top - bottom == pytest.approx(554 * np.radians(1), abs=1.5)


def test_the_ground_truth_is_served_beside_the_stream():
    with device.serving(SimulatedHead(Rig(), world.load("blank"))) as simulator:

        def truth(query):
            with urlopen(simulator.camera_url.replace("stream", f"truth?{query}")) as reply:
                return json.load(reply)

        target = ",".join(map(str, truth("pixel=419.5,239.5")["direction"]))
        assert truth(f"direction={target}")["miss_px"] == pytest.approx(100, abs=0.01)


def test_a_world_that_is_no_picture_is_explained(tmp_path):
    (tmp_path / "notes.jpg").write_text("")
    with pytest.raises(OculoError, match="not a picture"):
        world.load(str(tmp_path / "notes.jpg"))
