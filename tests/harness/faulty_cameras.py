"""Cameras with the faults that real ones have, each a fake at the wire, driven by real processes."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

import oculo
from oculo_sim import device, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig
from tests.harness.fakes import onvif, servos, visca
from tests.harness.fakes.onvif import CONTINUOUS, RELATIVE
from tests.harness.system import system
from tests.harness.waiting import until


def _visca(line=visca.tcp, **faults):
    return lambda head: line(visca.Camera(head, **faults))


def _onvif(*advertises, **faults):
    return lambda head: onvif.http(onvif.Camera(head, advertises or onvif.ALL, **faults))


def _coarse_feetechs(head):
    bus = servos.Feetechs(head)
    for servo in (1, 2):
        bus.set(servo, "phase", 8)
    return servos.serial(bus)


@dataclass
class Faulty:
    wire: object
    rig: dict = field(default_factory=dict)
    start_deg: tuple = (0, 0)


FAULTY = {
    "VISCA, starts 3 s late": Faulty(_visca(), {"start_s": 3}),
    "ONVIF, starts 3 s late": Faulty(_onvif(), {"start_s": 3}),
    "ONVIF, starts 2 s late, and Stop cancels": Faulty(_onvif(stop_cancels=True), {"start_s": 2}),
    "ONVIF pulses, start 2 s late": Faulty(_onvif(CONTINUOUS, tells_position=False), {"start_s": 2}),
    "VISCA over TCP, answers 2 s late": Faulty(_visca(answer_s=2)),
    "VISCA over UDP, answers 0.9 s late": Faulty(_visca(visca.udp, answer_s=0.9)),
    "ONVIF, answers 2 s late": Faulty(_onvif(answer_s=2)),
    "VISCA, shows 12 s late": Faulty(_visca(), {"delay_s": 12}),
    "VISCA, shows 3 s late": Faulty(_visca(), {"delay_s": 3}),
    "VISCA, starts 3 s, answers 2 s and shows 12 s late": Faulty(
        _visca(answer_s=2), {"start_s": 3, "delay_s": 12}
    ),
    "VISCA, tilt runs backwards": Faulty(_visca(), {"fold_deg": 12}),
    "VISCA, refuses Stop": Faulty(_visca(needs_cancel=True)),
    "ONVIF, false position": Faulty(_onvif(false_position=(0.5, 0)), start_deg=(-60, 0)),
    "ONVIF, RelativeMove runs on": Faulty(_onvif(RELATIVE, CONTINUOUS, relative_runs_on=True)),
    "ONVIF, in steps": Faulty(_onvif(scale=4000), start_deg=(30, 0)),
    "ONVIF, in steps that it calls -1 to 1": Faulty(_onvif(scale=4000, lists_space=False)),
    "ONVIF, pan wraps": Faulty(_onvif(wraps=True), {"travel_deg": (9000, 45)}, (175, 0)),
    "ONVIF, passing faults and Digest": Faulty(_onvif(digest="SHA-256", passing_faults={"AbsoluteMove": 4})),
    "Feetech, speed in fifties": Faulty(_coarse_feetechs),
}


@dataclass
class Trial:
    head: SimulatedHead
    client: object
    supervisor: object
    stray_deg: float = 0.0
    """The furthest that either motor has been from where it began."""

    def look(self, random):
        """At a point towards where it began. Gives the result, and its true miss in pixels and in degrees."""
        head = self.head
        towards = np.where(head.pixel_of(self.ahead) > head.rig.centre, 1, -1)
        pixel = head.rig.centre + towards * random.uniform((40, 30), (220, 160))
        target, looked = head.direction_of(pixel), self.client.look(*pixel)
        off_deg = np.degrees(np.arccos(min(target @ head.direction_of(head.rig.centre), 1)))
        return looked, head.miss_px(target), float(off_deg)

    def __post_init__(self):
        self.ahead, self.began_deg = self.head.direction_of(self.head.rig.centre), self.head.motor_deg


@contextmanager
def trial(home, name, scene="generated"):
    faulty = FAULTY[name]
    head = SimulatedHead(Rig(fps=8, **faulty.rig), world.load(scene))
    head.go(faulty.start_deg, 1e9)
    until(lambda: not head.remaining_s)
    services, done = ["broker", "camera", "motor", "learner"], threading.Event()
    with (
        device.serving(head) as served,
        faulty.wire(head) as url,
        system(home, services, camera=served.camera_url, motor=url) as (_, supervisor),
        oculo.connect(home=home) as client,
    ):
        until(lambda: client.status().ready, 60)
        made = Trial(head, client, supervisor)

        def watch():
            while not done.wait(0.02):
                made.stray_deg = max(made.stray_deg, *np.abs(head.motor_deg - made.began_deg))

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield made
        finally:
            done.set()
