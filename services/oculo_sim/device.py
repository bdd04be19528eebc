"""Puts a simulated head on the network."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from oculo_sim import people, presets, world
from oculo_sim.head import SimulatedHead
from oculo_sim.mjpeg_server import MjpegServer
from oculo_sim.visca_server import ViscaServer


@dataclass(frozen=True)
class Device:
    head: SimulatedHead
    camera_url: str
    motor_url: str


def named_head(rig_name: str, world_name: str) -> SimulatedHead:
    rig = presets.preset(rig_name)
    scene = people.stage(people.stroll_on_stage()) if world_name == "stage" else world.load(world_name)
    return SimulatedHead(rig, scene)


@contextmanager
def serving(
    head: SimulatedHead, host: str = "127.0.0.1", camera_port: int = 0, motor_port: int = 0
) -> Iterator[Device]:
    """Serves MJPEG and VISCA from threads of this process. Port 0 takes a free one."""
    with ExitStack() as stack:
        camera = stack.enter_context(MjpegServer(head, (host, camera_port)))
        motor = stack.enter_context(ViscaServer(head, (host, motor_port)))
        for server in (camera, motor):
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
        camera_url = f"http://{host}:{camera.server_address[1]}/stream"
        yield Device(head, camera_url, f"visca+tcp://{host}:{motor.server_address[1]}")
