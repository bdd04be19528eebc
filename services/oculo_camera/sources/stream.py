"""RTSP, through FFmpeg's libraries."""

from collections.abc import Generator
from functools import partial

import av

from oculo.device_url import DeviceUrl
from oculo_camera.picture import Picture
from oculo_camera.sources.newest import STALL_S, LoginRefused, Unreadable

OPTIONS = {
    "rtsp_transport": "tcp",  # UDP smears the picture when it loses a packet, and needs open ports.
    "allowed_media_types": "video",
    "fflags": "nobuffer",
    "flags": "low_delay",
    # The server's description names the codec, and the decoder finds out the rest.
    "probesize": "32",
    "analyzeduration": "0",
}


def read(url: DeviceUrl) -> Generator[Picture]:
    try:
        with av.open(url.whole(login=True), options=OPTIONS, timeout=STALL_S) as container:
            if not container.streams.video:
                raise Unreadable("the stream has no video. Check its path in the camera's manual.")
            video = container.streams.video[0]
            video.thread_type = "SLICE"  # Each frame thread would hold back a frame.
            for packet in container.demux(video):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    continue  # Joined between key frames, or one packet was damaged.
                for frame in frames:
                    yield Picture(frame.width, frame.height, partial(frame.to_ndarray, format="bgr24"))
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise LoginRefused from None
    except av.FFmpegError as error:
        # The error's own text quotes the URL, password and all.
        raise Unreadable(_explain(error)) from None


def _explain(error: av.FFmpegError) -> str:
    if isinstance(error, av.HTTPClientError):
        return "it has no such stream. Check the path in the camera's manual."
    reason = f"nothing came for {STALL_S:g} s" if isinstance(error, av.ExitError) else error.strerror
    return f"{reason}. Check its address, its power and its link."
