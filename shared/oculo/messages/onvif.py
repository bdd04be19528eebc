"""The ONVIF server."""

from pydantic import Field

from oculo.messages.base import Command, Message


class OnvifLogin(Message):
    host: str
    port: int
    user: str
    password: str = Field(repr=False)


class GetOnvifLogin(Command[OnvifLogin]):
    """Only those who may drive the head are told."""

    topic = "onvif.login"
