"""The learned lens, as the calibration files of OpenCV and ROS."""

from typing import NamedTuple

import cv2
import numpy as np

from oculo.errors import Code, OculoError
from oculo.messages.learner import MapFormat
from oculo_learner.maps.base import Lens
from oculo_learner.maps.file import StoredMap
from oculo_learner.vision.coordinates import Array, Retina, length

WORST_DEG = 0.1
"""How far any ray of the file may be from the learned one."""
WIDEST_DEG = 85.0
"""A flat picture can't show much that is further off the axis."""


class Distortion(NamedTuple):
    model: str
    """As ROS names it."""
    coefficients: Array


def write(stored: StoredMap, zoom: float, kind: MapFormat, name: str) -> str:
    """For the picture's size when the head last moved, at this zoom."""
    (saccade_map := stored.restore()).require_model()
    if not (lens := saccade_map.calibration and saccade_map.calibration.lens(zoom)):
        raise OculoError("The lens has not been learned at this zoom. Run `oculo learn`.", Code.BLANK_MAP)
    retina = Retina(*stored.size)
    (fx, fy), (cx, cy) = lens.focal_px * retina.scale, retina.pixel(lens.centre)
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    distortion = _fit(lens, retina, fisheye_too=kind == "ros")
    return _ros(name, retina, matrix, distortion) if kind == "ros" else _opencv(retina, matrix, distortion)


def _fit(lens: Lens, retina: Retina, fisheye_too: bool) -> Distortion:
    """The simplest model whose own inverse, as OpenCV computes it, gives the learned rays back."""
    # The lens is round, so the line to the furthest corner stands for all. Its ends count most, as in a fit
    # for the least worst error.
    corner = np.copysign(retina.half_size, -lens.centre)
    points = lens.centre + np.sin(np.linspace(0.02, np.pi / 2, 100))[:, None] * (corner - lens.centre)
    rays, plane = lens.rays(points), (points - lens.centre) / lens.focal_px
    angles, radii = np.arccos(rays[:, 2]), length(plane)
    k1, k2, k3 = _series(np.tan(angles), radii, 3)
    candidates = [Distortion("plumb_bob", np.array([k1, k2, 0, 0, k3]))]
    if fisheye_too:
        candidates.append(Distortion("equidistant", _series(angles, radii, 4)))
    for candidate in candidates if np.degrees(angles.max()) < WIDEST_DEG else []:
        undistort = cv2.fisheye.undistortPoints if candidate.model == "equidistant" else cv2.undistortPoints
        back = np.c_[undistort(plane[:, None], np.eye(3), candidate.coefficients)[:, 0], np.ones(len(plane))]
        apart = np.linalg.norm(back / np.linalg.norm(back, axis=1, keepdims=True) - rays, axis=1)
        if np.degrees(apart.max()) < WORST_DEG:
            return candidate
    advice = "" if fisheye_too else " ROS's has a fisheye model: try --as ros."
    raise OculoError(
        f"This lens is too wide or too distorted for that format to give within {WORST_DEG:g}°.{advice}",
        Code.INVALID,
    )


def _series(values: Array, radii: Array, count: int) -> Array:
    """The coefficients of: radius = value * (1 + k1 * value² + k2 * value⁴ + …)."""
    return np.asarray(np.linalg.lstsq(values[:, None] ** (3 + 2 * np.arange(count)), radii - values)[0])


def _opencv(retina: Retina, matrix: Array, distortion: Distortion) -> str:
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("image_width", retina.width)
    storage.write("image_height", retina.height)
    storage.write("camera_matrix", matrix)
    storage.write("distortion_coefficients", distortion.coefficients[None])
    return storage.releaseAndGetString()


def _ros(name: str, retina: Retina, matrix: Array, distortion: Distortion) -> str:
    def table(title: str, values: Array) -> str:
        data = ", ".join(f"{value:.12f}" for value in values.flat)
        return f"{title}:\n  rows: {len(values)}\n  cols: {values.shape[1]}\n  data: [{data}]\n"

    return (
        f'image_width: {retina.width}\nimage_height: {retina.height}\ncamera_name: "{name}"\n'
        + table("camera_matrix", matrix)
        + f"distortion_model: {distortion.model}\n"
        + table("distortion_coefficients", distortion.coefficients[None])
        + table("rectification_matrix", np.eye(3))
        + table("projection_matrix", np.c_[matrix, np.zeros(3)])
    )
