"""Oculo's keys in Redis, as plain values. Redis's own dump is not read by an older Redis, or by its forks."""

import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import redis
from pydantic import Field, model_validator

from oculo.errors import OculoError
from oculo.messages.base import Message
from oculo_cli import private_store

PREFIX = b"oculo:"
TIMEOUT_S = 600
_DRAFT = b"oculo-restoring:"
_ITEMS_AT_ONCE = 64

_READ_ALL = """
local reads = {string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
               zset = {'ZRANGE', 0, -1, 'WITHSCORES'}}
local entries = {}
for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
  local kind = redis.call('TYPE', key).ok
  local read = assert(reads[kind], key .. ' is a ' .. kind .. ', which a backup cannot hold')
  local items = redis.call(read[1], key, unpack(read, 2))
  entries[#entries + 1] = {key, kind, redis.call('PTTL', key), kind == 'string' and {items} or items}
end
return entries
"""
_WRITES = {"string": "SET", "hash": "HSET", "set": "SADD", "list": "RPUSH", "zset": "ZADD"}


class StoredKey(Message):
    key: bytes
    kind: Literal["string", "hash", "set", "list", "zset"]
    left_ms: Annotated[int, Field(ge=-1, lt=2**53)]
    """Until it expires; -1 for never."""
    items: Annotated[list[bytes], Field(min_length=1)]
    """Flat: a hash's fields alternate with their values, and a sorted set's members with their scores."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not self.key.startswith(PREFIX):
            raise ValueError("a key is not Oculo's")
        count = len(self.items)
        if (self.kind == "string" and count > 1) or (self.kind in ("hash", "zset") and count % 2):
            raise ValueError("a value does not fit its kind")
        return self


def read(client: Any) -> list[StoredKey]:
    """All at one instant, as a power cut would leave them. A script does that even in a full Redis."""
    return [
        StoredKey(key=key, kind=kind.decode(), left_ms=left_ms, items=items)
        for key, kind, left_ms, items in client.eval(_READ_ALL, 0, PREFIX + b"*")
    ]


def has_data(client: Any) -> bool:
    return bool(client.keys(PREFIX + b"*"))


def replace(client: Any, entries: Iterable[StoredKey]) -> None:
    """Oculo's keys become these, all at once or not at all."""
    _drop_drafts(client)
    try:
        keys = {_write_draft(client, entry): entry.left_ms for entry in entries}
        with client.pipeline() as swap:
            for key in client.keys(PREFIX + b"*"):
                swap.unlink(key)
            for key, left_ms in keys.items():
                swap.rename(_DRAFT + key, key)
                if left_ms >= 0:
                    swap.pexpire(key, left_ms)
            swap.execute()
    finally:
        with suppress(redis.RedisError):
            _drop_drafts(client)


def _write_draft(client: Any, entry: StoredKey) -> bytes:
    items = entry.items[::-1] if entry.kind == "zset" else entry.items  # ZADD takes the score first.
    for start in range(0, len(items), _ITEMS_AT_ONCE):
        client.execute_command(
            _WRITES[entry.kind], _DRAFT + entry.key, *items[start : start + _ITEMS_AT_ONCE]
        )
    return entry.key


def _drop_drafts(client: Any) -> None:
    if drafts := client.keys(_DRAFT + b"*"):
        client.unlink(*drafts)


@contextmanager
def opened(folder: Path) -> Iterator[redis.Redis]:
    """A client of a private Redis that runs on this folder meanwhile."""
    with (
        private_store.prepared(folder) as store,
        subprocess.Popen(store.command, stderr=subprocess.DEVNULL) as server,
        redis.Redis.from_url(store.url, socket_timeout=TIMEOUT_S) as client,
    ):
        try:
            while not _answers(client):
                if server.poll() is not None:
                    raise OculoError(f"Redis can't open the store. {store.probe.reason()}")
                time.sleep(0.02)
            yield client
        finally:
            server.terminate()


def _answers(client: redis.Redis) -> bool:
    try:
        return bool(client.ping())
    except redis.ConnectionError:
        return False
