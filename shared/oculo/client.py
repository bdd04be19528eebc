"""Oculo from Python."""

from typing import Self

from oculo.bus import Bus
from oculo.settings import Settings


class Client:
    def __init__(self, settings: Settings) -> None:
        self.bus = Bus(settings).__enter__()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.bus.__exit__()
