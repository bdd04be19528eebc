import hashlib
import http.server
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from oculo.errors import OculoError
from oculo.messages.camera import Detect, GetCameraState
from oculo_camera.detectors import weights
from oculo_camera.detectors.people import FASTEST_DET, YUNET
from oculo_camera.detectors.weights import ModelFolder, WeightsFile
from oculo_sim import device, people, world
from tests.harness.fakes.wires import in_background
from tests.harness.system import environment, system
from tests.harness.waiting import until

CONTENT = bytes(range(256)) * 256


@contextmanager
def maker(sent=CONTENT, status=200, cut=False, held=False):
    """Serves a file, and if `held` pauses half way until its `go_on` is set."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(status)
            self.send_header("Content-Length", str(len(sent)))
            self.end_headers()
            self.wfile.write(sent[: len(sent) // 2])
            if held:
                server.go_on.wait(30)
            if not cut:
                self.wfile.write(sent[len(sent) // 2 :])

        def log_message(self, *_):
            pass

    with in_background(http.server.HTTPServer(("127.0.0.1", 0), Handler)) as server:
        server.requests, server.go_on = 0, threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/net.onnx"
        server.weights = WeightsFile(url, hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))
        try:
            yield server
        finally:
            server.go_on.set()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def refusal(call, *arguments):
    with pytest.raises(OculoError) as caught:
        call(*arguments)
    return caught.value


def failure(models, wanted):
    assert refusal(models.read, wanted).code == "unfinished"
    until(lambda: models.download is None)
    return refusal(models.read, wanted)


def test_weights_come_once_and_tell_their_progress(tmp_path):
    models = ModelFolder(tmp_path / "models")
    with maker(held=True) as server:
        assert refusal(models.read, server.weights).code == "unfinished"
        until(lambda: models.download.share == 0.5)
        assert str(refusal(models.read, server.weights)) == "Downloading net.onnx: 50%."
        server.go_on.set()
        assert until(lambda: models.read(server.weights)) == CONTENT
        assert ModelFolder(tmp_path / "models").read(server.weights) == CONTENT
    assert server.requests == 1


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"sent": CONTENT[::-1]}, "wrong hash"),
        ({"sent": CONTENT * 2}, "wrong hash"),
        ({"cut": True}, "connection failed"),
        ({"status": 404}, "answered 404"),
    ],
)
def test_a_bad_download_leaves_nothing_and_is_not_repeated_at_once(tmp_path, faults, words):
    models = ModelFolder(tmp_path)
    with maker(**faults) as server:
        error = failure(models, server.weights)
    assert (error.code, server.requests, list(tmp_path.iterdir())) == ("not_found", 1, [])
    assert words in str(error)
    assert "OCULO_MODELS" in str(error)


def test_a_folder_that_cannot_be_written_is_named_and_tried_again(tmp_path, monkeypatch):
    (tmp_path / "taken").touch()
    models = ModelFolder(tmp_path / "taken/models")
    with maker() as server:
        assert "taken/models can't be written" in str(failure(models, server.weights))
        (tmp_path / "taken").unlink()
        later_s = weights.time.monotonic() + weights.RETRY_S
        with monkeypatch.context() as patch:
            patch.setattr(weights.time, "monotonic", lambda: later_s)
            assert refusal(models.read, server.weights).code == "unfinished"
        until(lambda: models.download is None)
    assert models.read(server.weights) == CONTENT


def test_somebodys_own_file_is_never_replaced(tmp_path):
    (tmp_path / "net.onnx").write_bytes(b"mine")
    with maker() as server:
        assert "wrong hash" in str(refusal(ModelFolder(tmp_path).read, server.weights))
    assert (server.requests, (tmp_path / "net.onnx").read_bytes()) == (0, b"mine")


@pytest.mark.parametrize("known", [FASTEST_DET, YUNET], ids=lambda known: known.name)
def test_the_makers_files_are_the_ones_expected(test_data, known):
    assert (test_data / "models" / known.name).stat().st_size == known.size_bytes
    assert ModelFolder(test_data / "models").read(known)


SERVE_FROM = """
import sys
from oculo import settings
from oculo_camera import service
from oculo_camera.detectors.people import People
People.weights = People.weights._replace(url=sys.argv[1])
service.serve(settings.load())
"""


@pytest.mark.ci
def test_the_service_shows_its_download_and_then_finds_a_person(tmp_path, test_data):
    head = device.named_head("level", "room")
    head.world.things.append(people.walker(world.fixed(0, -3)))
    with (
        maker((test_data / "models" / FASTEST_DET.name).read_bytes(), held=True) as server,
        device.serving(head) as simulator,
        system(tmp_path, ["broker"]) as (bus, _),
        subprocess.Popen(
            [sys.executable, "-c", SERVE_FROM, server.weights.url],
            env=environment(tmp_path, OCULO_CAMERA=simulator.camera_url, OCULO_MODELS=str(tmp_path / "mine")),
        ) as camera,
    ):
        try:
            until(lambda: bus.call(GetCameraState()).streaming)
            assert refusal(bus.call, Detect(detector="person")).code == "unfinished"
            until(lambda: bus.call(GetCameraState()).download.share > 0.4)
            server.go_on.set()
            [person] = until(lambda: bus.call(Detect(detector="person")).targets)
            assert person.x == pytest.approx(320, abs=20)
            assert bus.call(GetCameraState()).download is None
            assert (tmp_path / "mine/net.onnx").exists()
        finally:
            camera.terminate()
