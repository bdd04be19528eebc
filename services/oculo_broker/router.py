"""Routing: which messages are refused, and where the others go. No socket and no clock."""

import os
import secrets
from collections.abc import Callable

from oculo.bus import wire
from oculo.errors import Code, OculoError
from oculo.messages.base import Done, Failure
from oculo.messages.broker import (
    SILENCE_S,
    Abandoned,
    ConfirmTerm,
    Goodbye,
    Hello,
    ListServices,
    Release,
    ServiceInfo,
    Services,
    Welcome,
)
from oculo.messages.learner import Cancel, Follow, Stepped
from oculo.messages.motor import Drive, Move, Resume, Stop, StopHeard, Zoom
from oculo_broker.assignment import Assignment
from oculo_broker.auth.grants import Grant
from oculo_broker.held_stops import HeldStops
from oculo_broker.registry import Delivery, Peer, Pending, Registry, ServiceId

MAX_UNANSWERED = 256
"""For each service. Past this its callers are refused, so that a deaf one costs bounded memory."""
GIVE_UP_S = 2 * 3600
"""Longer than any command takes. An answer that was lost must not hold its place for ever."""


class Router:
    def __init__(
        self,
        send: Callable[[bytes, list[bytes]], Delivery],
        grant_of: Callable[[str], Grant | None],
        stops: HeldStops,
        started_s: float = 0.0,
    ) -> None:
        """`grant_of(key)` is called for each message, coming or going, so that revoking bites at once."""
        self._send, self._grant_of, self._started_s = send, grant_of, started_s
        self._stops = stops
        self.registry = Registry()
        self._assignment = Assignment(self.registry, self._next_id, started_s)
        self.metrics_url, self.metrics_query = "", ""
        """The query holds the token, for those who may see the metrics."""
        self._boot = secrets.token_hex(8)
        # Not from 0: an answer that was owed to the broker before this one must not fit a new command.
        self._last_id = secrets.randbits(62)

    def receive(self, address: bytes, key: str, frames: list[bytes], now_s: float) -> None:
        """Raises OculoError for a message that it refuses, having told the sender where it could."""
        header, body = wire.split(frames)
        try:
            if not (grant := self._grant_of(key)):
                raise OculoError(
                    "This key has been revoked, or is a robot's while the simulator runs.", Code.FORBIDDEN
                )
            header.check(now_s)
            if len(body) > wire.MAX_BODY_BYTES:
                raise OculoError(f"The body is over the limit of {wire.MAX_BODY_BYTES} bytes.", Code.INVALID)
            peer = self.registry.peers.get(address)
            if peer and peer.key != key:  # A connection may choose its address, and so a dead peer's.
                self._drop(peer)
                peer = None
            tenure = peer.tenures.get(header.head) if peer else None
            if header.term is not None and header.term != (tenure and tenure.term):
                raise OculoError("Another learner may have taken over meanwhile. Try again.", Code.EXPIRED)
            if grant.role == "learner" and header.kind in ("command", "event") and header.service != "broker":
                _require_owner(peer, header)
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

    def hang_up(self, addresses: set[bytes]) -> None:
        """These connections have closed. Their services are gone, and what they asked for is abandoned."""
        for peer in list(self.registry.peers.values()):
            if peer.address in addresses:
                self._drop(peer)
            for number, pending in peer.unanswered.items():
                if pending.caller in addresses:
                    header = wire.Header.of(Abandoned(), id=number, head=pending.command.head)
                    self._send(peer.address, [wire.pack(header), wire.pack(Abandoned())])

    def sweep(self, now_s: float) -> None:
        for peer in list(self.registry.peers.values()):
            revoked = not self._grant_of(peer.key)
            if revoked or now_s - peer.heard_s > SILENCE_S:
                self._drop(peer, for_good=revoked)
            elif peer.hello.service == "motor" and peer.head:
                self._catch_up(peer, peer.head)
            for stale in [
                each for each, pending in peer.unanswered.items() if now_s - pending.sent_s > GIVE_UP_S
            ]:
                del peer.unanswered[stale]
        self.registry.forget(now_s)
        self._assignment.sweep(now_s)
        self._tell_learners(now_s)

    def _command(self, pending: Pending, grant: Grant, body: bytes) -> None:
        header = pending.command
        if not grant.may_send(header.topic, header.head):
            raise OculoError(
                f"{_describe(grant)} may not send {header.topic} to '{header.head}'.", Code.FORBIDDEN
            )
        if header.topic == Hello.topic:
            self._greet(pending, grant, wire.unpack(Hello, body))
        elif header.topic == ListServices.topic:
            self._send(pending.caller, header.answer(self._services(grant)))
        elif header.topic in (ConfirmTerm.topic, Release.topic):
            self._hold_or_release(pending)
        elif header.service == "broker":
            raise OculoError(f"The broker has no command {header.topic}.", Code.INVALID)
        elif header.topic == Stop.topic:
            self._stop(pending)
        else:
            self._forward(pending, body, owner=None if grant.sees_all else pending.caller_key)

    def _greet(self, pending: Pending, grant: Grant, hello: Hello) -> None:
        head = None if hello.every_head else pending.command.head
        if hello.service and not grant.may_serve(hello.service, head):
            whose = f"'{head}'" if head else "every head"
            raise OculoError(f"{_describe(grant)} may not be the {hello.service} of {whose}.", Code.FORBIDDEN)
        now_s = pending.sent_s
        peer = Peer(pending.caller, pending.caller_key, head, hello, now_s, hello.instance)
        known = self.registry.peers.get(peer.address)
        new_topics = set(hello.topics).difference(known.hello.topics if known else ())
        if known and (known.hello.service, known.head) == (hello.service, head):
            peer = known
        else:
            if known:
                self._drop(known, for_good=True)
            self._admit(peer, grant, now_s)
        self.registry.refresh(peer, hello, now_s)
        if peer.shares_heads:
            self._assignment.hear(peer, now_s)
        self._send(peer.address, pending.command.answer(self._welcome(peer, now_s)))
        self._tell_learners(now_s, everyone=Stepped.topic in new_topics)
        if hello.service == "motor" and head and peer is not known:
            if hello.stopped:
                self._stops.hold(head)
            self._catch_up(peer, head)

    def _admit(self, peer: Peer, grant: Grant, now_s: float) -> None:
        holder = peer.service_id and self.registry.services.get(peer.service_id)
        for rival in list(self.registry.learners.values()) if peer.shares_heads else [holder]:
            # If it has just hung up, its successor need not wait for another heartbeat.
            if rival and rival.alive and (rival.is_process_of(peer) or self._tell(rival, now_s) == "gone"):
                self._drop(rival)
        if peer.shares_heads:
            peer.instance = self._assignment.name_for(peer, "main" if grant.role == "box" else grant.name)
        self.registry.add(peer, grant)
        peer.term = self._next_id() if peer.service_id else None

    def _welcome(self, peer: Peer, now_s: float) -> Welcome:
        listeners = self.registry.peers.values() if peer.shares_heads else ()
        recorded = {each.head for each in listeners if Stepped.topic in each.hello.topics}
        return Welcome(
            boot=self._boot,
            clock_s=now_s,
            term=peer.term,
            terms={head: tenure.term for head, tenure in peer.tenures.items()},
            recorded=[head for head in peer.tenures if recorded & {head, None}],
            surplus=peer.shares_heads and self._assignment.has_surplus(peer),
        )

    def _tell(self, peer: Peer, now_s: float) -> Delivery:
        """Sends a welcome that was not asked for."""
        return self._send(peer.address, wire.Header.of(Hello()).answer(self._welcome(peer, now_s)))

    def _tell_learners(self, now_s: float, everyone: bool = False) -> None:
        """Ahead of any command that they need the news for."""
        untold = self._assignment.untold()
        for learner in self.registry.learners.values() if everyone else untold:
            self._tell(learner, now_s)

    def _hold_or_release(self, pending: Pending) -> None:
        header = pending.command
        learner = _require_owner(self.registry.peers.get(pending.caller), header)
        if header.topic == ConfirmTerm.topic:
            learner.tenures[header.head].opened = True
        else:
            self._assignment.release(learner, header.head, pending.sent_s)
            self._tell_learners(pending.sent_s)
        self._send(pending.caller, header.answer(Done()))

    def _services(self, grant: Grant) -> Services:
        broker = ServiceInfo(service="broker", head=None, instance="main", pid=os.getpid(), alive=True)
        others = [
            ServiceInfo(
                **service_id._asdict(),
                pid=peer.hello.pid,
                alive=peer.alive,
                heads=[head for head in peer.tenures if grant.head in (None, head)],
                overloaded=peer.overloaded,
            )
            for service_id, peer in self.registry.services.items()
            if grant.head is None or service_id.head in (None, grant.head)
        ]
        return Services(
            services=[broker, *others], metrics_url=self.metrics_url + self.metrics_query * grant.sees_all
        )

    def _stop(self, pending: Pending) -> None:
        """Holds the stop whatever becomes of the motor. The caller gets its answer, if it gives one."""
        head = pending.command.head
        motor, passed = self.registry.provider("motor", head), False
        if not (motor or head in self._stops or ServiceId("motor", head, "main") in self.registry.services):
            self._stops.check_room()
        if motor:
            motor.stop_ids.pop(head, None)
            passed = len(motor.unanswered) < 2 * MAX_UNANSWERED and self._send_stop(motor, head)
            if passed:
                motor.unanswered[motor.stop_ids[head]] = pending
        self._fan_out(wire.Header.of(StopHeard(), head=head), wire.pack(StopHeard()))
        self._stops.hold(head)
        if not passed:
            raise self._stops.unconfirmed(head)

    def _send_stop(self, motor: Peer, head: str) -> bool:
        header = wire.Header.of(Stop(), id=self._next_id(), head=head)
        if sent := self._pass(motor.address, motor.key, [wire.pack(header), wire.pack(Stop())]) == "queued":
            motor.stop_ids[head] = header.id
        return sent

    def _catch_up(self, motor: Peer, head: str) -> bool:
        """Sends a motor the stop that it has not had. False if it is still owed."""
        return head in motor.stop_ids or head not in self._stops or self._send_stop(motor, head)

    def _forward(self, pending: Pending, body: bytes, owner: str | None) -> None:
        header = pending.command
        # ZeroMQ sends what it had queued when it reconnects, but by then the caller is told to try again.
        if header.echo_s is not None and not self._started_s <= header.echo_s <= pending.sent_s:
            raise OculoError(
                f"The broker restarted, and {header.topic} was not carried out. Try again.", Code.EXPIRED
            )
        peer = self.registry.provider(header.service, header.head)
        if header.service == "learner" and not peer:
            peer = self._assignment.demand(header.head, pending.sent_s)
            self._tell_learners(pending.sent_s)
        if header.service == "motor" and header.head in self._stops:
            if not (peer and self._catch_up(peer, header.head)):
                raise OculoError(
                    f"The head '{header.head}' is stopped, and stays so while its motor can't be reached.",
                    Code.UNAVAILABLE if header.topic == Resume.topic else Code.STOPPED,
                )
            if header.topic in (Move.topic, Zoom.topic, Drive.topic):
                raise OculoError("The head is stopped. `oculo resume` releases it.", Code.STOPPED)
        if peer:
            stamps = {"id": self._next_id(), "echo_s": peer.hello.clock_s, "owner": owner, "term": None}
            relayed = header.model_copy(update=stamps)
            waiting = len(peer.unanswered)
            room = waiting < MAX_UNANSWERED or (waiting < 2 * MAX_UNANSWERED and _is_urgent(header, body))
            sent = self._pass(peer.address, peer.key, [wire.pack(relayed), body]) if room else "choked"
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
        if not (pending := peer.unanswered.pop(header.id, None)):
            return
        command = pending.command
        if command.topic.endswith(".state"):  # These take no time to answer, so they time the link.
            peer.round_trip_s = now_s - pending.sent_s
        frames = [wire.pack(command.model_copy(update={"kind": header.kind, "echo_s": None})), body]
        # Ids rise, so a resume releases only a stop that reached the motor before it.
        if command.topic == Resume.topic and peer.stop_ids.get(command.head, header.id) < header.id:
            try:
                if header.kind == "reply" or wire.unpack(Failure, body).code == Code.NO_MOTOR:
                    del peer.stop_ids[command.head]
                    self._stops.release(command.head)
            except OculoError as refusal:
                frames = command.refuse(refusal)
        if self._pass(pending.caller, pending.caller_key, frames) == "choked":
            error = OculoError("Too many answers are waiting to be read. Ask for fewer at once.", Code.BUSY)
            self._send(pending.caller, command.refuse(error))

    def _event(self, peer: Peer, grant: Grant, header: wire.Header, body: bytes) -> None:
        if header.topic == Goodbye.topic:
            self._drop(peer, for_good=True)
            return
        if not grant.may_serve(header.service, header.head):
            raise OculoError(f"{_describe(grant)} may not publish {header.topic}.", Code.FORBIDDEN)
        self._fan_out(header, body)

    def _fan_out(self, header: wire.Header, body: bytes) -> None:
        frames = [wire.pack(header), body]
        for listener in self.registry.peers.values():
            if header.topic in listener.hello.topics and listener.head in (None, header.head):
                allowed = self._grant_of(listener.key)
                if allowed and allowed.may_call(header.service, header.head):
                    self._send(listener.address, frames)

    def _pass(self, address: bytes, key: str, frames: list[bytes]) -> Delivery:
        return self._send(address, frames) if self._grant_of(key) else "gone"

    def _next_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def _drop(self, peer: Peer, *, for_good: bool = False) -> None:
        self.registry.remove(peer, for_good=for_good)
        for pending in peer.unanswered.values():
            command = pending.command
            error = OculoError(
                f"The {command.service} went away before it answered. Try again.", Code.UNAVAILABLE
            )
            if command.topic == Stop.topic and command.head in self._stops:
                error = self._stops.unconfirmed(command.head)
            self._send(pending.caller, command.refuse(error))
        peer.unanswered.clear()


def _require_owner(peer: Peer | None, header: wire.Header) -> Peer:
    if not (peer and header.head in peer.tenures):
        raise OculoError(f"The head '{header.head}' is not this learner's.", Code.EXPIRED)
    return peer


def _is_urgent(header: wire.Header, body: bytes) -> bool:
    return any(header.topic == kind.topic and wire.unpack(kind, body).urgent for kind in (Cancel, Follow))


def _describe(grant: Grant) -> str:
    bound = f" for the head '{grant.head}'" if grant.head else ""
    return f"This key ('{grant.name}', role {grant.role}{bound})"
