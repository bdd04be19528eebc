"""Stands in for Linux's /dev/i2c-1, beneath Adafruit's libraries: each transfer goes to a fake chip's socket.

Python runs this by itself in any process that has this folder on its PYTHONPATH.
"""

import ctypes
import errno
import os
import socket

from Adafruit_PureIO import smbus

VARIABLE = "FAKE_I2C_SOCKET"


class Device:
    def __init__(self, path, *_, **__):
        if path != "/dev/i2c-1":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        self.address = 0

    def fileno(self):
        return self

    def write(self, data):
        self.transfer(self.address, bytes(data), 0)
        return len(data)

    def read(self, length):
        return self.transfer(self.address, b"", length)

    def close(self):
        pass

    @staticmethod
    def transfer(address, written, read_length):
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(os.environ[VARIABLE])
            line.sendall(bytes([address, read_length]) + written)
            if not (reply := line.recv(256)):
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return reply[1:]


def ioctl(device, request, argument):
    if request == smbus.I2C_SLAVE:
        device.address = argument
    else:
        write, read = argument.msgs[0], argument.msgs[1]
        data = device.transfer(write.addr, ctypes.string_at(write.buf, write.len), read.len)
        ctypes.memmove(read.buf, data, read.len)


if __name__ == "sitecustomize":
    smbus.open, smbus.ioctl = Device, ioctl
