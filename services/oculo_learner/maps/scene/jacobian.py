"""How the points that a move carries depend on the geometry's numbers.

A point depends only on the optics and on its move's two states, and those states on all the other numbers.
Keeping the two apart makes the cost nearly independent of how many numbers there are.
"""

import numpy as np

from oculo_learner.maps.scene import parameters as at
from oculo_learner.maps.scene.geometry import ANGLES, STATE_SIZE, Geometry, curve_terms
from oculo_learner.vision.coordinates import Array

NUDGE = 1e-6
START = at.OPTICS.stop
END = START + STATE_SIZE
LOCAL = END + STATE_SIZE
"""A move's local numbers are the optics, then its start's state, then its end's."""


def by_local(geometry: Geometry, points: Array, states: Array) -> Array:
    """[move, n, 2, local], for points [move, n, 2] and states [move, 2, 5]."""
    starts, ends = states[:, 0], states[:, 1]
    rays, rotations = geometry.rays(points, starts), geometry.rotations(starts, ends)
    landed = geometry.points(turned := rays @ rotations, ends)

    def slopes(nudged: Array) -> Array:
        return (nudged - landed) / NUDGE

    # All but the lens's own numbers act by moving a ray, so one derivative of the projection serves them.
    by_ray = np.stack([slopes(geometry.points(turned + nudge, ends)) for nudge in NUDGE * np.eye(3)], -1)
    by_point = np.stack([geometry.rays(points + nudge, starts) - rays for nudge in NUDGE * np.eye(2)], -2)
    by_point = by_ray @ np.swapaxes(by_point @ rotations[:, None], -1, -2) / NUDGE
    columns = np.empty((*landed.shape, LOCAL))
    others = [geometry.with_numbers(geometry.numbers + nudge) for nudge in NUDGE * np.eye(START, at.COUNT)]
    for number in range(at.DISTORTION.stop):
        columns[..., number] = slopes(others[number].moved(points, starts, ends))

    pan, tilt = NUDGE * np.eye(2, STATE_SIZE)
    nudged = [other.rotations(starts, ends) for other in others[at.ROLL :]]
    nudged += [geometry.rotations(*pair) for pair in [(starts + tilt, ends), (starts, ends + pan)]]
    nudged.append(geometry.rotations(starts, ends + tilt))
    spins = np.stack(nudged, -1) - rotations[..., None]
    moved_rays = (rays @ spins.reshape(len(rays), 3, -1)).reshape(*rays.shape, -1) / NUDGE
    columns[..., [at.ROLL, at.YAW, at.SKEW, START + 1, END, END + 1]] = by_ray @ moved_rays
    columns[..., START] = -columns[..., END]

    centres = geometry.numbers[at.CENTRE] + states[:, :, None, 3:]
    before, after = points - centres[:, 0], landed - centres[:, 1]
    columns[..., START + 2] = -(by_point @ before[..., None])[..., 0]
    columns[..., START + 3 : END] = -by_point
    columns[..., END + 2] = after
    columns[..., END + 3 :] = np.eye(2)
    columns[..., at.CENTRE] = np.eye(2) - by_point
    columns[..., at.LOG_ASPECT] = by_point[..., 1] * before[..., 1:] - after * (0, 1)
    return columns


def local_by_numbers(geometry: Geometry, turns: Array, zooms: Array) -> Array:
    """[move, local, number], for turns [move, 2, turn, 2] and zooms [move, 2]."""
    geared = geometry.geared(turns)
    terms = curve_terms(geared, zooms)
    states = np.zeros((*zooms.shape, STATE_SIZE, at.COUNT))
    states[..., at.CURVES] = terms
    states[..., 1, at.PITCH] = 1
    for axis, nudge in enumerate(NUDGE * np.eye(2)):
        bends = (curve_terms(geared + nudge, zooms) - terms)[..., ANGLES, :] @ geometry.numbers[at.CURVES]
        for number in (at.LOG_GAIN.start + axis, at.BACKLASH.start + axis):
            other = geometry.with_numbers(geometry.numbers + NUDGE * (np.arange(at.COUNT) == number))
            states[..., ANGLES, number] = (other.geared(turns) - geared)[..., axis, None] * (nudge + bends)
            states[..., ANGLES, number] /= NUDGE**2
    optics = np.broadcast_to(np.eye(START, at.COUNT), (len(turns), START, at.COUNT))
    return np.concatenate([optics, states.reshape(len(turns), -1, at.COUNT)], 1)
