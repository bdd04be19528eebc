"""Every kind of head, by name: `with HEADS[name](simulated_head) as motor_url`."""

import numpy as np

from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig
from oculo_sim.world import World
from tests.harness.fakes import onvif, pca9685, servos, uvc, visca

HEADS = {
    "visca-tcp": lambda head: visca.tcp(visca.Camera(head)),
    "visca-udp": lambda head: visca.udp(visca.Camera(head, (5, 5))),
    "visca-sony": lambda head: visca.udp(visca.Camera(head, (5, 4), one_speed=True), header=True),
    "visca-serial": lambda head: visca.serial(visca.Camera(head)),
    "onvif-absolute": lambda head: onvif.http(onvif.Camera(head)),
    "onvif-relative": lambda head: onvif.http(onvif.Camera(head, (onvif.RELATIVE, onvif.CONTINUOUS))),
    "onvif-pulses": lambda head: onvif.http(onvif.Camera(head, (onvif.CONTINUOUS,), tells_position=False)),
    "uvc": lambda head: uvc.usb(uvc.Camera(head)),
    "uvc-echoing": lambda head: uvc.usb(uvc.Camera(head, echoes=True, asleep=True)),
    "dynamixel": lambda head: servos.serial(servos.Dynamixels(head)),
    "feetech": lambda head: servos.serial(servos.Feetechs(head)),
    "pca9685": lambda head: pca9685.i2c(pca9685.Chip(head)),
}


def unseen_head(**rig):
    """For tests that watch the motors and never the picture."""
    return SimulatedHead(
        Rig(**{"speed_deg_s": 400, "drives": True} | rig), World(np.zeros((4, 8, 3), np.uint8))
    )
