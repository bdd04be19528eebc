"""Redis: the connection, and what more than one service keeps there."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from oculo.bus import wire
from oculo.errors import Code, OculoError
from oculo.settings import Settings
from oculo.storage import key_file
from oculo.storage.gaze_record import Fixation, GazeRecord
from oculo.storage.key_file import StoreLogin


class _PinnedTls(redis.Connection):
    """Trusts one certificate, under any host name. redis-py's own TLS also trusts every public authority."""

    def __init__(self, certificate: str, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._tls = ssl.create_default_context(cadata=certificate)
        self._tls.check_hostname = False

    def _connect(self) -> ssl.SSLSocket:
        with super()._connect() as plain:  # type: ignore[no-untyped-call]
            return self._tls.wrap_socket(plain)


def connect(settings: Settings, timeout_s: float = 3) -> redis.Redis:
    """A client that fails quickly while Redis is away, and works again when it is back."""
    login = _login(settings)
    tls = {"connection_class": _PinnedTls, "certificate": login.certificate} if login.certificate else {}
    try:
        return redis.Redis.from_url(
            login.url, socket_timeout=timeout_s, socket_connect_timeout=1, retry=Retry(NoBackoff(), 1), **tls
        )
    except ValueError:
        raise OculoError("The Redis URL must look like redis://:PASSWORD@HOST:6379.", Code.INVALID) from None


def _login(settings: Settings) -> StoreLogin:
    if settings.redis_url:
        return StoreLogin(url=settings.redis_url.get_secret_value())
    if settings.key and (login := key_file.read(settings.key).store):
        return login
    raise OculoError(
        "No Redis is set. Set OCULO_REDIS_URL, give a worker's key, or use `oculo up`, which brings its own."
    )


@contextmanager
def reachable() -> Iterator[None]:
    """Turns Redis's failures inside the block into one that a user can act on."""
    try:
        yield
    except redis.RedisError as error:
        # A transaction may fail with the first of its commands' errors, or with one that quotes it.
        if isinstance(error, redis.OutOfMemoryError) or "OOM command not allowed" in str(error):
            raise OculoError(
                "Redis is at its memory cap, and takes no more. Delete or cancel jobs, or raise "
                "`redis_memory_mb`.",
                Code.FULL,
            ) from error
        # What Redis itself says tells a user something. What a socket says does not.
        away = type(error) in (redis.ConnectionError, redis.TimeoutError) and "certificate" not in str(error)
        why = "" if away else f" ({error})"
        raise OculoError(f"Redis does not answer{why}. Try again when it is back.", Code.NO_STORE) from error


def head_key(head: str, name: str) -> str:
    return f"oculo:head:{head}:{name}"


def read_gaze(client: redis.Redis, head: str) -> GazeRecord:
    """The fixations that the learner has recorded for this head; perhaps none."""
    with reachable():
        stored = cast("list[bytes]", client.lrange(head_key(head, "gaze"), 0, -1))
    return GazeRecord(head=head, fixations=[wire.unpack(Fixation, packed) for packed in stored])
