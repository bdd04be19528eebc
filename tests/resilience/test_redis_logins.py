"""The logins that Oculo writes, in a Redis that is older than its own."""

import pytest
import redis

from oculo import store
from oculo_broker.auth.redis_logins import RULES, RedisLogins
from tests.harness.waiting import until
from tests.resilience.support import process


@pytest.mark.ci
def test_debians_redis_knows_every_rule_since_one_unknown_word_voids_all_logins(tmp_path):
    (logins := RedisLogins(tmp_path)).create("unused")
    url = logins.url.replace("redis://", "unix://").replace("unused", f"{tmp_path}/s")
    options = ["--port", "0", "--unixsocket", tmp_path / "s", "--aclfile", logins.folder / "users.acl"]
    with process(["redis-server", *options], cwd=tmp_path), redis.Redis.from_url(url) as client:
        until(store.reachable()(client.ping))
        for role in RULES:
            logins.add(role, "unused", role)
        client.acl_load()
        assert len(client.acl_users()) == 1 + len(RULES)
