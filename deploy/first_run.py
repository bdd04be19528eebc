"""Generates the secrets that the stack lacks, each in a volume for the containers that need it."""

import sys
from pathlib import Path

from oculo.settings import find_home
from oculo.storage import key_file
from oculo.storage.files import write_private
from oculo.storage.key_file import KeyFile, StoreLogin
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring, lasting_secret
from oculo_broker.auth.redis_logins import RedisLogins

BROKER = "tcp://broker:7420"

keyring = Keyring(find_home())
logins = RedisLogins(keyring.folder)
logins.create("redis:6379")
store = StoreLogin(url=logins.url)
write_private(Path("/keys/box/key.json"), KeyFile(broker=BROKER, keys=keyring.own.box, store=store).text)

# Prometheus and Grafana run as other users, in our group.
for path in (keyring.metrics_token_file, Path("/keys/grafana/password")):
    lasting_secret(path)
    path.chmod(0o640)

# The box's own workers read strangers' files too, so they get no more than any other worker does.
grants = [Grant(name="box-worker", role="worker")]
if "--simulator" in sys.argv:
    grants.append(Grant(name="simulator", role="robot", head="default"))
for grant in grants:
    # A restore brings back another keyring, which does not know the key that is here.
    keys = key_file.read(path).keys if (path := Path("/keys", grant.role, "key.json")).exists() else None
    if not (keys and keyring.grant(keys.public)):
        keyring.revoke(grant.name)
        login = logins.add(grant.name, "redis") if grant.role == "worker" else None
        write_private(
            path, KeyFile(broker=BROKER, keys=keyring.enrol(grant), head=grant.head, store=login).text
        )
