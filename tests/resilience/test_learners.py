"""Several learners share the heads, as real processes."""

import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

import oculo
from oculo import settings
from oculo.messages.learner import ExportMap, GetLearnerState
from oculo.storage.key_file import StoreLogin
from oculo_broker.auth import enrolment
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from oculo_broker.auth.redis_logins import RedisLogins
from tests.harness.broker import endpoint_of, scrape
from tests.harness.fleet import fleet
from tests.harness.system import frozen, redis_of
from tests.harness.waiting import until
from tests.resilience.support import FOVEA_PX

pytestmark = pytest.mark.ci


def look_once_each(site):
    for head in site.heads:
        moves = head.moves
        looked, miss_px = until(lambda head=head: head.look(site.bus))
        assert (looked.fixated, looked.explored, head.moves - moves) == (True, 0, 1)
        assert miss_px < FOVEA_PX / 4


def learned(site):
    """Once it is saved."""

    def of(head):
        until(lambda: site.bus.call(GetLearnerState(), head=head.name).saved)
        counts = site.bus.call(GetLearnerState(), head=head.name).recent_saccades
        return site.bus.call(ExportMap(), head=head.name).text, counts, head.moves

    return list(map(of, site.heads))


def series(site, name):
    samples = [each for family in text_string_to_metric_families(scrape(site.bus)) for each in family.samples]
    return sorted((each.labels.get("head"), each.labels["replica"]) for each in samples if each.name == name)


def test_heads_pass_to_one_that_joins_and_from_one_that_freezes_or_dies_and_lose_nothing(tmp_path):
    with fleet(tmp_path) as site:
        first = site.add_learner()
        site.add_heads(4)
        look_once_each(site)
        before = learned(site)
        second = site.add_learner()
        site.until_even()
        assert learned(site) == before
        with oculo.connect(home=tmp_path, head=site.shares()[second.pid][0]) as client:
            services = client.status().services
        assert (services["learner"].pid, services["learner:main"].pid) == (second.pid, first.pid)
        until(lambda: series(site, "oculo_fields") == [(head.name, "main") for head in site.heads])
        assert series(site, "oculo_service_heads") == [(None, "main"), (None, "main-2")]

        with frozen(first.pid):
            look_once_each(site)
            before = learned(site)
        until(lambda: first.pid in site.shares())
        site.until_even()
        assert learned(site) == before
        second.kill()
        assert learned(site) == before
        look_once_each(site)


def test_a_learners_key_and_login_do_its_work_and_reach_nothing_else_in_redis(tmp_path):
    """Redis has no TLS port here, so the key is pointed at its socket."""
    box, rack = tmp_path / "box", tmp_path / "rack"
    (logins := RedisLogins(Keyring(box).folder)).create("127.0.0.1:6379")
    assert Keyring(box).own
    with fleet(box) as site:
        admin, socket = redis_of(site.supervisor), site.supervisor.environment["OCULO_REDIS_URL"]
        (logins.folder / "url").write_text(socket)
        key = enrolment.enrol(
            settings.load(home=box, broker_listen="127.0.0.1:7420", address="127.0.0.1"),
            Grant(name="rack", role="learner"),
        )
        admin.execute_command(
            "ACL", "SETUSER", *(logins.folder / "users.acl").read_text().splitlines()[-1].split()[1:]
        )
        url = socket.replace("//", f"//{key.store.url.partition('//')[2].partition('@')[0]}@", 1)
        here = {"broker": endpoint_of(box).broker, "store": StoreLogin(url=url)}
        rack.mkdir()
        (rack / "key.json").write_text(key.model_copy(update=here).text)
        learner = site.add_learner(rack)
        site.add_heads(2)
        look_once_each(site)
        with oculo.connect(home=box, head="head-1") as client:
            assert client.status().services["learner"].instance == "rack"
            client.save_preset("door")
            client.follow("fed")
            client.reset_map()
            client.export_map(earlier=1)
        before = learned(site)
        learner.kill()
        site.add_learner(rack)
        assert learned(site) == before
        assert {refused["object"] for refused in admin.acl_log()} <= {"client|setinfo"}  # A mere courtesy.
        for command in ("GET oculo:job:1", "KEYS *", "FLUSHALL", "CONFIG GET *"):
            with pytest.raises(redis.exceptions.NoPermissionError):
                redis.Redis.from_url(url).execute_command(*command.split())
