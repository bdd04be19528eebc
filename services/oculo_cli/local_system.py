"""Every service on this box, each its own process, with a Redis of its own unless one is configured."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import filelock
from pydantic import SecretStr

from oculo.bus.endpoint import require_local
from oculo.errors import OculoError
from oculo.settings import Settings
from oculo_cli import memory, private_store
from oculo_cli.supervisor import Supervisor

LOCK_NAME = "up.lock"


@contextmanager
def running(settings: Settings, services: Iterable[str], output: int | None = None) -> Iterator[Supervisor]:
    """Starts the services, and stops them on leaving. The caller tends the supervisor meanwhile."""
    require_local(settings)
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(settings.home / LOCK_NAME, blocking=False))
        except filelock.Timeout:
            raise OculoError(
                f"Oculo is already running in {settings.home}. Stop it, or set another OCULO_HOME."
            ) from None
        settings.connection_file.unlink(missing_ok=True)
        store = None
        # Trying the simulator must not cost a real camera its map, or lend it a false one.
        if settings.redis_url is None or settings.simulated:
            folder = settings.home / private_store.FOLDERS[settings.simulated]
            store = stack.enter_context(private_store.prepared(folder, memory.redis_cap_mb(settings)))
            settings = settings.model_copy(update={"redis_url": SecretStr(store.url)})
        supervisor = stack.enter_context(Supervisor(settings, output=output))
        if store:
            supervisor.add("store", store.command, probe=store.probe)
        for name in services:
            supervisor.add_service(name)
        yield supervisor
