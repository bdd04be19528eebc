"""RTSP, through FFmpeg's libraries."""

import re
import socket
import ssl
from collections.abc import Generator
from contextlib import ExitStack, suppress
from functools import partial

import av

from oculo.device_url import DeviceUrl
from oculo_camera.picture import Picture
from oculo_camera.sources.newest import FIRST_FRAME_S, STALL_S, LoginRefused, Unreadable

OPTIONS = {
    "rtsp_transport": "tcp",  # UDP smears the picture when it loses a packet, and needs open ports.
    "allowed_media_types": "video",
    "flags": "low_delay",
    # The server's description names the codec, and the decoder finds out the rest.
    "probesize": "32",
    "analyzeduration": "0",
}


def read(url: DeviceUrl) -> Generator[Picture]:
    try:
        # A camera may send nothing until its next key frame. `Newest` notices a stall after that.
        with av.open(url.whole(login=True), options=OPTIONS, timeout=FIRST_FRAME_S) as container:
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
        if _asks_for_sha256(url):
            raise LoginRefused(
                "It asks for a SHA-256 Digest, which FFmpeg can't give. In the camera's security settings, "
                "set the RTSP digest algorithm to MD5. Then check the user and the password."
            ) from None
        raise LoginRefused from None
    except av.FFmpegError as error:
        # The error's own text quotes the URL, password and all.
        raise Unreadable(_explain(error)) from None


def _asks_for_sha256(url: DeviceUrl) -> bool:
    """Reads the camera's challenge, which FFmpeg keeps to itself. No login is sent."""
    secure = url.scheme == "rtsps"
    with suppress(OSError), ExitStack() as stack:
        line = stack.enter_context(
            socket.create_connection((url.host, url.port or (554, 322)[secure]), STALL_S)
        )
        if secure:
            line = stack.enter_context(ssl._create_unverified_context().wrap_socket(line))
        line.sendall(f"DESCRIBE {url.whole()} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
        return bool(re.search(rb'algorithm="?SHA-', line.recv(8192), re.IGNORECASE))
    return False


def _explain(error: av.FFmpegError) -> str:
    if isinstance(error, av.HTTPClientError):
        return "it has no such stream. Check the path in the camera's manual."
    reason = f"nothing came for {FIRST_FRAME_S:g} s" if isinstance(error, av.ExitError) else error.strerror
    return f"{reason}. Check its address, its power and its link."
