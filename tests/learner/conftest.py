import copy

import numpy as np
import pytest

from oculo_learner.eye import Eye
from oculo_learner.scene.map import SceneMap
from oculo_sim import presets, world
from tests.harness import scenarios
from tests.harness.virtual_head import VirtualHead


@pytest.fixture(scope="session")
def panorama():
    return world.load("generated").panorama


@pytest.fixture(scope="session")
def _schooled(panorama):
    head = VirtualHead(presets.preset("level"), world.World(panorama))
    return head.camera.delay, scenarios.learned(head).map.stored()


@pytest.fixture
def head(panorama):
    return VirtualHead(presets.preset("level"), world.World(panorama))


@pytest.fixture
def eye(head, _schooled):
    """An eye on `head`, with the map of six moves."""
    delay, stored = _schooled
    head.camera.delay = copy.deepcopy(delay)
    return Eye(head, SceneMap(stored))


@pytest.fixture
def random():
    return np.random.default_rng(5)
