"""The RTSP source against mediamtx, fed by ffmpeg."""

import signal

import pytest

from oculo.errors import OculoError
from oculo.messages.camera import GetCameraState, Preview
from oculo_camera.sources import open_source
from tests.harness.fakes.rtsp_camera import PASSWORD, rtsp_camera, spare_port
from tests.harness.system import system
from tests.harness.waiting import until

pytestmark = pytest.mark.ci


@pytest.fixture
def port():
    return spare_port()


def first_picture(url, password=None):
    with open_source(url, password) as pictures:
        return next(pictures)


def test_the_camera_service_outlives_a_server_that_is_killed_and_comes_back(tmp_path, port, capfd):
    url = f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/live"
    with system(tmp_path, ["broker", "camera"], camera=url) as (bus, _):
        for width, height in [(320, 240), (480, 270)]:
            with rtsp_camera(tmp_path, port, f"{width}x{height}"):
                frame = until(lambda: bus.call(Preview()))
                assert (frame.width, frame.height) == (width, height)
            until(lambda: not bus.call(GetCameraState()).streaming)
    assert "s3cr" not in capfd.readouterr().err


def test_a_frozen_server_a_wrong_password_and_a_wrong_path_are_each_named(tmp_path, port):
    url = f"rtsp://me@127.0.0.1:{port}/live"
    with rtsp_camera(tmp_path, port) as (server, _):
        assert until(lambda: first_picture(url, PASSWORD)).bgr.shape == (240, 320, 3)
        with pytest.raises(OculoError, match="refuses the login"):
            first_picture(url, "wrong")
        with pytest.raises(OculoError, match="no such stream"):
            first_picture(url + "2", PASSWORD)
        with open_source(url, PASSWORD) as pictures:
            next(pictures)
            server.send_signal(signal.SIGSTOP)
            with pytest.raises(OculoError, match="nothing came for 3 s"):
                list(pictures)
