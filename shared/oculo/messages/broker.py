"""What peers say to the broker itself."""

from typing import Annotated

from pydantic import Field

from oculo.messages.base import Command, Event, Message, Name

HEARTBEAT_S = 1.0
SILENCE_S = 5.0
"""After this long without a word, each side takes the other for gone."""


class Welcome(Message):
    boot: str
    clock_s: float
    term: int | None = None
    """For a service: names this spell as its one owner. A break in the link starts another."""


class Hello(Command[Welcome]):
    """The heartbeat. It says everything about its sender, so a restarted broker needs nothing else."""

    topic = "broker.hello"
    service: Name | None = None
    """The service that the sender provides; None for a client."""
    every_head: bool = False
    """Whether it serves, and hears the events of, every head and not only the one in its header."""
    instance: Name = "main"
    """Tells apart several of one service, such as workers."""
    pid: int = 0
    clock_s: float | None = None
    topics: Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=32)] = []
    metrics: Annotated[str, Field(max_length=1_000_000)] | None = ""
    """In Prometheus's text format. None leaves the last ones standing."""
    stopped: bool = False
    """From a motor service. The broker takes up a stop that it has missed."""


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


class Services(Message):
    services: list[ServiceInfo]
    metrics_url: str


class ListServices(Command[Services]):
    topic = "broker.services"
