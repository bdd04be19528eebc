"""Which learner owns each head, and in which term. No socket and no clock."""

import itertools
from collections.abc import Callable

from oculo.errors import Code, OculoError
from oculo.messages.broker import HEARTBEAT_S, MAX_HEADS, SILENCE_S
from oculo_broker.registry import Peer, Registry, Tenure

RALLY_S = 2.5 * HEARTBEAT_S
"""For this long after it starts, the broker deals out no head unasked, so that learners can claim theirs."""


class Assignment:
    """A head stays with its learner until that one is gone, gives it up, or fails to open it."""

    def __init__(self, registry: Registry, next_term: Callable[[], int], started_s: float) -> None:
        self._registry, self._next_term, self._started_s = registry, next_term, started_s
        self._untold: set[bytes] = set()

    def owner(self, head: str) -> Peer | None:
        return next((learner for learner in self._learners if head in learner.tenures), None)

    def name_for(self, joiner: Peer, key_name: str) -> str:
        """The first that is free, so that a restart takes the place of the one that died."""
        kinds = {learner.hello.share.kind for learner in self._learners}
        if kinds - {joiner.hello.share.kind}:
            raise OculoError(
                f"The learners here keep {kinds.pop()} maps, and this one {joiner.hello.share.kind} maps. "
                "Give them all the same --learner.",
                Code.BUSY,
            )
        names = itertools.chain([key_name], (f"{key_name}-{number}" for number in itertools.count(2)))
        taken = {learner.instance for learner in self._learners}
        return next(name for name in names if name not in taken)

    def hear(self, learner: Peer, now_s: float) -> None:
        """A head goes back to a learner that has it open, as that one may hold what is not yet saved."""
        for head in learner.hello.share.heads:
            owner = self.owner(head)
            if owner is not learner and not (owner and owner.tenures[head].opened):
                self._give(head, learner, now_s)
            if tenure := learner.tenures.get(head):
                tenure.opened, tenure.needed_s = True, now_s

    def demand(self, head: str, now_s: float) -> Peer | None:
        """The head's owner, which is chosen now if it has none. None if no learner runs."""
        if not (owner := self.owner(head) or self._least_taken()):
            return None
        if head not in owner.tenures and not self._give(head, owner, now_s):
            raise OculoError(f"Each learner already has {MAX_HEADS} heads. Start another.", Code.FULL)
        owner.tenures[head].needed_s = now_s
        return owner

    def has_surplus(self, learner: Peer) -> bool:
        other = self._least_taken()
        return bool(other and other.hello.share.ready and len(learner.tenures) > len(other.tenures) + 1)

    def release(self, learner: Peer, head: str, now_s: float) -> None:
        if not ((other := self._least_taken()) and self.has_surplus(learner)) or learner.owes(head):
            raise OculoError(f"'{head}' is in use, or no other learner needs it.", Code.BUSY)
        self._give(head, other, now_s)

    def sweep(self, now_s: float) -> None:
        for learner in self._learners:
            for head, tenure in list(learner.tenures.items()):
                if now_s - tenure.needed_s > SILENCE_S and not learner.owes(head):
                    self._take(head)
        if now_s - self._started_s > RALLY_S:
            peers = self._registry.peers.values()
            for head in [peer.head for peer in peers if peer.hello.service == "motor" and peer.head]:
                if not self.owner(head) and (taker := self._least_taken()):
                    self._give(head, taker, now_s)

    def untold(self) -> list[Peer]:
        """The learners whose heads have changed since this was last asked."""
        changed, self._untold = self._untold, set()
        return [learner for learner in self._learners if learner.address in changed]

    @property
    def _learners(self) -> list[Peer]:
        return list(self._registry.learners.values())

    def _least_taken(self) -> Peer | None:
        return min(
            self._learners, key=lambda each: (not each.hello.share.ready, len(each.tenures)), default=None
        )

    def _give(self, head: str, learner: Peer, now_s: float) -> bool:
        if has_room := len(learner.tenures) < MAX_HEADS:
            self._take(head)
            learner.tenures[head] = Tenure(self._next_term(), now_s)
            self._untold.add(learner.address)
        return has_room

    def _take(self, head: str) -> None:
        if owner := self.owner(head):
            del owner.tenures[head]
            self._untold.add(owner.address)
