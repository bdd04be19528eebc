"""An exported lens, against the simulator's true rays."""

import cv2
import numpy as np

from oculo_learner.maps import file as map_file


def stored(controller, rig):
    learned = {"map": controller.map.stored(), "size": (rig.width, rig.height)}
    return map_file.blank("scene").model_copy(update=learned)


def from_opencv(text):
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return [storage.getNode(name).mat() for name in ("camera_matrix", "distortion_coefficients")]


def worst_deg(rig, undistort, matrix, coefficients):
    """Over the whole picture, to its corners. A mirrored picture's rays are mirrored."""
    across = np.linspace(0, 1, 15)
    pixels = np.stack(np.meshgrid(across, across), -1).reshape(-1, 2) * (rig.width - 1, rig.height - 1)
    rays = np.c_[undistort(pixels[:, None], matrix, coefficients)[:, 0], np.ones(len(pixels))]
    true = rig.rays(pixels) * (-1 if rig.mirror else 1, 1, 1)
    return np.degrees(np.arccos((rays * true).sum(1) / np.linalg.norm(rays, axis=1))).max()
