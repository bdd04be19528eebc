"""What peers say to the broker itself."""

from typing import Annotated

from pydantic import Field

from oculo.messages.base import Command, Done, Event, Message, Name

HEARTBEAT_S = 1.0
SILENCE_S = 5.0
"""After this long without a word, each side takes the other for gone."""
MAX_HEADS = 256
"""For one learner. This bounds its memory: its processor serves far fewer, if they are busy."""


class Welcome(Message):
    boot: str
    clock_s: float
    term: int | None = None
    """For a service: names this spell as its one owner. A break in the link starts another."""
    terms: dict[str, int] = {}
    """For a learner: its heads, each with a number that names this spell as that head's owner."""
    recorded: list[str] = []
    """Those of them whose frames somebody wants."""
    surplus: bool = False
    """Whether it should release a head, for a learner that has fewer."""


class LearnerShare(Message):
    """A learner's part in serving the heads."""

    kind: Name = "scene"
    """Of its maps. All learners must agree on that."""
    heads: Annotated[list[Name], Field(max_length=MAX_HEADS)] = []
    """Those that it has open."""
    ready: bool = True
    """Whether it reaches the store, and so could open another."""
    overloaded: bool = False


class Hello(Command[Welcome]):
    """The heartbeat. It says everything about its sender, so a restarted broker needs nothing else."""

    topic = "broker.hello"
    service: Name | None = None
    """The service that the sender provides; None for a client."""
    every_head: bool = False
    """Whether it serves, and hears the events of, every head and not only the one in its header."""
    instance: Name = "main"
    """Tells apart several of one service, such as workers. The broker names the learners itself."""
    process: Annotated[str, Field(max_length=64)] | None = None
    """Chosen at random, to tell a learner that dials afresh from another that joins."""
    share: LearnerShare = LearnerShare()
    pid: int = 0
    clock_s: float | None = None
    topics: Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=32)] = []
    metrics: Annotated[str, Field(max_length=2_000_000)] | None = ""
    """In Prometheus's text format. None leaves the last ones standing."""
    stopped: bool = False
    """From a motor service. The broker takes up a stop that it has missed."""


class ConfirmTerm(Command[Done]):
    """Refused unless the header's term still runs. Its sender then counts as having opened that head."""

    topic = "broker.confirm"


class Release(Command[Done]):
    """From a learner with a surplus: passes the header's head to another."""

    topic = "broker.release"


class Goodbye(Event):
    topic = "broker.goodbye"


class Abandoned(Event):
    """Tells a service that the caller of the command with the header's id has hung up."""

    topic = "broker.abandoned"


class ServiceInfo(Message):
    service: str
    head: str | None
    """None for a service of every head."""
    instance: str
    pid: int
    alive: bool
    heads: list[str] = []
    """For a learner: those that it owns."""
    overloaded: bool = False


class Services(Message):
    services: list[ServiceInfo]
    metrics_url: str


class ListServices(Command[Services]):
    topic = "broker.services"
