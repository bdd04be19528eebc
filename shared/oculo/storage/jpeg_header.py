"""Reads a JPEG's header (ITU-T T.81, annex B) without decoding the picture."""

import re
from typing import NamedTuple

_START, _SCAN = b"\xff\xd8", 0xDA
_SIZES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_METADATA = {*range(0xE1, 0xF0), 0xFE} - {0xEE}
"""Comments and makers' segments. Those of JFIF and Adobe stay, since they say what the colours mean."""
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)


class BareJpeg(NamedTuple):
    data: bytes
    width: int
    height: int


def bare(jpeg: bytes) -> BareJpeg | None:
    """Without the metadata, where cameras put their serial number and address. None if it is no JPEG."""
    kept, at = [_START], len(_START)
    sizes: list[tuple[int, int]] = []
    while jpeg.startswith(_START) and (found := _SEGMENT.search(jpeg, at)):
        kind, at = found[1][0], found.start(2) + int.from_bytes(found[2])
        segment = jpeg[found.start() : at]
        if at < found.end():
            break
        if kind == _SCAN:
            return BareJpeg(b"".join([*kept, jpeg[found.start() :]]), *sizes[0]) if len(sizes) == 1 else None
        if kind in _SIZES:
            sizes.append((int.from_bytes(segment[7:9]), int.from_bytes(segment[5:7])))
        if kind not in _METADATA:
            kept.append(segment)
    return None
