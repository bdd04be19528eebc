"""The ONVIF driver against ipycam, an independent ONVIF camera. .ci/install-cameras installs it.

ipycam listens on every interface and announces itself, so this file runs itself again inside a network
namespace that holds nothing but loopback.
"""

import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from oculo.errors import OculoError
from oculo_camera.sources import open_source
from tests.harness.waiting import until
from tests.motor.driving import fault_of, go, motor_at, probes_away

IPYCAM = Path(sys.prefix) / "ipycam"
URL = "onvif://admin:s3cret@127.0.0.1:8080"
CAMERA = """
import sys, threading
import numpy as np
sys.path.append(sys.argv[1])
from ipycam import CameraConfig, IPCamera

size = {'main_width': 320, 'main_height': 240}
camera = IPCamera(CameraConfig(local_ip="127.0.0.1", username="admin", password="s3cret", **size))
camera.start()

def film():
    while True:
        camera.stream(np.full((240, 320, 3), 100, np.uint8))

threading.Thread(target=film, daemon=True).start()
print(flush=True)
for _ in sys.stdin:
    print(camera.ptz.state.pan, camera.ptz.state.tilt, camera.ptz.velocity.pan_speed, flush=True)
"""


@pytest.mark.ci
def test_each_mode_moves_it_even_after_it_is_killed_and_comes_back(tmp_path):
    assert IPYCAM.exists(), "Run .ci/install-cameras"
    inside = f'ip link set lo up && ip route add default dev lo && exec "$0" -m {__name__} "$1"'
    command = ["unshare", "--net", "sh", "-c", inside, sys.executable, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "absolute\nrelative\npulses\nback\n"), done.stderr


@contextmanager
def ipycam(folder):
    """Yields a function that gives its true pan, tilt and pan speed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CAMERA, IPYCAM], cwd=folder, **pipes) as process:

        def truth():
            print(file=process.stdin, flush=True)
            return [float(value) for value in process.stdout.readline().split()]

        try:
            assert process.stdout.readline()
            yield truth
        finally:
            process.kill()


def exercise(home):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with ipycam(home) as truth:
        assert "refuses the login" in fault_of(home, URL.replace("s3cret", "wrong"))
        with motor_at(home, URL) as motor:
            assert go(motor, (0.25, -0.5)).pose == (0.25, -0.5)
            assert [go(motor, zoom).zoom for zoom in (0.5, 0.0)] == [0.5, 0]
        assert truth() == [0.25, -0.5, 0]
        print("absolute")
        with motor_at(home, URL, "mode=relative") as motor:
            go(motor, (-0.5, 0.25))
        assert truth() == [-0.25, -0.25, 0]
        print("relative")
        with motor_at(home, URL, "mode=pulses") as motor:
            go(motor, probes_away(motor.state(), 4, -4))
        pan, tilt, speed = truth()
        assert (pan > -0.2, tilt < -0.3, speed) == (True, True, 0)
        print("pulses")
        with open_source("http://admin:s3cret@127.0.0.1:8080/stream.mjpeg") as pictures:
            assert next(pictures).bgr.shape == (240, 320, 3)
    with motor_at(home, URL) as motor:
        for _ in range(2):
            with pytest.raises(OculoError, match="does not answer"):
                motor.state()
            with ipycam(home) as truth:
                until(lambda: motor.poll() or motor.state())
                go(motor, (0.5, 0.5))
                assert truth() == [0.5, 0.5, 0]
            motor.poll()
    print("back")


if __name__ == "__main__":
    exercise(Path(sys.argv[1]))
