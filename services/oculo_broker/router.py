"""Routing: which messages are refused, and where the others go. No socket and no clock."""

import os
import secrets
from collections.abc import Callable

from oculo.bus import wire
from oculo.errors import Code, OculoError
from oculo.messages.broker import SILENCE_S, Goodbye, Hello, ListServices, ServiceInfo, Services, Welcome
from oculo_broker.auth.grants import Grant
from oculo_broker.registry import Delivery, Peer, Pending, Registry

MAX_UNANSWERED = 256
"""For each service. Past this its callers are refused, so that a deaf one costs bounded memory."""
GIVE_UP_S = 2 * 3600
"""Longer than any command takes. An answer that was lost must not hold its place for ever."""


class Router:
    def __init__(
        self,
        send: Callable[[bytes, list[bytes]], Delivery],
        grant_of: Callable[[str], Grant | None],
        started_s: float = 0.0,
    ) -> None:
        """`grant_of(key)` is called for each message, coming or going, so that revoking bites at once."""
        self._send, self._grant_of, self._started_s = send, grant_of, started_s
        self.registry = Registry()
        self.metrics_url = ""
        self._boot = secrets.token_hex(8)
        # Not from 0: an answer that was owed to the broker before this one must not fit a new command.
        self._last_id = secrets.randbits(62)

    def receive(self, address: bytes, key: str, frames: list[bytes], now_s: float) -> None:
        """Raises OculoError for a message that it refuses, having told the sender where it could."""
        header, body = wire.split(frames)
        try:
            if not (grant := self._grant_of(key)):
                raise OculoError("This key has been revoked. Enrol the machine again.", Code.FORBIDDEN)
            header.check(now_s)
            if len(body) > wire.MAX_BODY_BYTES:
                raise OculoError(f"The body is over the limit of {wire.MAX_BODY_BYTES} bytes.", Code.INVALID)
            peer = self.registry.peers.get(address)
            if peer and peer.key != key:  # A connection may choose its address, and so a dead peer's.
                self._drop(peer)
                peer = None
            if header.kind == "command":
                self._command(Pending(address, key, header, now_s), grant, body)
            elif peer and header.kind == "event":
                self._event(peer, grant, header, body)
            elif peer:
                self._answer(peer, header, body, now_s)
        except OculoError as error:
            if header.kind == "command":
                self._send(address, header.refuse(error))
            raise

    def sweep(self, now_s: float) -> None:
        for peer in list(self.registry.peers.values()):
            revoked = not self._grant_of(peer.key)
            if revoked or now_s - peer.heard_s > SILENCE_S:
                self._drop(peer, for_good=revoked)
            for stale in [
                each for each, pending in peer.unanswered.items() if now_s - pending.sent_s > GIVE_UP_S
            ]:
                del peer.unanswered[stale]
        self.registry.forget(now_s)

    def _command(self, pending: Pending, grant: Grant, body: bytes) -> None:
        header = pending.command
        if not grant.may_call(header.service, header.head):
            raise OculoError(
                f"{_describe(grant)} may not send {header.topic} to '{header.head}'.", Code.FORBIDDEN
            )
        if header.topic == Hello.topic:
            self._greet(pending, grant, wire.unpack(Hello, body))
        elif header.topic == ListServices.topic:
            self._send(pending.caller, header.answer(self._services(grant)))
        elif header.service == "broker":
            raise OculoError(f"The broker has no command {header.topic}.", Code.INVALID)
        else:
            self._forward(pending, body)

    def _greet(self, pending: Pending, grant: Grant, hello: Hello) -> None:
        head = None if hello.every_head else pending.command.head
        if hello.service and not grant.may_serve(hello.service, head):
            whose = f"'{head}'" if head else "every head"
            raise OculoError(f"{_describe(grant)} may not be the {hello.service} of {whose}.", Code.FORBIDDEN)
        welcome = pending.command.answer(Welcome(boot=self._boot, clock_s=pending.sent_s))
        peer = Peer(pending.caller, pending.caller_key, head, hello, pending.sent_s)
        known = self.registry.peers.get(peer.address)
        if known and (known.service_id, known.head) == (peer.service_id, head):
            peer = known
        else:
            if known:
                self._drop(known, for_good=True)
            # If the old provider has hung up, its callers need not wait for its heartbeat to lapse.
            holder = peer.service_id and self.registry.services.get(peer.service_id)
            if holder and holder.alive and self._send(holder.address, welcome) == "gone":
                self._drop(holder)
            self.registry.add(peer, grant)
        self.registry.refresh(peer, hello, pending.sent_s)
        self._send(peer.address, welcome)

    def _services(self, grant: Grant) -> Services:
        broker = ServiceInfo(service="broker", head=None, instance="main", pid=os.getpid(), alive=True)
        others = [
            ServiceInfo(**service_id._asdict(), pid=peer.hello.pid, alive=peer.alive)
            for service_id, peer in self.registry.services.items()
            if grant.head is None or service_id.head in (None, grant.head)
        ]
        return Services(services=[broker, *others], metrics_url=self.metrics_url)

    def _forward(self, pending: Pending, body: bytes) -> None:
        header = pending.command
        # ZeroMQ sends what it had queued when it reconnects, but by then the caller is told to try again.
        ours = header.echo_s is None or self._started_s <= header.echo_s <= pending.sent_s
        if not ours and header.topic != "motor.stop":
            raise OculoError(
                f"The broker restarted, and {header.topic} was not carried out. Try again.", Code.EXPIRED
            )
        if peer := self.registry.provider(header.service, header.head):
            self._last_id += 1
            relayed = header.model_copy(update={"id": self._last_id, "echo_s": peer.hello.clock_s})
            # However many commands are waiting, a stop is passed on.
            room = MAX_UNANSWERED * (2 if header.topic == "motor.stop" else 1) - len(peer.unanswered)
            sent = self._pass(peer.address, peer.key, [wire.pack(relayed), body]) if room > 0 else "choked"
            if sent == "queued":
                peer.unanswered[relayed.id] = pending
                return
            if sent == "choked":
                raise OculoError(f"The {header.service} is too busy. Try again.", Code.BUSY)
            self._drop(peer)
        raise OculoError(
            f"No {header.service} is running for head '{header.head}'. See `oculo status`.", Code.UNAVAILABLE
        )

    def _answer(self, peer: Peer, header: wire.Header, body: bytes, now_s: float) -> None:
        if pending := peer.unanswered.pop(header.id, None):
            if pending.command.topic.endswith(
                ".state"
            ):  # These take no time to answer, so they time the link.
                peer.round_trip_s = now_s - pending.sent_s
            answer = pending.command.model_copy(update={"kind": header.kind, "echo_s": None})
            if self._pass(pending.caller, pending.caller_key, [wire.pack(answer), body]) == "choked":
                error = OculoError(
                    "Too many answers are waiting to be read. Ask for fewer at once.", Code.BUSY
                )
                self._send(pending.caller, pending.command.refuse(error))

    def _event(self, peer: Peer, grant: Grant, header: wire.Header, body: bytes) -> None:
        if header.topic == Goodbye.topic:
            self._drop(peer, for_good=True)
            return
        if not grant.may_serve(header.service, header.head):
            raise OculoError(f"{_describe(grant)} may not publish {header.topic}.", Code.FORBIDDEN)
        frames = [wire.pack(header), body]
        for listener in self.registry.peers.values():
            if header.topic in listener.hello.topics and listener.head in (None, header.head):
                allowed = self._grant_of(listener.key)
                if allowed and allowed.may_call(header.service, header.head):
                    self._send(listener.address, frames)

    def _pass(self, address: bytes, key: str, frames: list[bytes]) -> Delivery:
        return self._send(address, frames) if self._grant_of(key) else "gone"

    def _drop(self, peer: Peer, *, for_good: bool = False) -> None:
        self.registry.remove(peer, for_good=for_good)
        for pending in peer.unanswered.values():
            reason = f"The {pending.command.service} went away before it answered. Try again."
            self._send(pending.caller, pending.command.refuse(OculoError(reason, Code.UNAVAILABLE)))
        peer.unanswered.clear()


def _describe(grant: Grant) -> str:
    bound = f" for the head '{grant.head}'" if grant.head else ""
    return f"This key ('{grant.name}', role {grant.role}{bound})"
