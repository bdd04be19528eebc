"""The Python client, which `oculo.connect()` gives."""

from oculo.client.head import Client

__all__ = ["Client"]
