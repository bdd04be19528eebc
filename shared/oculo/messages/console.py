"""The console service."""

from pydantic import Field

from oculo.messages.base import Command, Message


class ConsoleAddress(Message):
    url: str = Field(repr=False)
    """Holds the token, so only those who may drive the head are told."""


class GetConsoleAddress(Command[ConsoleAddress]):
    topic = "console.address"
