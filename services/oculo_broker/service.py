"""The broker's loop."""

import logging
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import filelock
import zmq
from prometheus_client import Counter

from oculo.bus.service import until_signalled
from oculo.errors import Code, OculoError
from oculo.settings import PRIVATE, Settings, host_and_port, is_loopback
from oculo.storage.files import write_private
from oculo.storage.key_file import KeyFile
from oculo.storage.stops import held_by_broker
from oculo_broker.auth.grants import EVERYTHING, Grant
from oculo_broker.auth.keyring import Keyring, lasting_secret
from oculo_broker.held_stops import HeldStops
from oculo_broker.metrics import serve_metrics
from oculo_broker.router import Router
from oculo_broker.transport import Transport

SWEEP_S = 0.25

log = logging.getLogger(__name__)

MESSAGES = Counter("oculo_broker_messages", "Messages received.")
REFUSALS = Counter("oculo_broker_refusals", "Messages refused.", ["code"])
for code in (Code.BUSY, Code.EXPIRED, Code.FORBIDDEN, Code.INVALID, Code.UNAVAILABLE, Code.VERSION):
    REFUSALS.labels(code)


def serve(settings: Settings) -> None:
    """Asks for keys if it listens beyond loopback, or if any have been made."""
    signalled = until_signalled()
    # Each socket call gives up the interpreter, and by default would wait 5 ms for it during a scrape.
    sys.setswitchinterval(0.0002)
    keyring = Keyring(settings.home)
    private = settings.broker_listen == PRIVATE and zmq.has("ipc")
    chosen_loopback = settings.broker_listen != PRIVATE and is_loopback(
        host_and_port(settings.broker_listen)[0]
    )
    keyed = keyring.exists or not (private or chosen_loopback)

    def grant_of(key: str) -> Grant | None:
        grant = keyring.grant(key) if keyed else EVERYTHING
        # A real head must not be driven by the simulator's map, or miss a stop that is kept for it.
        return None if grant and grant.role == "robot" and settings.simulated else grant

    with _address(settings, private) as listen, Transport(listen, keyring if keyed else None) as transport:
        router = Router(transport.send, grant_of, HeldStops(held_by_broker(settings.state)), time.monotonic())
        _start_metrics(settings, router, keyring)
        nearby = transport.address.replace("//0.0.0.0:", "//127.0.0.1:")
        keys = keyring.own.box if keyed else None
        connection = KeyFile(broker=nearby, keys=keys, simulated=settings.simulated or None)
        announced = _announce(settings, connection, complain=True)
        log.info("The broker is at %s", transport.address)
        if not (keyed or private):
            log.warning("Every user of this machine can reach it. Enrol any key and restart, to ask for keys")
        swept_s = time.monotonic()
        while not signalled.is_set():
            for address, key, frames in transport.arrivals(SWEEP_S):
                MESSAGES.inc()
                try:
                    router.receive(address, key, frames, time.monotonic())
                except OculoError as error:
                    REFUSALS.labels(error.code).inc()
            if time.monotonic() - swept_s > SWEEP_S:
                if closed := transport.hang_ups():
                    router.hang_up(closed)
                router.sweep(swept_s := time.monotonic())
                transport.tidy()
                announced = announced or _announce(settings, connection, complain=False)
                if settings.health_file:
                    settings.health_file.touch()
        settings.connection_file.unlink(missing_ok=True)


def _announce(settings: Settings, connection: KeyFile, complain: bool) -> bool:
    """On a full disk it fails, and the broker still serves those who have a key file."""
    try:
        write_private(settings.connection_file, connection.text)
    except OSError as error:
        if complain:
            log.error("Commands on this machine can't find the broker until this is mended: %s", error)
        return False
    return True


@contextmanager
def _address(settings: Settings, private: bool) -> Iterator[str]:
    """Where to listen. If `private`, that is a Unix socket, in a folder that no other user can enter."""
    (folder := settings.home / "run").mkdir(parents=True, exist_ok=True, mode=0o700)
    folder.chmod(0o700)
    try:
        # A second broker would take the first one's socket, and its connection file.
        lock = filelock.FileLock(folder / "broker.lock").acquire(timeout=1)
    except filelock.Timeout:
        raise OculoError(f"A broker is already running in {settings.home}.", Code.BUSY) from None
    with lock:
        if not private:
            yield "tcp://" + settings.broker_listen.replace("localhost:", "127.0.0.1:")
        elif len(os.fsencode(folder / "bus")) <= zmq.IPC_PATH_MAX_LEN:
            yield f"ipc://{folder}/bus"
        else:
            with tempfile.TemporaryDirectory(prefix="oculo-") as shorter:
                yield f"ipc://{shorter}/bus"


def _start_metrics(settings: Settings, router: Router, keyring: Keyring) -> None:
    host, port = host_and_port(settings.metrics_listen)
    token = None if is_loopback(host) else lasting_secret(keyring.metrics_token_file)
    if settings.metrics_listen == PRIVATE:
        token = secrets.token_hex(16)
        router.metrics_query = f"?token={token}"
    router.metrics_url = serve_metrics(router.registry, host, port, token)
