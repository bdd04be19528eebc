"""An RTSP camera made of mediamtx and ffmpeg, on loopback. .ci/install-cameras installs both."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.harness.waiting import until

MEDIAMTX = Path(sys.prefix) / "mediamtx" / "bin" / "mediamtx"
PASSWORD = "s3cr@t#1"


def spare_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@contextmanager
def killed_after(command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def rtsp_camera(folder, port, size="320x240", source=None):
    """Yields the server and the encoder. `source` is ffmpeg's input; by default, a test card."""
    assert MEDIAMTX.exists(), "Run .ci/install-cameras"
    configuration = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "me", "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ],
        "paths": {"live": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(configuration))
    encoder = (
        f"ffmpeg -v quiet {source or f'-re -f lavfi -i testsrc=size={size}:rate=20'} -pix_fmt yuv420p "
        f"-c:v libx264 -preset ultrafast -tune zerolatency -g 10 -f rtsp -rtsp_transport tcp "
        f"rtsp://127.0.0.1:{port}/live"
    )
    with killed_after([MEDIAMTX, "mediamtx.yml"], cwd=folder) as server:
        until(lambda: _listens(port))
        with killed_after(encoder.split(), stdin=subprocess.PIPE) as ffmpeg:
            yield server, ffmpeg


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
