"""The RTSP source against cameras that mediamtx can't play."""

import pytest

from oculo.errors import OculoError
from oculo_camera.sources import open_source
from oculo_camera.sources.newest import STALL_S
from tests.harness.fakes.http_camera import grey_of
from tests.harness.fakes.rtsp_server import rtsp_server


@pytest.mark.parametrize("silent_s", [0, pytest.param(STALL_S + 2, marks=pytest.mark.ci)])
def test_the_one_key_frame_is_not_lost_however_late_it_comes(silent_s):
    with rtsp_server(silent_s) as url, open_source(url) as pictures:
        assert grey_of(next(pictures)) == 100


@pytest.mark.parametrize("algorithm", ["SHA-256", "MD5"])
def test_a_digest_that_ffmpeg_cannot_give_is_named_with_the_setting_to_change(algorithm):
    with (
        rtsp_server(challenge=f'Digest realm="cam", nonce="abc", algorithm="{algorithm}"') as url,
        open_source(url.replace("//", "//me:hunter2@")) as pictures,
        pytest.raises(OculoError, match="refuses the login") as caught,
    ):
        next(pictures)
    assert ("digest algorithm to MD5" in str(caught.value)) == (algorithm != "MD5")
