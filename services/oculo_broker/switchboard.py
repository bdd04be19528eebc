"""The broker's decisions: who is alive, and where each message goes. No socket and no clock."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from oculo import wire
from oculo.errors import OculoError
from oculo.messages.broker import SILENCE_S, Goodbye, Hello, ListServices, ServiceInfo, Services, Welcome
from oculo_broker.access import Grant

MAX_PEERS = 4096
MAX_UNANSWERED = 256
"""For each service. Past this its callers are refused, so that a deaf one costs bounded memory."""
REMEMBER_S = 24 * 3600
"""How long a silent service is still reported, as down."""

ServiceKey = tuple[str, str | None, str]


@dataclass
class Peer:
    address: bytes
    grant: Grant
    head: str | None
    hello: Hello
    heard_s: float
    unanswered: dict[int, tuple[bytes, wire.Header]] = field(default_factory=dict)
    """The caller and header of each command that it owes an answer to, by the id that it was given."""

    @property
    def key(self) -> ServiceKey:
        return self.hello.service or "", self.head, self.hello.instance


class Switchboard:
    def __init__(self, send: Callable[[bytes, list[bytes]], bool], metrics_url: str = "") -> None:
        """`send(address, frames)` says whether the message could be queued."""
        self._send = send
        self.metrics_url = metrics_url
        self._boot = secrets.token_hex(8)
        self._peers: dict[bytes, Peer] = {}
        self._services: dict[ServiceKey, Peer] = {}
        self._last_id = 0

    def receive(self, address: bytes, grant: Grant, frames: list[bytes], now_s: float) -> None:
        """Raises OculoError for a message that it refuses, having told the sender where it could."""
        header, body = wire.split(frames)
        try:
            header.check(now_s)
            if len(body) > wire.MAX_BODY_BYTES:
                raise OculoError(f"The body is over the limit of {wire.MAX_BODY_BYTES} bytes.", "invalid")
            if header.kind == "command":
                self._command(address, grant, header, body, now_s)
            elif peer := self._peers.get(address):
                (self._event if header.kind == "event" else self._answer)(peer, header, body)
        except OculoError as error:
            if header.kind == "command":
                self._send(address, header.refuse(error))
            raise

    def sweep(self, now_s: float) -> None:
        for peer in [peer for peer in self._peers.values() if now_s - peer.heard_s > SILENCE_S]:
            self._drop(peer)
        self._services = {key: p for key, p in self._services.items() if now_s - p.heard_s < REMEMBER_S}

    def services(self) -> list[tuple[ServiceInfo, str]]:
        """Each service, with its latest metrics."""
        listed = [
            (ServiceInfo(service="broker", head=None, instance="main", pid=os.getpid(), alive=True), "")
        ]
        for (service, head, instance), peer in list(self._services.items()):
            alive = self._alive(peer)
            info = ServiceInfo(service=service, head=head, instance=instance, pid=peer.hello.pid, alive=alive)
            listed.append((info, peer.hello.metrics if alive else ""))
        return listed

    def _alive(self, peer: Peer) -> bool:
        return self._peers.get(peer.address) is peer

    def _command(self, address: bytes, grant: Grant, header: wire.Header, body: bytes, now_s: float) -> None:
        if not grant.may_call(header.service, header.head):
            raise OculoError(f"This key may not send {header.topic} for head '{header.head}'.", "forbidden")
        if header.topic == Hello.topic:
            self._greet(address, grant, header.head, wire.unpack(Hello, body), now_s)
            self._send(address, header.answer(Welcome(boot=self._boot, clock_s=now_s)))
        elif header.topic == ListServices.topic:
            visible = [
                info for info, _ in self.services() if grant.head is None or info.head in (None, grant.head)
            ]
            self._send(address, header.answer(Services(services=visible, metrics_url=self.metrics_url)))
        else:
            self._forward(address, header, body)

    def _greet(self, address: bytes, grant: Grant, own_head: str, hello: Hello, now_s: float) -> None:
        head = None if hello.every_head else own_head
        if hello.service and not grant.may_serve(hello.service, head):
            raise OculoError(f"This key may not serve as the {hello.service} of '{own_head}'.", "forbidden")
        peer = Peer(address, grant, head, hello, now_s)
        known = self._peers.get(address)
        if known and known.key == peer.key:
            known.hello, known.heard_s, known.grant = hello, now_s, grant
            if hello.service and not self._alive(self._services.setdefault(peer.key, known)):
                self._services[peer.key] = known
            return
        if max(len(self._peers), len(self._services)) >= MAX_PEERS:
            raise OculoError(f"The broker already has {MAX_PEERS} peers.", "busy")
        if known:
            self._drop(known)
        self._peers[address] = peer
        if hello.service:
            # The newcomer takes over at once: it is usually the restart of one that died without a word.
            self._services[peer.key] = peer

    def _forward(self, caller: bytes, header: wire.Header, body: bytes) -> None:
        keys = [(header.service, head, "main") for head in (header.head, None)]
        peer = next((p for key in keys if (p := self._services.get(key)) and self._alive(p)), None)
        if peer:
            if len(peer.unanswered) >= MAX_UNANSWERED:
                raise OculoError(f"The {header.service} is too busy. Try again.", "busy")
            self._last_id += 1
            relayed = header.model_copy(update={"id": self._last_id, "echo_s": peer.hello.clock_s})
            if self._send(peer.address, [wire.pack(relayed), body]):
                peer.unanswered[relayed.id] = caller, header
                return
        raise OculoError(
            f"No {header.service} is running for head '{header.head}'. See `oculo status`.", "unavailable"
        )

    def _answer(self, peer: Peer, header: wire.Header, body: bytes) -> None:
        if asked := peer.unanswered.pop(header.id, None):
            caller, command = asked
            answer = command.model_copy(update={"kind": header.kind, "echo_s": None})
            self._send(caller, [wire.pack(answer), body])

    def _event(self, peer: Peer, header: wire.Header, body: bytes) -> None:
        if header.topic == Goodbye.topic:
            self._drop(peer)
            if self._services.get(peer.key) is peer:
                del self._services[peer.key]
        elif peer.grant.may_serve(header.service, header.head):
            frames = [wire.pack(header), body]
            for listener in self._peers.values():
                wanted = header.topic in listener.hello.topics and listener.head in (None, header.head)
                if wanted and listener.grant.may_call(header.service, header.head):
                    self._send(listener.address, frames)

    def _drop(self, peer: Peer) -> None:
        del self._peers[peer.address]
        for caller, command in peer.unanswered.values():
            error = OculoError(
                f"The {command.service} went away before it answered. Try again.", "unavailable"
            )
            self._send(caller, command.refuse(error))
        peer.unanswered.clear()
