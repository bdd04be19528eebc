"""Frigate's moves through the ONVIF server and real processes, on simulated heads. About 6 minutes.

The peer is the head itself: its own travel, and its stream's delay, are the least that a move could take.
"""

import dataclasses
import gc
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import requests
from requests.auth import HTTPDigestAuth

from oculo.messages.learner import LookEnded
from oculo_sim import presets, world
from oculo_sim.head import SimulatedHead
from tests.harness.fakes import onvif
from tests.harness.onvif_clients import Frigate, served

MOVES = 40
STATUS = (
    '<Envelope xmlns="http://www.w3.org/2003/05/soap-envelope"><Body>'
    '<GetStatus xmlns="http://www.onvif.org/ver20/ptz/wsdl"><ProfileToken>default</ProfileToken></GetStatus>'
    "</Body></Envelope>"
)
CASES = {
    "VISCA": presets.preset("level"),
    "VISCA, 0.3 s late": dataclasses.replace(presets.preset("mirrored"), delay_s=0.3),
    "VISCA, cheap": presets.preset("cheap"),
    "pulses": presets.preset("level"),
}


def spread(values, scale=1):
    return " / ".join(f"{scale * each:.1f}" for each in np.percentile(values, (50, 95, 100)))


def measure(name, rig):
    head, random = SimulatedHead(rig, world.load("generated")), np.random.default_rng(1)
    pulsed = onvif.Camera(head, (onvif.CONTINUOUS,), tells_position=False, jitter=0.1)
    with (
        tempfile.TemporaryDirectory() as home,
        onvif.http(pulsed) if name == "pulses" else nullcontext() as url,
        served(Path(home), head, url) as (client, _),
        Frigate(login := client.onvif()) as frigate,
    ):
        client.learn()
        frigate.set_up()
        gc.disable()  # A collection would stall the simulator and the client, which share this process.
        looks = (event.result for event in client.events(timeout_s=5) if isinstance(event, LookEnded))
        misses_px, extras_s, polls_s, saccades, firsts = [], [], [], [], []
        for number in range(MOVES):
            # Every fourth is of 10 px. The others stay within the head's travel.
            way = np.exp(2j * np.pi * random.random())
            pixel = rig.centre + 10 * np.array([way.real, way.imag])
            if number % 4:
                pixel = random.uniform((0, 0), (rig.width - 1, rig.height - 1))
            start_deg = head.motor_deg
            moved, miss_px = frigate.centre(head, pixel)
            saccades.append(next(looks).saccades)
            if saccades[-1] == 1:
                travel_s = np.abs(head.motor_deg - start_deg).max() / rig.speed_deg_s
                extras_s.append(moved.seconds - travel_s - rig.delay_s)
            misses_px.append(miss_px)
            polls_s += moved.polls_s
            firsts.append(moved.first_poll)
            if np.abs(head.motor_deg).max() > 12:
                frigate.go_home()
        frigate.go_home()
        a, b = frigate.calibrate()
        with requests.Session() as plain:
            plain.auth, resting_s = HTTPDigestAuth(login.user, login.password), []
            for _ in range(300):
                asked_s = time.monotonic()
                plain.post(f"http://{login.host}:{login.port}/onvif/ptz_service", STATUS).raise_for_status()
                resting_s.append(time.monotonic() - asked_s)
    print(f"{name} (median / 95% / worst)")
    print(f"  miss at IDLE: {spread(misses_px)} px; one saccade in {saccades.count(1)} of {MOVES}")
    print(
        f"  beyond travel and delay: {spread(extras_s, 1000)} ms; MOVING at once in {firsts.count('MOVING')}"
    )
    print(f"  status: {spread(polls_s, 1000)} ms during moves, {spread(resting_s, 1000)} ms at rest")
    print(f"  Frigate's calibration: a = {a:.2f} s, b = {b:.3f}", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        measure(case, CASES[case])
