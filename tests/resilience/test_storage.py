"""A wiped Redis, a power cut and a full disk, with real processes."""

import json

import pytest

import oculo
from oculo import settings, store
from oculo.messages.learner import ExportMap, ImportMap
from oculo_cli import local_system
from tests.harness.system import alive, redis_of, system
from tests.harness.system import oculo as command
from tests.harness.waiting import until
from tests.resilience.support import MAP, MAP_KEY, fill, small_disk


def test_a_map_is_saved_again_when_redis_is_wiped_or_goes_back_in_time(tmp_path, capfd):
    with system(tmp_path, ["broker", "learner"]) as (bus, supervisor):
        client = redis_of(supervisor)
        client.set(MAP_KEY, MAP)
        until(lambda: bus.call(ExportMap()))
        client.flushall()
        assert until(lambda: client.get(MAP_KEY)).decode() == MAP
        assert "its map is saved again" in capfd.readouterr().err

        earlier = {key: client.get(key) for key in (MAP_KEY, store.head_key("default", "owner"))}
        bus.call(ImportMap(text=json.dumps(json.loads(MAP) | {"moves": 77})))
        client.mset(earlier)
        until(lambda: json.loads(client.get(MAP_KEY))["moves"] == 77)


@pytest.mark.parametrize(
    "tail", [bytes(4096), b"*3\r\n$3\r\nSET\r\n$1\r\n" + bytes(500)], ids=["after", "within"]
)
def test_zeros_at_the_end_of_the_stores_file_lose_nothing_that_came_before(tmp_path, tail, capfd):
    chosen = settings.load(home=tmp_path)
    with local_system.running(chosen, []) as supervisor:
        redis_of(supervisor).set(MAP_KEY, MAP)
    [file] = (tmp_path / "store").glob("*/*.incr.aof")
    file.write_bytes(damaged := file.read_bytes() + tail)
    for _ in range(2):
        with local_system.running(chosen, []) as supervisor:
            assert redis_of(supervisor).get(MAP_KEY).decode() == MAP
    assert [kept.read_bytes() for kept in tmp_path.glob("store/damaged-*.aof")] == [damaged]
    assert capfd.readouterr().err.count("A copy is in") == 1


@pytest.mark.ci
def test_an_export_to_a_full_disk_leaves_the_earlier_backup_and_no_draft(tmp_path):
    with (
        system(tmp_path, ["broker", "learner"]) as (bus, _),
        small_disk(tmp_path / "disk") as disk,
    ):
        until(lambda: bus.call(ImportMap(text=MAP)))
        (backup := disk / "map.json").write_text("The earlier backup")
        fill(disk)
        assert (
            f"No space left on device: '{backup}'"
            in command(tmp_path, "map", "export", backup, check=False).stderr
        )
        assert (backup.read_text(), len(list(disk.iterdir()))) == ("The earlier backup", 2)
        assert json.loads(command(tmp_path, "map", "export", "/dev/stdout").stdout)["moves"] == 10


@pytest.mark.ci
def test_the_broker_and_a_console_with_an_empty_file_start_on_a_full_disk(tmp_path):
    with small_disk(tmp_path / "home") as home, (tmp_path / "log").open("wb") as log:
        (home / "console.json").touch()
        ballast = fill(home)
        chosen = settings.load(home=home, redis_url=f"unix://{tmp_path}/none")
        with (
            local_system.running(chosen, ["broker", "console"], log.fileno()),
            oculo.connect(home=home) as client,
        ):
            for words in ("The broker is at", "The console is at"):
                until(lambda words=words: words in (tmp_path / "log").read_text())
            assert not list(home.rglob(".*")), "No failed write leaves its draft"
            ballast.unlink()
            until(lambda: "console" in alive(client.bus))
