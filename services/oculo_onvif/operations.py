"""The table of ONVIF operations, and what each is given."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from oculo_onvif import soap
from oculo_onvif.heads import Heads, PtzHead
from oculo_onvif.soap import Element


class OnvifCall(NamedTuple):
    arguments: Element
    heads: Heads
    origin: str
    """Such as http://box:7424, as the client reached us."""
    serial: str

    async def head(self, token: str = "ProfileToken") -> PtzHead:
        return await self.heads.named(soap.text(self.arguments, token))


Operation = Callable[[OnvifCall], Awaitable[list[Element] | None]]
"""Gives the children of its response."""


class Operations(dict[str, Operation]):
    """One ONVIF service's, by the qualified name of the request."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self.namespace = soap.NAMESPACES[prefix]

    def add(self, operation: Operation) -> Operation:
        """`get_status` answers GetStatus."""
        self[f"{{{self.namespace}}}{operation.__name__.title().replace('_', '')}"] = operation
        return operation
