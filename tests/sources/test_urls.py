from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.device_url import DeviceUrl
from oculo.errors import OculoError
from oculo_camera.sources import check_url, open_source, shareable_url


@pytest.mark.parametrize(
    "url", ["0", "/dev/video2", "RTSP://cam/live", "http://[::1]:80/", " https://a:b@cam "]
)
def test_a_good_url_passes(url):
    assert check_url(url) is None


@pytest.mark.parametrize(
    "url",
    ["", "-1", "cam", "me:hunter2@cam/live", "ftp://cam", "rtsp://", "rtsp://me:hunter2", "http://a..b"],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(OculoError) as caught:
        check_url(url)
    assert caught.value.code == "invalid"
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("password", ["p@ss", "a/b", "x#y?z", "a:b", "a/b@c", "ünï"])
def test_a_password_may_be_typed_as_it_is(password):
    url = DeviceUrl.parse(f"rtsp://admin:{password}@192.168.1.20:554/live?x=a@b")
    assert (url.user, url.password, str(url)) == ("admin", password, "rtsp://192.168.1.20:554")
    assert url.whole() == "rtsp://192.168.1.20:554/live?x=a@b"


@pytest.mark.parametrize(
    "url", ["rtsp://admin:12/34@cam", "rtsp://admin:p@ss/word@cam", "http://a:b@cam/x@y"]
)
def test_a_password_is_not_sent_to_a_guessed_host(url):
    with pytest.raises(OculoError, match="%2F"):
        DeviceUrl.parse(url)


@given(st.text("a1:@/?#%&= +ü€", min_size=1))
def test_any_password_survives_when_escaped(password):
    url = DeviceUrl.parse(f"rtsp://admin:{quote(password, '')}@cam/live")
    assert url.password == password
    assert DeviceUrl.parse(url.whole(login=True)) == url


@pytest.mark.parametrize(
    ("url", "port"),
    [("x:///dev/ttyUSB0?a=1", "/dev/ttyUSB0"), ("x://dev/ttyUSB0", "/dev/ttyUSB0"), ("x://COM3", "COM3")],
)
def test_a_serial_port_may_be_written_in_each_usual_way(url, port):
    assert DeviceUrl.parse(url).serial_port == port


def test_a_file_is_no_camera(tmp_path):
    with open_source(str(tmp_path)) as pictures, pytest.raises(OculoError, match="not a device"):
        next(pictures)


@pytest.mark.parametrize(
    ("url", "shared"),
    [
        ("rtsp://admin:s3cret@cam:554/live?channel=1", "rtsp://cam:554/live?channel=1"),
        ("rtsp://cam/user=admin_password=abc_channel=1", None),
        ("rtsp://cam/live?u=admin&P%57D=abc", None),
        ("rtsp://admin@cam/live/apart", None),
        ("rtsp://admin:s3cret@cam/s3cret/1", None),
        ("http://cam/stream", None),
        ("/dev/video0", None),
    ],
)
def test_an_address_is_shared_only_if_it_can_hold_no_password(url, shared):
    assert shareable_url(url, "apart") == shared
