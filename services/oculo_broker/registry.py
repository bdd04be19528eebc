"""Who is on the bus, and which of them provides each service. No socket and no clock."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from oculo.bus import wire
from oculo.errors import Code, OculoError
from oculo.messages.broker import Hello
from oculo_broker.auth.grants import Grant

MAX_PEERS = 4096
MAX_PEERS_PER_KEY = 128
"""So that one enrolled machine can't crowd out the rest."""
MAX_METRICS_CHARACTERS = 64_000_000
"""Of all services together. Past this, a heartbeat counts and its metrics are left out."""
MAX_SILENT = 1024
REMEMBER_S = 24 * 3600
"""How many silent services are still reported, as down, and for how long."""

Delivery = Literal["queued", "choked", "gone"]


class ServiceId(NamedTuple):
    """Names a service, whichever process provides it."""

    service: str
    head: str | None
    instance: str


class Pending(NamedTuple):
    """A command that has yet to be answered."""

    caller: bytes
    caller_key: str
    command: wire.Header
    sent_s: float


@dataclass
class Tenure:
    """A learner's spell as the owner of one head."""

    term: int
    needed_s: float
    """When the head last had a command, or was reported as open."""
    opened: bool = False


@dataclass
class Peer:
    address: bytes
    key: str
    head: str | None
    """None for a peer of every head."""
    hello: Hello
    """The latest, less its metrics."""
    heard_s: float
    instance: str
    metrics: str = ""
    alive: bool = True
    connects: int = 1
    """How often a process has joined as this service."""
    term: int | None = None
    """For a service: names this spell as its owner."""
    tenures: dict[str, Tenure] = field(default_factory=dict)
    """For a learner: by head."""
    stop_ids: dict[str, int] = field(default_factory=dict)
    """For a motor: the id under which it was sent the stop that is in force, by head."""
    round_trip_s: float | None = None
    unanswered: dict[int, Pending] = field(default_factory=dict)
    """The commands that it owes an answer to, by the id that it was given."""

    @property
    def service_id(self) -> ServiceId | None:
        return ServiceId(self.hello.service, self.head, self.instance) if self.hello.service else None

    @property
    def shares_heads(self) -> bool:
        return self.hello.service == "learner" and self.head is None

    @property
    def overloaded(self) -> bool:
        return self.alive and self.hello.share.overloaded

    def is_process_of(self, other: "Peer") -> bool:
        return (
            self.key == other.key and bool(self.hello.process) and self.hello.process == other.hello.process
        )

    def owes(self, head: str) -> bool:
        return any(pending.command.head == head for pending in self.unanswered.values())


class Registry:
    def __init__(self) -> None:
        self.peers: dict[bytes, Peer] = {}
        self.services: dict[ServiceId, Peer] = {}
        """The latest provider of each, alive or not."""
        self.learners: dict[bytes, Peer] = {}
        """The peers that share the heads."""
        self._per_key: Counter[str] = Counter()
        self._metrics_characters = 0

    def add(self, peer: Peer, grant: Grant) -> None:
        """Each service has one owner, which keeps its place for as long as it is connected."""
        if len(self.peers) >= MAX_PEERS:
            raise OculoError(f"The broker already has {MAX_PEERS} peers.", Code.BUSY)
        if grant.role != "box" and self._per_key[peer.key] >= MAX_PEERS_PER_KEY:
            raise OculoError(f"This key already has {MAX_PEERS_PER_KEY} connections.", Code.BUSY)
        if service_id := peer.service_id:
            if earlier := self.services.get(service_id):
                if earlier.alive:
                    whose = f" of '{service_id.head}'" if service_id.head else ""
                    raise OculoError(
                        f"Another process is already the {service_id.service}{whose}. "
                        "This one waits, and takes over if that one goes.",
                        Code.BUSY,
                    )
                peer.connects += earlier.connects
            self.services[service_id] = peer
        self.peers[peer.address] = peer
        if peer.shares_heads:
            self.learners[peer.address] = peer
        self._per_key[peer.key] += 1

    def refresh(self, peer: Peer, hello: Hello, now_s: float) -> None:
        peer.hello, peer.heard_s = hello.model_copy(update={"metrics": ""}), now_s
        if peer.service_id:
            self._keep_metrics(peer, peer.metrics if hello.metrics is None else hello.metrics)

    def remove(self, peer: Peer, *, for_good: bool = False) -> None:
        """Its service is reported as down, unless it goes `for_good`."""
        del self.peers[peer.address]
        self.learners.pop(peer.address, None)
        peer.tenures.clear()
        self._per_key[peer.key] -= 1
        self._keep_metrics(peer, "")
        peer.alive = False
        if for_good and (service_id := peer.service_id) and self.services.get(service_id) is peer:
            del self.services[service_id]

    def provider(self, service: str, head: str) -> Peer | None:
        """Of a service that one process provides."""
        holders = (self.services.get(ServiceId(service, served, "main")) for served in (head, None))
        return next((peer for peer in holders if peer and peer.alive and not peer.shares_heads), None)

    def forget(self, now_s: float) -> None:
        silent = [(service_id, peer.heard_s) for service_id, peer in self.services.items() if not peer.alive]
        for rank, (service_id, heard_s) in enumerate(sorted(silent, key=lambda pair: -pair[1])):
            if rank >= MAX_SILENT or now_s - heard_s > REMEMBER_S:
                del self.services[service_id]

    def _keep_metrics(self, peer: Peer, text: str) -> None:
        others = self._metrics_characters - len(peer.metrics)
        peer.metrics = text if others + len(text) <= MAX_METRICS_CHARACTERS else ""
        self._metrics_characters = others + len(peer.metrics)
