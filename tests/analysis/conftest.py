import cv2
import pytest

from tests.analysis.studies import scene


@pytest.fixture
def stimuli(tmp_path):
    """A folder that holds scene.png."""
    folder = tmp_path / "stimuli"
    folder.mkdir()
    cv2.imwrite(str(folder / "scene.png"), scene())
    return folder
