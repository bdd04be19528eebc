"""A camera's controls, through Linux's V4L2. The structures are those of linux/videodev2.h."""

import ctypes
import errno
import os
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from oculo_motor.driver import LONGEST_REPLY_S, Wait

if sys.platform == "linux":
    import fcntl

PAN, TILT, ZOOM = 0x009A0908, 0x009A0909, 0x009A090D
PAN_SPEED, TILT_SPEED = 0x009A0920, 0x009A0921
BUSY_PAUSE_S = 0.02

_DISABLED, _READ_ONLY = 0x1, 0x4


class _Query(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint32),
        ("type", ctypes.c_uint32),
        ("name", ctypes.c_char * 32),
        ("minimum", ctypes.c_int32),
        ("maximum", ctypes.c_int32),
        ("step", ctypes.c_int32),
        ("default_value", ctypes.c_int32),
        ("flags", ctypes.c_uint32),
        ("reserved", ctypes.c_uint32 * 2),
    )


class _Value(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint32),
        ("size", ctypes.c_uint32),
        ("reserved", ctypes.c_uint32),
        ("value", ctypes.c_int32),
        ("rest_of_union", ctypes.c_int32),
    )


class _Values(ctypes.Structure):
    _fields_ = (
        ("which", ctypes.c_uint32),
        ("count", ctypes.c_uint32),
        ("error_idx", ctypes.c_uint32),
        ("request_fd", ctypes.c_int32),
        ("reserved", ctypes.c_uint32),
        ("controls", ctypes.POINTER(_Value)),
    )


def _request(number: int, structure: type[ctypes.Structure]) -> int:
    """_IOWR('V', number, structure)."""
    return 3 << 30 | ctypes.sizeof(structure) << 16 | ord("V") << 8 | number


_QUERYCTRL, _G_EXT_CTRLS, _S_EXT_CTRLS = _request(36, _Query), _request(71, _Values), _request(72, _Values)


class V4l2Control(NamedTuple):
    id: int
    low: int
    high: int
    step: int
    default: int

    def nearest(self, value: float) -> int:
        """Of the values that it takes."""
        steps = min(max(round((value - self.low) / self.step), 0), (self.high - self.low) // self.step)
        return self.low + steps * self.step


class V4l2Device:
    """It takes no lock and sets no format, so that another process may stream from the same device."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)

    def control(self, number: int) -> V4l2Control | None:
        """None unless the device has it, and it can be set."""
        query = _Query(id=number)
        try:
            self._ioctl(_QUERYCTRL, query, time.sleep)
        except OSError as error:
            if error.errno in (errno.EINVAL, errno.ENOTTY):
                return None
            raise
        if query.flags & (_DISABLED | _READ_ONLY) or query.minimum >= query.maximum:
            return None
        default = min(max(query.default_value, query.minimum), query.maximum)
        return V4l2Control(number, query.minimum, query.maximum, max(query.step, 1), default)

    def get(self, controls: Sequence[V4l2Control], wait: Wait) -> list[int] | None:
        """None if they can only be written."""
        try:
            return self._exchange(_G_EXT_CTRLS, [_Value(id=control.id) for control in controls], wait)
        except PermissionError:
            return None

    def set(self, controls: Sequence[V4l2Control], values: Sequence[int], wait: Wait | None) -> None:
        """In one request, so that those which share a USB control reach the camera together."""
        pairs = zip(controls, values, strict=True)
        self._exchange(_S_EXT_CTRLS, [_Value(id=control.id, value=value) for control, value in pairs], wait)

    def close(self) -> None:
        os.close(self._file)

    def _exchange(self, request: int, values: list[_Value], wait: Wait | None) -> list[int]:
        array = (_Value * len(values))(*values)
        self._ioctl(request, _Values(count=len(values), controls=array), wait)
        return [each.value for each in array]

    def _ioctl(self, request: int, argument: ctypes.Structure, wait: Wait | None) -> None:
        """A camera may be busy with the last request. With no `wait`, that is an error."""
        deadline_s = time.monotonic() + LONGEST_REPLY_S
        while True:
            try:
                fcntl.ioctl(self._file, request, argument)
                return
            except OSError as error:
                if error.errno != errno.EBUSY or not wait or time.monotonic() > deadline_s:
                    raise
            wait(BUSY_PAUSE_S)
