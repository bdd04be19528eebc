import threading

import numpy as np
import pytest

from oculo.errors import Code, OculoError
from oculo.messages.camera import Detect
from oculo_camera.camera import Camera, Exposure
from oculo_camera.detector_threads import UNASKED_S, DetectorThreads
from oculo_camera.detectors.colour import ColourBlobs
from oculo_camera.picture import Picture
from tests.harness.waiting import until

SPOTS = np.zeros((60, 200, 3), np.uint8)
for left in range(4, 200, 20):
    SPOTS[25:33, left : left + 8, 1] = 200
SPOTS[15:45, 2:16, 1] = 200


class Reel:
    """A feed in virtual time, which counts the frames that are decoded."""

    def __init__(self, fps=30.0):
        self.fps, self.number, self.decoded, self.lag_s = fps, 0, 0, 0.0

    def now_s(self):
        return self.number / self.fps + self.lag_s

    def newest(self, other_than=None):
        self.number += 1
        return self.exposure()

    def exposure(self):
        return Exposure(self.number, self.number / self.fps, Picture(200, 60, self._decode))

    def _decode(self):
        self.decoded += 1
        return SPOTS


class Stepped(Reel):
    """One whose frames come when the test says."""

    def __init__(self):
        super().__init__(fps=10)
        self._arrival, self.dead = threading.Condition(), False

    def step(self, frames=1, dead=False):
        with self._arrival:
            self.number, self.dead = self.number + frames, dead
            self._arrival.notify_all()

    def newest(self, other_than=None):
        with self._arrival:
            if not self._arrival.wait_for(lambda: self.number != other_than, 30) or self.dead:
                raise OculoError("No frames.", Code.NO_FRAMES)
            return self.exposure()


@pytest.fixture
def feed():
    before = set(threading.enumerate())
    feed = Stepped()
    feed.threads = lambda: set(threading.enumerate()) - before
    yield feed
    feed.step(dead=True)


@pytest.mark.parametrize(("fps", "most_fps", "rate"), [(30, 10, 10), (25, 10, 10), (7, 10, 7), (60, 25, 25)])
def test_a_detector_gets_its_share_of_frames_and_no_more(fps, most_fps, rate, monkeypatch):
    monkeypatch.setattr(ColourBlobs, "most_fps", most_fps)
    camera, after = Camera(reel := Reel(fps)), None
    while reel.now_s() < 4:
        after = camera.detect(Detect(detector="green", after=after)).number
    assert reel.decoded == pytest.approx(4 * rate, abs=1)


def test_without_a_detector_only_the_frame_is_described():
    answer = Camera(Reel()).detect(Detect(detector=None))
    assert (answer.number, answer.width, answer.targets) == (1, 200, [])


def test_of_many_targets_the_best_and_the_most_central_are_sent():
    targets = Camera(Reel()).detect(Detect(detector="green")).targets
    assert targets[0].box == (14, 30)
    assert sorted(target.x for target in targets[1:]) == [87.5, 107.5, 127.5]


def test_an_answer_is_aged_and_does_not_repeat_its_targets(feed):
    threads = DetectorThreads(Camera(feed), feed)
    first = threads.detect(Detect(detector="green"))
    feed.lag_s = 0.07
    again = threads.detect(Detect(detector="green", after=first.number, wait_s=0))
    assert (len(first.targets), again.targets, again.number) == (4, [], first.number)
    assert again.age_s == pytest.approx(0.07)
    feed.step()
    assert threads.detect(Detect(detector="green", after=first.number, wait_s=2)).targets == first.targets


def test_a_detector_rests_when_nobody_asks_and_starts_afresh(feed):
    threads = DetectorThreads(Camera(feed), feed)
    threads.detect(Detect(detector="green"))
    assert len(feed.threads()) == 1
    feed.step(round(feed.fps * UNASKED_S) + 1)
    until(lambda: not feed.threads())
    feed.step(50)
    assert threads.detect(Detect(detector="green", wait_s=0)).number == feed.number


def test_faults_reach_the_caller(feed, monkeypatch):
    threads = DetectorThreads(Camera(feed), feed)
    with pytest.raises(OculoError, match="no detector 'grene'"):
        threads.detect(Detect(detector="grene"))
    monkeypatch.setattr(ColourBlobs, "detect", lambda *_: 1 / 0)
    with pytest.raises(OculoError, match="failed with ZeroDivisionError"):
        threads.detect(Detect(detector="green"))
    feed.step(dead=True)
    with pytest.raises(OculoError, match="No frames"):
        threads.detect(Detect(detector=None))
