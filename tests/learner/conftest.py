import copy

import numpy as np
import pytest

from oculo_learner.control.saccade import SaccadeController
from oculo_learner.maps.scene.map import SceneMap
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
def controller(head, _schooled):
    """A controller on `head`, with the map of six moves."""
    delay, stored = _schooled
    head.camera.delay = copy.deepcopy(delay)
    return SaccadeController(head, SceneMap(stored))


@pytest.fixture
def random():
    return np.random.default_rng(5)
