"""A service of which several processes run at once, each for the heads that the broker assigns to it."""

import secrets
from collections.abc import Callable
from contextlib import suppress

from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages.broker import ConfirmTerm, Hello, LearnerShare, Release, Welcome
from oculo.settings import Settings


class SharedService(Service):
    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings, every_head=True)
        self.share: Callable[[], LearnerShare] = LearnerShare
        """For the heartbeat."""
        self._process = secrets.token_hex(8)

    @property
    def assigned(self) -> Welcome | None:
        """The broker's latest word on our heads. None while the link is down."""
        return self._link.standing.welcome

    def term_of(self, head: str) -> int:
        if (term := self._link.welcome().terms.get(head)) is None:
            raise OculoError(f"Another {self.name} has taken this head over. Try again.", Code.EXPIRED)
        return term

    def confirm(self, head: str, term: int) -> bool:
        """Whether the broker says, now, that this term still runs."""
        return self._grants(ConfirmTerm(), head, term)

    def release(self, head: str, term: int) -> bool:
        """Whether the broker has passed the head on. It won't while a command for it is on its way here."""
        return self._grants(Release(), head, term)

    def is_answering(self, head: str) -> bool:
        return any(call.header.head == head for call in list(self._calls.values()))

    def _hello(self) -> Hello:
        return super()._hello().model_copy(update={"process": self._process, "share": self.share()})

    def _grants(self, command: ConfirmTerm | Release, head: str, term: int) -> bool:
        if (assigned := self.assigned) and assigned.terms.get(head) == term:
            with suppress(OculoError):
                self.call(command, head=head, term=term)
                return True
        return False
