"""Roles: which services the holder of a key may call, and which it may provide."""

from typing import Literal

from oculo.messages.base import Message, Name
from oculo.messages.motor import Resume

Role = Literal["box", "operator", "robot", "learner", "worker", "jobs"]

_MAY_CALL: dict[Role, set[str]] = {
    "operator": {"camera", "motor", "learner", "analysis", "console", "onvif"},
    "robot": {"camera", "motor", "learner"},
    "learner": {"camera", "motor"},
    "jobs": {"analysis"},
}
_MAY_SERVE: dict[Role, set[str]] = {
    "robot": {"camera", "motor"},
    "learner": {"learner"},
    "worker": {"worker"},
}
ENROLLED_SERVICES = set().union(*_MAY_SERVE.values())
"""Those that another machine may provide."""


class Grant(Message):
    """What the holder of one key is allowed. The box's own key is allowed everything."""

    name: Name
    role: Role
    head: Name | None = None
    """The only head that it may touch; None for all."""

    def may_call(self, service: str, head: str | None) -> bool:
        """Also decides who hears that service's events. A `head` of None means every head."""
        return service == "broker" or self._allows(_MAY_CALL, service, head)

    def may_send(self, topic: str, head: str) -> bool:
        releases_a_stop = self.role == "learner" and topic == Resume.topic
        return not releases_a_stop and self.may_call(topic.partition(".")[0], head)

    def may_serve(self, service: str, head: str | None) -> bool:
        if self.role in ("worker", "learner") and head is not None:  # It would pass for a part of that head.
            return False
        return service != "broker" and self._allows(_MAY_SERVE, service, head)

    @property
    def sees_all(self) -> bool:
        """Whether it sees everyone's jobs and metrics."""
        return self.role in ("box", "operator")

    def _allows(self, table: dict[Role, set[str]], service: str, head: str | None) -> bool:
        return self.role == "box" or (service in table.get(self.role, ()) and self.head in (None, head))


EVERYTHING = Grant(name="box", role="box")
