"""Cuts whole JPEG frames out of a stream of bytes, without decoding them.

It goes by JPEG's own markers (ITU-T T.81, annex B). Cameras get multipart boundaries and lengths wrong,
and a frame that is cut at the next boundary is a frame late.
"""

import re
import struct
from collections.abc import Iterable, Iterator

from oculo_camera.picture import Picture
from oculo_camera.sources.newest import Unreadable

MAX_FRAME_BYTES = 32 << 20
MAX_PIXELS = 64_000_000

_ADVICE = "Choose a smaller MJPEG stream."
_START, _END = 0xD8, 0xD9
_SIZES = frozenset({0xC0, 0xC1, 0xC2})
"""The frame headers of baseline, extended and progressive JPEG."""
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
"""Restart markers and stuffed bytes belong to the picture's data."""


def pictures(chunks: Iterable[bytes]) -> Iterator[Picture]:
    """Each frame, as soon as its last byte has come. A frame that breaks off is dropped."""
    unread, at, inside, width, height = bytearray(), 0, False, 0, 0
    for chunk in chunks:
        unread += chunk
        while marker := _MARKER.search(unread, at):
            at, kind = marker.start(), unread[marker.start() + 1]
            if kind == _START:
                del unread[:at]
                at, inside, width, height = 2, True, 0, 0
            elif kind == _END or not inside:
                at += 2
                if inside and width and height:
                    yield Picture.from_jpeg(bytes(unread[:at]), width, height)
                del unread[:at]
                at, inside = 0, False
            elif len(unread) < at + 9:
                break
            else:
                length, _, *size = struct.unpack_from(">HBHH", unread, at + 2)
                if kind in _SIZES:
                    height, width = size
                    if width * height > MAX_PIXELS:
                        raise Unreadable(f"its frames are over {MAX_PIXELS // 10**6} megapixels. {_ADVICE}")
                at += 2 + length  # Over the whole segment, which may hold a thumbnail's markers.
        else:
            at = max(at, len(unread) - 1)
        if len(unread) > MAX_FRAME_BYTES:
            raise Unreadable(f"it sends no JPEG frame within {MAX_FRAME_BYTES >> 20} MiB. {_ADVICE}")
