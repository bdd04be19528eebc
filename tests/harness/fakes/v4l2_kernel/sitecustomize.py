"""Stands in for V4L2's controls, at the ioctl: each request on the fake node goes to a fake camera's socket.

Python runs this by itself in any process that has this folder on its PYTHONPATH.
"""

import ctypes
import fcntl
import json
import os
import socket
import struct

VARIABLE = "FAKE_UVC_NODE"
QUERYCTRL, G_EXT_CTRLS, S_EXT_CTRLS = 0xC0445624, 0xC0205647, 0xC0205648
"""On a 64-bit machine."""

_real = fcntl.ioctl


def ioctl(file, request, *rest):
    node = os.environ.get(VARIABLE)
    if not (node and isinstance(file, int) and os.path.realpath(f"/proc/self/fd/{file}") == node):
        return _real(file, request, *rest)
    argument = memoryview(rest[0]).cast("B")
    if request == QUERYCTRL:
        struct.pack_into("4iI", argument, 40, *_ask(node, "query", *struct.unpack_from("I", argument)))
        return 0
    _, count, address = struct.unpack("II12xP", argument)
    controls = (ctypes.c_char * (20 * count)).from_address(address)
    values = list(struct.iter_unpack("=I8xi4x", controls))
    for index, value in enumerate(_ask(node, {G_EXT_CTRLS: "get", S_EXT_CTRLS: "set"}[request], values)):
        struct.pack_into("i", controls, 20 * index + 12, value)
    return 0


def _ask(node, *request):
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(f"{node}.socket")
        line.sendall(json.dumps(request).encode())
        reply = json.loads(line.recv(1024))
    if isinstance(reply, int):
        raise OSError(reply, os.strerror(reply))
    return reply


if __name__ == "sitecustomize":
    fcntl.ioctl = ioctl
