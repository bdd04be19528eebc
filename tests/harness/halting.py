"""A simulated head that is being driven through real processes, and the ways in which that can end."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

import psutil

from oculo import settings
from oculo.bus.connection import Bus
from oculo.bus.endpoint import locate
from oculo.messages.motor import GetMotorState, Stop
from oculo_sim.head import SimulatedHead
from tests.harness.fakes import onvif, servos, uvc, visca
from tests.harness.fakes.heads import unseen_head
from tests.harness.fakes.link import link_to
from tests.harness.system import OCULO, alive, environment
from tests.harness.waiting import until

PURSUER = """
import sys, time
from oculo import settings
from oculo.bus.connection import Bus
from oculo.errors import OculoError
from oculo.messages.motor import Drive, GetMotorState
with Bus(settings.load()) as bus:
    state = bus.call(GetMotorState())
    for line in sys.stdin:
        try:
            state = bus.call(GetMotorState())
            while True:
                echo = {"boot": state.boot, "moves": state.moves, "clock_s": state.clock_s}
                state = bus.call(Drive(velocity=(0.5, 0), zoom=0.125 * bool(state.speeds.zoom), **echo))
                time.sleep(0.04)
        except OculoError as error:
            print(error.code, flush=True)
"""
"""Stands in for the learner: for each line that it is given, it drives until it is refused."""

DEVICES = {
    "visca-tcp": (lambda head: visca.tcp(visca.Camera(head)), ""),
    "visca-one-client": (lambda head: visca.tcp(visca.Camera(head, one_client=True)), ""),
    "visca-udp": (lambda head: visca.udp(visca.Camera(head), header=True), ""),
    "visca-serial": (lambda head: visca.serial(visca.Camera(head)), ""),
    "onvif": (
        lambda head: onvif.http(onvif.Camera(head, heeds_speed=True, timeouts="ignores")),
        "?mode=absolute",
    ),
    "uvc": (lambda head: uvc.usb(uvc.Camera(head, speeds=(-120, 120))), ""),
    "dynamixel": (lambda head: servos.serial(servos.Dynamixels(head)), "?pan=0,4095"),
}


@dataclass
class Pursuit:
    bus: Bus
    head: SimulatedHead
    motor: psutil.Popen
    pursuer: subprocess.Popen
    link: Event

    def start(self):
        before = self.head.motor_deg[0]
        print(file=self.pursuer.stdin, flush=True)
        until(lambda: self.head.motor_deg[0] > before + 0.5, 10)

    def end(self, how):
        """Gives the seconds until the head came to rest. It has no inertia, and obeys at once."""
        begun_s = time.monotonic()
        {
            "stop": lambda: self.bus.call(Stop()),
            "learner killed": self.pursuer.kill,
            "link cut": self.link.clear,
            "motor killed": self.motor.kill,
            "motor frozen": self.motor.suspend,
        }[how]()
        until(lambda: self.rest_s() < time.monotonic() - 0.25, 8)
        return max(self.rest_s() - begun_s, 0)

    def rest_s(self):
        return max(motor.arrival_s for motor in (*self.head._motors, self.head._zoom_motor))


@contextmanager
def motor_service(bus, home, url, broker):
    command = [*OCULO, "serve", "motor", "--motor", url, "--broker", broker]
    with psutil.Popen(command, env=environment(home)) as motor:
        try:
            until(lambda: alive(bus).get("motor") == motor.pid and bus.call(GetMotorState(), timeout_s=1), 60)
            yield motor
        finally:
            if motor.poll() is None:
                motor.send_signal(signal.SIGCONT)
                motor.terminate()


@contextmanager
def pursuit(bus, box, robot, device):
    """`box` is the home of a running broker, and `robot` one for the motor service."""
    head, (fake, query) = unseen_head(speed_deg_s=10, zoom=10, zoom_s=10), DEVICES[device]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        fake(head) as url,
        link_to(locate(settings.load(home=box)).broker) as (port, link),
        motor_service(bus, robot, url + query, f"tcp://127.0.0.1:{port}") as motor,
        subprocess.Popen([sys.executable, "-c", PURSUER], env=environment(box), **pipes) as pursuer,
    ):
        try:
            yield Pursuit(bus, head, motor, pursuer, link)
        finally:
            pursuer.kill()
            link.set()
