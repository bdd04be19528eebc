"""The Python client, which `oculo.connect()` gives."""

from oculo.client.client import Client
from oculo.client.head import Head

__all__ = ["Client", "Head"]
