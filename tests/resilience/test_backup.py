"""`oculo backup` and `oculo restore`."""

import io
import json
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import msgpack
import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

import oculo
from oculo import settings, store
from oculo.errors import OculoError
from oculo.storage.stops import Latch, held_by_broker
from oculo_cli import local_system
from oculo_cli.backup import snapshot
from oculo_cli.backup.archive import Backup
from oculo_cli.backup.layout import HomeLayout
from oculo_cli.backup.restoring import restore
from oculo_cli.backup.saving import back_up
from tests.harness.jobs import tables
from tests.harness.system import OCULO, environment, redis_of, system
from tests.harness.system import oculo as command
from tests.harness.waiting import until
from tests.resilience.support import LEARNING_SIDE, fill, process, simulator, small_disk, until_idle, urls

RELEASE = Path(__file__).parents[1] / "releases/0.1.0"


def layout(home, **flags):
    return HomeLayout(settings.load(home=home, **flags), None)


def backed_up(home, **flags):
    back_up(layout(home, **flags), stream := io.BytesIO())
    return stream


def contents(folder):
    found = (path for path in folder.rglob("*") if path.suffix != ".lock")
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in found}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A backup of the home that 0.1.0 left."""
    return backed_up(shutil.copytree(RELEASE / "home", tmp_path_factory.mktemp("old") / "home")).getvalue()


@pytest.mark.ci
def test_an_empty_home_gets_back_the_maps_presets_stops_keys_and_results_and_nothing_moves(tmp_path):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "oculo.zip"
    shutil.copytree(RELEASE / "home", old)
    services = [*LEARNING_SIDE, "analysis", "console"]

    def state(client, out):
        [done] = [job for job in client.jobs.list() if job.state == "done"]
        client.jobs.fetch(done.id, out)
        maps = [json.loads(client.export_map(earlier))["map"] for earlier in (0, 1)]
        token = client.status().console_url.partition("token=")[2]
        return maps, [preset.name for preset in client.presets()], tables(out), token

    with simulator() as simulated:
        with system(old, services, **urls(simulated)), oculo.connect(home=old) as client:
            client.resume()
            until_idle(client)
            client.import_map(client.export_map())
            client.look(400, 200)
            client.save_preset("door")
            until(lambda: list(old.glob("results/*.zip")))
            before = state(client, tmp_path / "before")
            client.follow("tag:7", always=True, style="saccades")  # There is none, so the map stays.
            with oculo.connect(home=old, head="gate") as absent, pytest.raises(OculoError, match="is kept"):
                absent.stop()
            until(lambda: client.status().saved)
            command(old, "backup", file)
            assert "running here" in command(old, "restore", file, "--replace", check=False).stderr
        assert file.stat().st_mode & 0o777 == 0o600
        assert b'"detector":"tag:7"' in file.read_bytes()

        command(new, "restore", file)
        place = tuple(simulated.head.motor_deg)
        with system(new, services, **urls(simulated)), oculo.connect(home=new) as client:
            until_idle(client)
            assert state(client, tmp_path / "after") == before
            assert (client.status().following, tuple(simulated.head.motor_deg)) == (None, place)
            assert client.look(240, 280).saccades == 1
            assert "gate" in held_by_broker(new)
            broker = json.loads((new / "connection.json").read_text())["broker"]
            with oculo.connect(home=new, key=RELEASE / "pi-key.json", broker=broker) as enrolled:
                assert enrolled.status().head == "door"


@pytest.mark.ci
def test_a_backup_is_of_one_instant_while_redis_writes_and_rewrites_its_files(tmp_path):
    done = threading.Event()
    with local_system.running(settings.load(home=tmp_path, simulated=True), []) as supervisor:
        client = redis_of(supervisor)
        client.config_set("auto-aof-rewrite-min-size", 1)
        client.config_set("auto-aof-rewrite-percentage", 1)

        def write():
            while not done.is_set():
                client.pipeline().incr("oculo:a").set("oculo:pad", bytes(9999)).incr("oculo:b").execute()

        (writer := threading.Thread(target=write)).start()
        try:
            for _ in range(10):
                confirmed = int(until(lambda: client.get("oculo:b")))
                found = {each.key: each.items[0] for each in Backup(backed_up(tmp_path)).entries("store-sim")}
                assert int(found[b"oculo:a"]) == int(found[b"oculo:b"]) >= confirmed
        finally:
            done.set()
            writer.join()
        assert client.info()["aof_rewrites"] > 0


@pytest.mark.ci
def test_every_kind_of_key_passes_through_pipes_to_another_make_of_redis_and_back(tmp_path):
    def values(client):
        reads = client.get("oculo:s"), client.lrange("oculo:l", 0, -1), client.hgetall("oculo:h")
        return *reads, client.smembers("oculo:m"), client.zrange("oculo:z", 0, -1, withscores=True)

    with snapshot.opened(tmp_path / "store") as client:
        client.set("oculo:s", b"\xff\0", ex=1000)
        client.rpush("oculo:l", *range(200))
        client.hset("oculo:h", mapping={n: bytes(n) for n in range(99)})
        client.sadd("oculo:m", "", "b")
        client.zadd("oculo:z", {n: n / 7 for n in range(99)} | {"last": "inf"})
        expected = values(client)
    url = f"unix://{tmp_path}/other"
    other, variables = redis.Redis.from_url(url), environment(tmp_path / "new", OCULO_REDIS_URL=url)
    with process(["redis-server", "--port", "0", "--unixsocket", tmp_path / "other", "--dir", tmp_path]):
        until(store.reachable()(other.ping))
        other.set("theirs", "kept")
        piped = subprocess.check_output([*OCULO, "backup", "-"], env=environment(tmp_path))
        subprocess.run([*OCULO, "restore", "-"], input=piped, env=variables, check=True)
        assert (values(other), other.get("theirs")) == (expected, b"kept")
        assert 0 < other.ttl("oculo:s") <= 1000

        other.config_set("maxmemory", 1)
        with pytest.raises(OculoError, match="memory cap"):
            restore(layout(tmp_path / "new", redis_url=url), Backup(io.BytesIO(piped)), replace=True)
        assert (values(other), other.dbsize()) == (expected, 6)
        restore(layout(tmp_path / "back"), Backup(backed_up(tmp_path / "new", redis_url=url)), replace=False)
    with snapshot.opened(tmp_path / "back/store") as client:
        assert (values(client), client.dbsize()) == (expected, 5)


def test_data_are_replaced_only_when_asked_and_every_stop_holds(tmp_path):
    def home(name, stopped):
        for head in ("left", "right"):
            (latch := Latch(tmp_path / name, head)).attach([head])
            if head == stopped:
                latch.engage()
                (held := held_by_broker(tmp_path / name)).create()
                held.add(head)
        for file in ("console.json", "oculo.toml", "keys/broker.json", f"keys/enrolled/{name}.json"):
            (tmp_path / name / file).parent.mkdir(exist_ok=True)
            (tmp_path / name / file).write_text(f"# {name}")
        with snapshot.opened(tmp_path / name / "store") as client:
            client.set(f"oculo:{name}", 1)
        return tmp_path / name

    backup, here = Backup(backed_up(home("then", stopped="left"))), home("now", stopped="right")
    before = contents(here)
    with pytest.raises(OculoError, match=r"overwrite store/, console\.json.*--replace"):
        restore(layout(here), backup, replace=False)
    assert contents(here) == before

    restore(layout(here), backup, replace=True)
    assert all(Latch(here, head).engaged and head in held_by_broker(here) for head in ("left", "right"))
    assert [(here / file).read_text() for file in ("console.json", "oculo.toml")] == ["# then", "# now"]
    assert [path.stem for path in here.glob("keys/enrolled/*")] == ["then"]
    assert not list(here.rglob(".*"))
    with snapshot.opened(here / "store") as client:
        assert client.keys() == [b"oculo:then"]


def test_a_backup_overwrites_no_file_unasked_and_an_empty_home_makes_none(tmp_path):
    (file := tmp_path / "oculo.zip").write_text("The earlier backup")
    assert "add --replace" in command(tmp_path / "new", "backup", file, check=False).stderr
    assert "nothing to back up" in command(tmp_path / "new", "backup", file, "--replace", check=False).stderr
    assert contents(tmp_path) == {"oculo.zip": b"The earlier backup"}


def test_a_damaged_backup_is_refused_or_else_gives_the_same(sample):
    def read(data):
        backup = Backup(io.BytesIO(data))
        return [*backup.entries("store"), *(backup.open(name).read() for name in backup.manifest.files)]

    whole, size = read(sample), len(sample)

    @given(st.integers(0, size - 1) | st.integers(size - 1500, size - 1), st.integers(0, 255))
    def check(place, flip):
        damaged = sample[:place] + (bytes([sample[place] ^ flip]) + sample[place + 1 :] if flip else b"")
        try:
            assert read(damaged) == whole
        except OculoError as error:
            assert "Nothing was changed" in str(error)  # noqa: PT017

    check()


def forged(files=(), entries=(), method=zipfile.ZIP_STORED, **more):
    manifest = {
        "format": 1,
        "made": "2030-01-01T00:00:00Z",
        "files": files,
        "stores": {"store": len(entries)},
    }
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as zipped:
        for name in files:
            zipped.writestr(f"home/{name}", "x")
        usual = {"key": b"oculo:a", "kind": "string", "left_ms": -1, "items": [b"x"]}
        zipped.writestr("store.msgpack", b"".join(msgpack.packb(usual | entry) for entry in entries))
        zipped.writestr("manifest.json", json.dumps(manifest | more))
    return stream


@pytest.mark.parametrize(
    ("made", "why"),
    [
        *(
            ({"files": [name]}, "no place")
            for name in ("../out", "keys/../../out", "keys//a", "keys", "run/x")
        ),
        ({"files": ["keys/a", "keys/a/b"]}, "no place"),
        ({"files": ["console.json", "keys/new/" + "n" * 300]}, "no place"),
        ({"entries": [{"key": b"theirs"}]}, "not Oculo's"),
        ({"entries": [{"items": [b"x", b"GET"]}]}, "does not fit"),
        ({"entries": [{}, {}]}, "repeated"),
        ({"files": ["keys/a"], "entries": [{"kind": "zset", "items": [b"a", b"b"]}]}, "not a valid float"),
        ({"stores": {"../store": 0}}, "stores"),
        ({"method": zipfile.ZIP_DEFLATED}, "compressed"),
        ({"format": 2, "files": ["unknown"]}, "newer Oculo"),
        ({"files": ["oculo.toml"], "outside_redis": True}, "OCULO_REDIS_URL"),
    ],
)
def test_a_forged_backup_changes_nothing(tmp_path, made, why):
    (home := tmp_path / "home").mkdir()
    with pytest.raises(OculoError, match=why):
        restore(layout(home), Backup(forged(**made)), replace=True)
    assert contents(tmp_path) == {"home": False}


@pytest.mark.ci
def test_a_full_disk_leaves_the_earlier_backup_and_the_home_as_they_were(tmp_path, sample):
    restore(layout(tmp_path / "home"), Backup(io.BytesIO(sample)), replace=False)
    with small_disk(tmp_path / "disk") as disk:
        (file := disk / "oculo.zip").write_bytes(sample)
        (disk / "console.json").write_text("mine")
        with fill(disk).open("ab") as ballast:
            ballast.truncate(ballast.tell() - 40_000)  # Room for the files, but not for the store.
        before = contents(disk)
        assert "No space" in command(tmp_path / "home", "backup", file, "--replace", check=False).stderr
        assert command(disk, "restore", file, "--replace", check=False).returncode == 1
        assert contents(disk) == before
