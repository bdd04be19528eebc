"""Redis: the connection, and what more than one service keeps there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from oculo import wire
from oculo.errors import OculoError
from oculo.gaze_record import Fixation, GazeRecord
from oculo.settings import Settings


def url(settings: Settings) -> str:
    if settings.redis_url is None:
        raise OculoError("No Redis is set. Set OCULO_REDIS_URL, or use `oculo up`, which brings its own.")
    return settings.redis_url.get_secret_value()


def connect(settings: Settings) -> redis.Redis:
    """A client that fails quickly while Redis is away, and works again when it is back."""
    try:
        return redis.Redis.from_url(
            url(settings), socket_timeout=3, socket_connect_timeout=1, retry=Retry(NoBackoff(), 1)
        )
    except ValueError:
        raise OculoError("The Redis URL must look like redis://:PASSWORD@HOST:6379.", "invalid") from None


@contextmanager
def reachable() -> Iterator[None]:
    """Turns Redis's failures inside the block into one that a user can act on."""
    try:
        yield
    except redis.RedisError as error:
        raise OculoError(
            f"Redis does not answer ({error}). Try again when it is back.", "no_store"
        ) from error


def head_key(head: str, name: str) -> str:
    return f"oculo:head:{head}:{name}"


def read_gaze(client: redis.Redis, head: str) -> GazeRecord:
    """The fixations that the learner has recorded for this head; perhaps none."""
    with reachable():
        stored = cast("list[bytes]", client.lrange(head_key(head, "gaze"), 0, -1))
    return GazeRecord(head=head, fixations=[wire.unpack(Fixation, packed) for packed in stored])
