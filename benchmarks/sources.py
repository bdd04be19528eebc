"""How old an RTSP frame is when it is read, beside OpenCV's reader; and what an idle head costs.

Run `python -m benchmarks.sources` from the project's root, after .ci/install-cameras.
"""

import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import cv2
import numpy as np
import psutil

from oculo.messages.camera import GetCameraState
from oculo.messages.motor import GetMotorState
from oculo_camera.sources import open_source
from oculo_sim import device
from tests.harness.fakes.heads import HEADS
from tests.harness.fakes.rtsp_camera import PASSWORD, rtsp_camera, spare_port
from tests.harness.system import alive, system
from tests.harness.waiting import until

FPS, WIDTH, HEIGHT, BITS = 25, 640, 480, 16
WATCH_S = 6.0


def film(encoder: IO[bytes], exposed_s: list[float]) -> None:
    """Each frame shows its own number, as black and white stripes."""
    start_s = time.monotonic()
    with suppress(OSError, ValueError):
        while True:
            number = len(exposed_s)
            time.sleep(max(start_s + number / FPS - time.monotonic(), 0))
            row = np.repeat(255 * (number >> np.arange(BITS) & 1), WIDTH // BITS).astype(np.uint8)
            exposed_s.append(time.monotonic())
            encoder.write(row.tobytes() * HEIGHT)
            encoder.flush()


def age_ms(read: Callable[[], np.ndarray], exposed_s: list[float], pause_s: float) -> float:
    """The median over the second half of the watch, from a frame's going to the encoder to its pixels."""
    read()
    ages_s, end_s = [], time.monotonic() + WATCH_S
    while time.monotonic() < end_s:
        stripes = read()[HEIGHT // 2, WIDTH // BITS // 2 :: WIDTH // BITS, 0] > 127
        ages_s.append(time.monotonic() - exposed_s[int(stripes @ (1 << np.arange(BITS)))])
        time.sleep(pause_s)
    return 1000 * statistics.median(ages_s[len(ages_s) // 2 :])


def frame_age(folder: Path) -> None:
    port = spare_port()
    url = f"rtsp://me:{quote(PASSWORD, '')}@127.0.0.1:{port}/live"
    raw = f"-probesize 32 -f rawvideo -pix_fmt gray -s {WIDTH}x{HEIGHT} -r {FPS} -i -"
    exposed_s: list[float] = []
    with rtsp_camera(folder, port, source=raw) as (_, ffmpeg):
        threading.Thread(target=film, args=(ffmpeg.stdin, exposed_s), daemon=True).start()
        until(lambda: len(exposed_s) > 2 * FPS)
        for reader, pause_s in [("reads every frame", 0.0), ("reads five a second", 0.2)]:
            with open_source(url) as pictures:
                ours_ms = age_ms(lambda: next(pictures).bgr, exposed_s, pause_s)
            capture = cv2.VideoCapture(url)
            theirs_ms = age_ms(lambda: capture.read()[1], exposed_s, pause_s)  # noqa: B023
            capture.release()
            print(f"RTSP frame age, {reader}: Oculo {ours_ms:.0f} ms, cv2.VideoCapture {theirs_ms:.0f} ms")


def idle_cost(home: Path, name: str, camera_url: str, motor_url: str) -> None:
    with system(home, ["broker", "camera", "motor"], camera=camera_url, motor=motor_url) as (bus, _):
        until(lambda: bus.call(GetCameraState()).streaming and bus.call(GetMotorState()))
        processes = [psutil.Process(alive(bus)[service]) for service in ("camera", "motor")]
        before_s = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(WATCH_S)
        used_s = sum(sum(process.cpu_times()[:2]) for process in processes) - before_s
        megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    print(f"Idle camera and motor, {name}: {used_s / WATCH_S:.1%} of a core, {megabytes:.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = Path(scratch), spare_port()
        frame_age(folder)
        with device.serving(device.named_head("level", "generated")) as simulator:
            idle_cost(folder, "MJPEG and VISCA", simulator.camera_url, simulator.motor_url)
            with rtsp_camera(folder, port, "1280x720"), HEADS["onvif-absolute"](simulator.head) as motor_url:
                idle_cost(
                    folder, "720p RTSP and ONVIF", f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/live", motor_url
                )


if __name__ == "__main__":
    main()
