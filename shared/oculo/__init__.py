"""What every Oculo service and client shares. Programs start from `oculo.connect()`."""

from pathlib import Path
from typing import TYPE_CHECKING

from oculo.errors import OculoError

if TYPE_CHECKING:
    from oculo.client import Client

__all__ = ["OculoError", "connect"]


def connect(
    *,
    head: str | None = None,
    broker: str | None = None,
    key: str | Path | None = None,
    home: str | Path | None = None,
) -> "Client":
    """Reaches the Oculo running in `home` (by default `OCULO_HOME`), or a remote one by its key file."""
    # Imported here so that `oculo --help` does not wait for them.
    from oculo import settings
    from oculo.client import Client

    return Client(settings.load(head=head, broker=broker, key=key, home=home))
