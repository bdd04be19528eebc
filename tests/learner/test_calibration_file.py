"""The exported lens, read by OpenCV and as ROS's YAML, against the simulator's true rays."""

import cv2
import numpy as np
import pytest
import yaml

from oculo.errors import OculoError
from oculo_learner.maps import calibration_file
from oculo_learner.maps import file as map_file
from oculo_sim import world
from oculo_sim.rig import Rig
from tests.harness import lenses, scenarios
from tests.harness.virtual_head import VirtualHead


def stored_map(rig, panorama):
    return lenses.stored(scenarios.learned(VirtualHead(rig, world.World(panorama))), rig)


def from_ros(text):
    read = yaml.safe_load(text)
    tables = {
        name: np.reshape(table["data"], (table["rows"], table["cols"]))
        for name, table in read.items()
        if isinstance(table, dict)
    }
    return read | tables


def test_both_files_give_the_true_rays_of_a_distorted_lens(panorama):
    rig = Rig(width=960, height=540, fps=8, fov_deg=70, distortion=0.15, decentre_px=(13, -9), yaw_deg=3)
    stored = stored_map(rig, panorama)
    lens = lenses.from_opencv(calibration_file.write(stored, 0, "opencv", "1.5"))
    assert lenses.worst_deg(rig, cv2.undistortPoints, *lens) < 0.3

    ros = from_ros(calibration_file.write(stored, 0, "ros", "1.5"))
    assert (ros["camera_name"], ros["image_height"]) == ("1.5", 540)
    assert ros["distortion_model"] == "plumb_bob"
    assert (
        lenses.worst_deg(rig, cv2.undistortPoints, ros["camera_matrix"], ros["distortion_coefficients"]) < 0.3
    )
    with pytest.raises(OculoError, match="not been learned at this zoom"):
        calibration_file.write(stored, 0.5, "ros", "a")


def test_a_fisheye_is_refused_by_the_format_that_has_no_model_for_it(panorama):
    stored = stored_map(rig := Rig(fps=8, lens="fisheye", fov_deg=120), panorama)
    with pytest.raises(OculoError, match="too wide"):
        calibration_file.write(stored, 0, "opencv", "a")
    ros = from_ros(calibration_file.write(stored, 0, "ros", "a"))
    assert ros["distortion_model"] == "equidistant"
    lens = ros["camera_matrix"], ros["distortion_coefficients"]
    assert lenses.worst_deg(rig, cv2.fisheye.undistortPoints, *lens) < 0.5


@pytest.mark.parametrize(("learner", "words"), [("scene", "oculo learn"), ("paper", "scene learner")])
def test_a_map_that_knows_no_lens_is_refused(learner, words):
    with pytest.raises(OculoError, match=words):
        calibration_file.write(map_file.blank(learner), 0, "opencv", "a")
