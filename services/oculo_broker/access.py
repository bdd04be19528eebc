"""Who may say what."""

from typing import Literal

from oculo.messages.base import Message, Name

Role = Literal["box", "operator", "robot", "worker", "jobs"]

_MAY_CALL: dict[Role, set[str]] = {
    "box": {"broker", "camera", "motor", "learner", "analysis", "console"},
    "operator": {"broker", "camera", "motor", "learner", "analysis", "console"},
    "robot": {"broker", "camera", "motor", "learner"},
    "worker": {"broker"},
    "jobs": {"broker", "analysis"},
}
_MAY_SERVE: dict[Role, set[str]] = {
    "box": {"camera", "motor", "learner", "analysis", "worker", "console"},
    "robot": {"camera", "motor"},
    "worker": {"worker"},
}


class Grant(Message):
    """What the holder of one key is allowed."""

    role: Role
    head: Name | None = None
    """The only head that it may touch; None for all."""

    def may_call(self, service: str, head: str | None) -> bool:
        """Also decides who hears that service's events. A `head` of None means every head."""
        return service in _MAY_CALL[self.role] and (service == "broker" or self.head in (None, head))

    def may_serve(self, service: str, head: str | None) -> bool:
        return service in _MAY_SERVE.get(self.role, ()) and self.head in (None, head)


EVERYTHING = Grant(role="box")
