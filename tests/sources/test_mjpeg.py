import itertools
import socket
import struct
import threading

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo_camera.sources import jpeg as cutter
from oculo_camera.sources import newest, open_source
from tests.harness.fakes.http_camera import PASSWORD, USER, grey_of, http_camera, jpeg


def with_thumbnail(frame):
    exif = b"Exif\0\0" + jpeg(0, (8, 8))
    return frame[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + frame[2:]


FRAMES = [
    jpeg(50),
    jpeg(100, (64, 48), cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
    jpeg(150, (64, 48), cv2.IMWRITE_JPEG_RST_INTERVAL, 1),
    with_thumbnail(jpeg(200)),
]
BETWEEN = [b"", b"\r\n--x\r\nContent-Length: 7\r\n\r\n", b"\0\0\xff", b"\xff\xd9", b"\xff\xe0\xff\xff"]


@given(st.lists(st.tuples(st.sampled_from(BETWEEN), st.sampled_from(FRAMES))), st.integers(1, 3000))
def test_frames_come_out_whole_however_the_stream_is_cut_up(parts, size):
    stream = b"".join(itertools.chain.from_iterable(parts))
    found = list(cutter.pictures(stream[at : at + size] for at in range(0, len(stream), size)))
    assert [(p.width, p.height, p.jpeg(64)) for p in found] == [(64, 48, frame) for _, frame in parts]


def test_a_frame_that_breaks_off_is_dropped():
    assert [grey_of(picture) for picture in cutter.pictures([jpeg(50)[:-9], jpeg(100)])] == [100]


@pytest.mark.parametrize(
    "chunks",
    [itertools.repeat(bytes(1 << 20)), [b"\xff\xd8\xff\xc0\0\x08\x08\xff\xfe\xff\xfe\x01\xff\xd9"]],
    ids=["endless", "enormous"],
)
def test_what_is_too_large_is_refused(chunks):
    with pytest.raises(newest.Unreadable, match="smaller"):
        next(cutter.pictures(chunks))


def test_a_frame_is_given_undecoded_without_waiting_for_the_next():
    with http_camera() as camera, open_source(camera.url) as pictures:
        for frame in FRAMES:
            camera.outbox.put(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + frame)
            assert next(pictures).jpeg(64) == frame
        camera.outbox.put(None)


def test_a_slow_reader_gets_the_newest_frame_and_no_backlog():
    drained = threading.Event()

    def read():
        yield from cutter.pictures(FRAMES)
        drained.set()

    with newest.Newest("test", read) as pictures:
        assert drained.wait(10)
        assert grey_of(next(pictures)) == 200


def test_a_read_that_hangs_times_out_and_the_source_opens_again(monkeypatch):
    monkeypatch.setattr(newest, "STALL_S", 0.2)
    with http_camera() as camera:
        for grey in (50, 100):
            with open_source(camera.url) as pictures:
                camera.outbox.put(jpeg(grey))
                assert grey_of(next(pictures)) == grey
                with pytest.raises(OculoError, match="nothing came"):
                    next(pictures)
                camera.outbox.put(None)


def test_a_stream_that_ends_is_an_error():
    with http_camera() as camera, open_source(camera.url) as pictures:
        camera.outbox.put(jpeg(50))
        camera.outbox.put(None)
        with pytest.raises(OculoError, match="the stream ended"):
            list(pictures)


def test_a_snapshot_url_is_fetched_again_and_again():
    with http_camera("image/jpeg") as camera, open_source(camera.url + "?who=a b@c") as pictures:
        for grey in (50, 100):
            camera.outbox.put(jpeg(grey))
            camera.outbox.put(None)
            assert grey_of(next(pictures)) == grey
        camera.outbox.put(None)
    assert camera.paths[0] == "/video?who=a%20b@c"


def test_bare_jpeg_frames_over_tcp_are_read_as_a_raspberry_pi_sends_them():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with open_source(url) as pictures, server.accept()[0] as line:
            for grey in (50, 100):
                line.sendall(jpeg(grey))
                assert grey_of(next(pictures)) == grey


@pytest.mark.parametrize(("login", "algorithm"), [("Basic", ""), ("Digest", "MD5"), ("Digest", "SHA-256")])
def test_it_logs_in_and_tries_a_wrong_password_only_once(login, algorithm):
    with http_camera(login=login, algorithm=algorithm) as camera:
        url = camera.url.replace("//", f"//{USER}@") + "?pwd=hunter2"
        with open_source(url, "hunter2") as pictures, pytest.raises(OculoError, match="login") as caught:
            next(pictures)
        assert (caught.value.code, camera.wrong_logins) == ("login", 1)
        assert "hunter2" not in str(caught.value)

        with open_source(url, PASSWORD) as pictures:
            camera.outbox.put(jpeg(50))
            assert grey_of(next(pictures)) == 50
            camera.outbox.put(None)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"content_type": "text/html"}, "web page"),
        ({"content_type": "video/mp4"}, "rtsp://"),
        ({"content_type": "application/json"}, "holds no JPEG"),
        ({"status": 404}, "404"),
    ],
)
def test_another_kind_of_answer_is_named(answer, message):
    with http_camera(**answer) as camera, open_source(camera.url) as pictures:
        camera.outbox.put(None)
        with pytest.raises(OculoError, match=message):
            next(pictures)
