"""The camera service."""

import math

import cv2
from prometheus_client import Gauge

from oculo import device_url
from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages.camera import CameraState, Detect, GetCameraState, GetFrame, Preview, Settle
from oculo.settings import Settings
from oculo_camera import detectors
from oculo_camera.camera import Camera
from oculo_camera.detector_threads import DetectorThreads
from oculo_camera.detectors.weights import ModelFolder
from oculo_camera.feed import LiveFeed
from oculo_camera.sources import check_url, open_source, shareable_url

DELAY = Gauge("oculo_camera_delay_seconds", "From the end of a move to a still picture.")


def serve(settings: Settings) -> None:
    if settings.camera is None:
        raise OculoError("No camera is set. Give --camera URL, or set OCULO_CAMERA.", Code.INVALID)
    url, password = settings.camera.get_secret_value(), device_url.password(settings)
    check_url(url)
    stream_url = shareable_url(url, password)
    cv2.setNumThreads(1)
    feed = LiveFeed(lambda: open_source(url, password))
    models = ModelFolder(settings.models or settings.home / "models")
    camera = Camera(feed, models)
    threads = DetectorThreads(camera, feed)
    DELAY.set_function(lambda: math.nan if camera.delay.seconds is None else camera.delay.seconds)

    def state() -> CameraState:
        return CameraState(
            streaming=feed.streaming,
            fps=feed.fps,
            delay_s=camera.delay.seconds,
            fault=feed.fault,
            size=feed.size,
            stream_url=stream_url,
            detectors=detectors.names(),
            download=models.download,
        )

    service = Service("camera", settings)
    service.handle(GetFrame, lambda command, _: camera.frame(command))
    service.handle(Settle, lambda command, _: camera.settle(command))
    service.handle(Detect, lambda command, _: threads.detect(command))
    service.handle(Preview, lambda command, _: camera.preview(command))
    service.handle(GetCameraState, lambda *_: state())
    service.run()
