import json
from urllib.request import urlopen

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo_sim import device, presets, world
from oculo_sim.gimbal import Gimbal
from oculo_sim.head import SimulatedHead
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
    rig, gimbal = Rig(speed_deg_s=10, backlash_deg=1, travel_deg=(20, 20)), Gimbal()
    gimbal.go(rig, (30, 0), now_s=0)
    assert [gimbal.motor_deg(time_s)[0] for time_s in (1, 9)] == [10, 20]
    gimbal.go(rig, (19.2, 0), now_s=9)
    assert gimbal.camera_deg(10)[0] == 19.5
    gimbal.go(rig, (15, 0), now_s=10)
    assert [gimbal.camera_deg(time_s)[0] for time_s in (1, 11)] == [9.5, 15.5]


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
