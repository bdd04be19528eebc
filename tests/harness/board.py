"""The broker's router, with a clock and connections that the test holds."""

import tempfile
from collections import defaultdict
from pathlib import Path

import msgpack

from oculo.errors import OculoError
from oculo.storage.stops import held_by_broker
from oculo_broker.auth.grants import EVERYTHING, Grant
from oculo_broker.held_stops import HeldStops
from oculo_broker.router import Router
from tests.harness.broker import frames


class Board:
    """A peer's address is its key's name, and then anything after a slash."""

    def __init__(self):
        self.now_s, self.inboxes, self.gone = 100.0, defaultdict(list), set()
        self.grants = {
            "box": EVERYTHING,
            "pi": Grant(name="pi", role="robot", head="door"),
            "operator": Grant(name="operator", role="operator"),
            "laptop": Grant(name="laptop", role="jobs"),
            "tower": Grant(name="tower", role="worker"),
            "rack": Grant(name="rack", role="learner"),
        }
        self.home = tempfile.TemporaryDirectory()
        self.restart()

    def restart(self):
        stops = HeldStops(held_by_broker(Path(self.home.name)))
        self.router = Router(self._deliver, self.grants.get, stops, self.now_s)

    def _deliver(self, address, message):
        if address.decode() in self.gone:
            return "gone"
        header, body = map(msgpack.unpackb, message)
        self.inboxes[address.decode()].append(header | {"body": body})
        return "queued"

    def send(self, peer, topic, body=None, key=None, **header):
        """Gives the code of the refusal, if there is one."""
        try:
            message = frames(topic, body, **{"head": "door"} | header)
            self.router.receive(peer.encode(), key or peer.partition("/")[0], message, self.now_s)
        except OculoError as error:
            return error.code
        return None

    def hello(self, peer, head="door", **hello):
        return self.send(peer, "broker.hello", hello, head=head)

    def heard(self, peer):
        """All that it was sent since last asked, but for welcomes."""
        return [message for message in self.inboxes.pop(peer, []) if message["topic"] != "broker.hello"]

    def wait(self, seconds):
        self.now_s += seconds
        self.router.sweep(self.now_s)

    def services(self, peer="box/asker"):
        self.send(peer, "broker.services")
        (answer,) = self.heard(peer)
        return {(info["service"], info["head"]): info["alive"] for info in answer["body"]["services"][1:]}
