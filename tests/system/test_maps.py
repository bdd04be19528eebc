import os
import signal
import subprocess

import pytest

from oculo import connect, store
from oculo.errors import OculoError
from oculo.messages.learner import ExportMap, GetLearnerState, ImportMap, ResetMap
from oculo_sim import device
from tests.harness.system import OCULO, alive, environment, oculo, redis_of, system
from tests.harness.waiting import until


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
        yield home, client, supervisor, redis_of(supervisor)


def restart_learner(client, supervisor):
    os.kill(killed := alive(client.bus)["learner"], signal.SIGKILL)
    until(lambda: supervisor.tend() or alive(client.bus).get("learner", killed) != killed)


def test_reset_and_import_keep_the_map_that_they_replace(running, tmp_path):
    home, client, *_ = running
    fields = client.learn().fields
    oculo(home, "map", "export", learned := tmp_path / "learned.json")
    for _ in range(2):
        oculo(home, "map", "reset")
    assert client.status().fields == 0
    (link := tmp_path / "link.json").symlink_to(kept := tmp_path / "kept.json")
    oculo(home, "map", "export", link, "--earlier", 1)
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
    until(lambda: client.status().saved)
    before = len(store.read_gaze(stored, "default").fixations)
    for x in (100, 500):
        client.look(x, 240)
    until(lambda: client.status().saved)
    first, second = store.read_gaze(stored, "default").fixations[before:]
    assert first.duration_ms > 0
    assert (second.duration_ms, (second.pan, second.tilt)) == (None, client.status().pose)
    assert first.patch != second.patch


@pytest.mark.ci
def test_the_count_of_saccades_outlasts_the_learner_and_ends_with_the_map(running):
    _, client, supervisor, _ = running
    client.learn()

    def counts_after_a_restart():
        counts = client.bus.call(GetLearnerState()).recent_saccades
        until(lambda: client.status().saved)
        restart_learner(client, supervisor)
        assert until(lambda: client.bus.call(GetLearnerState())).recent_saccades == counts
        return counts

    saccades = client.look(150, 300).saccades
    assert counts_after_a_restart()[-1] == saccades
    client.bus.call(ImportMap(text=client.bus.call(ExportMap()).text))
    assert counts_after_a_restart() == []


def test_a_stored_map_from_a_newer_release_is_never_overwritten(running):
    home, client, supervisor, stored = running
    until(lambda: client.status().saved)
    stored.set(key := store.head_key("default", "map:scene"), newer := b'{"oculo_map": 99}')
    restart_learner(client, supervisor)
    with pytest.raises(OculoError, match="newer Oculo"):
        client.learn()
    assert stored.get(key) == newer
    oculo(home, "map", "reset")
    assert stored.lindex(f"{key}:earlier", 0) == newer


def test_a_damaged_order_to_follow_is_ignored(running):
    _, client, supervisor, stored = running
    stored.set(store.head_key("default", "follow"), b'{"format": 99}')
    restart_learner(client, supervisor)
    assert (client.status().ready, client.status().following) == (True, None)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_head_does_not_go_on_learning_for_a_command_that_was_ended(running, ending):
    home, client, *_ = running
    client.bus.call(ResetMap())
    events = client.events(timeout_s=60)
    # With the signal's default action, even if the tests run under nohup.
    with subprocess.Popen(
        [*OCULO, "learn"],
        env=environment(home),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as command:
        next(events)
        command.send_signal(ending)
    until(lambda: client.status().activity == "idle")
    assert client.status().moves < 6


def test_an_end_to_following_that_is_not_saved_says_so(running):
    _, client, _, stored = running
    client.learn(3)
    client.follow("tag")
    until(lambda: client.status().saved)
    stored.config_set("min-replicas-to-write", 1)
    try:
        with pytest.raises(OculoError, match="a restart before it is back"):
            client.follow("off")
        assert client.status().following is None
    finally:
        stored.config_set("min-replicas-to-write", 0)
    client.follow("off")
    assert not stored.exists(store.head_key("default", "follow"))
