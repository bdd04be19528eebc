import os
import signal

import pytest
import redis

from oculo import connect, store
from oculo.errors import OculoError
from oculo_sim import device
from tests.support.system import alive, oculo, system
from tests.support.waiting import until


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with (
        device.serving(device.named_head("level", "generated")) as simulator,
        system(
            home,
            ["broker", "camera", "motor", "learner"],
            camera=simulator.camera_url,
            motor=simulator.motor_url,
        ) as (_, supervisor),
        connect(home=home) as client,
    ):
        until(lambda: client.status().ready)
        yield home, client, supervisor, redis.Redis.from_url(supervisor.environment["OCULO_REDIS_URL"])


def test_reset_and_import_keep_the_map_that_they_replace(running, tmp_path):
    home, client, *_ = running
    fields = client.learn().fields
    oculo(home, "map", "export", learned := tmp_path / "learned.json")
    for _ in range(2):
        oculo(home, "map", "reset")
    assert client.status().fields == 0
    oculo(home, "map", "export", kept := tmp_path / "kept.json", "--earlier", 1)
    assert kept.read_text() == learned.read_text()

    oculo(home, "map", "import", kept)
    assert client.status().fields == fields
    learned.write_text(learned.read_text()[:900])
    assert "damaged" in oculo(home, "map", "import", learned, check=False).stderr
    assert client.predict(319.5, 239.5, (144, 0))[0] == pytest.approx(221.8, abs=3)  # 10° at 554 px
    assert client.look(100, 100).saccades == 1
    oculo(home, "map", "plot", picture := tmp_path / "map.png")
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_mistyped_head_is_refused(running):
    assert "no head 'defualt'" in oculo(running[0], "map", "reset", "--head", "defualt", check=False).stderr


def test_the_gaze_record_holds_each_fixation(running):
    _, client, _, stored = running
    before = len(store.read_gaze(stored, "default").fixations)
    for x in (100, 500):
        client.look(x, 240)
    until(lambda: client.status().saved)
    first, second = store.read_gaze(stored, "default").fixations[before:]
    assert first.duration_ms > 0
    assert (second.duration_ms, (second.pan, second.tilt)) == (None, client.status().pose)
    assert first.patch != second.patch


def test_a_stored_map_from_a_newer_release_is_never_overwritten(running):
    home, client, supervisor, stored = running
    until(lambda: client.status().saved)
    stored.set(key := store.head_key("default", "map:scene"), newer := b'{"oculo_map": 99}')
    os.kill(killed := alive(client.bus)["learner"], signal.SIGKILL)
    until(lambda: supervisor.tend() or alive(client.bus).get("learner", killed) != killed)
    with pytest.raises(OculoError, match="newer Oculo"):
        client.learn()
    assert stored.get(key) == newer
    oculo(home, "map", "reset")
    assert stored.lindex(f"{key}:earlier", 0) == newer
