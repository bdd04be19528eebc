"""The saliency map, on the pop-out displays that the model was built to explain."""

import cv2
import numpy as np
import pandas as pd
import pytest

from oculo_analysis import measure
from oculo_analysis.features.saliency import saliency_map
from tests.analysis.studies import one_trial

ODD = (440, 200)


def bars(colour=(0, 160, 0), tip=(0, 22), shift=0):
    """Upright green bars, of which the one at ODD may differ."""
    picture = np.full((480, 640, 3), 40, np.uint8)
    for x in range(40, 640, 80):
        for y in range(40, 480, 80):
            ink, half, dx = (colour, tip, shift) if (x, y) == ODD else ((0, 160, 0), (0, 22), 0)
            middle = np.array([x + dx, y])
            cv2.line(picture, middle - half, middle + half, ink, 10)
    return picture


@pytest.mark.parametrize(
    "frames",
    [
        [bars(colour=(0, 0, 160))],
        [bars(colour=(255, 255, 255))],
        [bars(tip=(22, 0))],
        [bars(), bars(shift=4)],
    ],
    ids=["colour", "intensity", "orientation", "motion"],
)
def test_the_odd_one_out_is_most_salient(frames):
    saliency = saliency_map(*frames)
    row, column = np.unravel_index(saliency.argmax(), saliency.shape)
    assert np.hypot(16 * column + 8 - ODD[0], 16 * row + 8 - ODD[1]) < 30
    assert (saliency.min(), saliency.max()) == pytest.approx((0, 1))


def test_resolution_hardly_matters():
    picture = bars(colour=(0, 0, 160))
    assert saliency_map(cv2.resize(picture, (1920, 1440))) == pytest.approx(saliency_map(picture), abs=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (480, 640)])
@pytest.mark.parametrize("level", [0, 130])
def test_nothing_stands_out_in_a_blank_picture(shape, level):
    assert not saliency_map(np.full((*shape, 3), level, np.uint8)).any()


def test_salience_is_the_mean_at_the_fixated_pixels():
    picture = np.zeros((480, 640), np.uint8)
    cv2.circle(picture, (488, 136), 14, 255, cv2.FILLED)
    spot, far = (488, 136), (20, 460)
    salience = [
        measure(one_trial(p), {"scene.png": picture}).salience[0] for p in ([spot, spot], [spot, far])
    ]
    assert salience == pytest.approx([1, 0.5], abs=0.03)


def test_people_look_at_more_salient_places_than_chance_would(test_data):
    gaze = pd.read_csv(test_data / "gaze/osie/fixations.csv").query("participant == 's01'")
    x, y = np.random.default_rng(0).uniform(0, [799, 599], (len(gaze), 2)).T
    both = pd.concat([gaze, gaze.assign(participant="chance", x=x, y=y)])
    salience = measure(both, test_data / "gaze/osie/stimuli").groupby("participant").salience.mean()
    assert salience["s01"] > salience["chance"] + 0.08
