"""A real system on a simulated head, for the console's and the client's tests."""

import json
import os
import signal
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np

import oculo
from oculo import settings
from oculo.bus.service import Service
from oculo.client import Client
from oculo.errors import OculoError
from oculo.messages.broker import ListServices
from oculo.messages.learner import Learn
from oculo_cli.supervisor import Supervisor
from oculo_sim import device, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import Rig
from tests.harness.system import alive, frozen, system
from tests.harness.waiting import until

HEAD_SERVICES = ["broker", "camera", "motor", "learner"]
HEAD = "/api/v1/heads/default"


@dataclass
class Running:
    home: Path
    head: SimulatedHead
    client: Client
    supervisor: Supervisor

    def ready(self):
        return until(lambda: (status := self.client.status()).ready and status)

    def reset(self):
        """Idle, released and looking ahead, whatever the last test did."""
        self.ready()
        self.client.resume()
        until(lambda: self.client.follow("off") is None)
        ahead = self.head.rig.rays(self.head.rig.centre) @ self.head.rig.orientation(np.zeros(2)).T
        while self.head.miss_px(ahead) > 100:
            self.client.look(*np.clip(self.head.pixel_of(ahead), 40, 440))

    def kill(self, service):
        os.kill(alive(self.client.bus)[service], signal.SIGKILL)
        until(lambda: service not in alive(self.client.bus))

    def revive(self, service):
        until(lambda: self.supervisor.tend() or service in alive(self.client.bus))

    def frozen(self, service):
        """Its process hangs, with its sockets open."""
        return frozen(alive(self.client.bus)[service])

    @contextmanager
    def hanging_head(self, name):
        """Another head, which never finishes learning. Yields the commands that it is holding."""
        held, released = [], threading.Event()

        def hang(command, _):
            held.append(command)
            released.wait()
            raise OculoError("Released.")

        with Service("learner", settings.load(home=self.home, head=name)) as learner:
            learner.handle(Learn, hang)
            until(lambda: any(info.head == name for info in learner.call(ListServices()).services))
            try:
                yield held
            finally:
                released.set()


@contextmanager
def running(home, *more_services, head=None, **flags):
    head = head or SimulatedHead(Rig(fps=20), world.load("generated"))
    services = [*HEAD_SERVICES, *more_services]
    with (
        device.serving(head) as simulator,
        system(home, services, camera=simulator.camera_url, motor=simulator.motor_url, **flags) as (
            _,
            supervisor,
        ),
        oculo.connect(home=home) as client,
    ):
        started = Running(home, head, client, supervisor)
        started.ready()
        yield started


def in_background(call):
    """Returns a function that waits for the call, and gives its result or its exception."""
    outcome = []

    def run():
        try:
            outcome.append(call())
        except Exception as error:
            outcome.append(error)

    threading.Thread(target=run, daemon=True).start()
    return lambda: until(lambda: outcome)[0]


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Console:
    """Speaks to the console as a program does. A header given as None is left out."""

    def __init__(self, url):
        self.address = urlsplit(url)
        self.url = f"http://{self.address.netloc}"
        self.token = parse_qs(self.address.query)["token"][0]

    def ask(self, path, body=None, method=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        connection = HTTPConnection(self.address.netloc, timeout=30)
        try:
            connection.request(
                method or ("GET" if body is None else "POST"),
                path,
                json.dumps(body) if isinstance(body, dict) else body,
                {name: value for name, value in headers.items() if value is not None},
            )
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def clock(self):
        """The header by which a command shows how old the picture was that prompted it."""
        return {"Oculo-Clock": self.ask("/api/v1/heads").headers["Oculo-Clock"]}

    def order(self, command, **fields):
        return self.ask(f"{HEAD}/{command}", fields)
