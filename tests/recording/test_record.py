"""Recording a simulated head through real processes."""

import json
import resource
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest

import oculo
from oculo.messages.learner import ExportMap, Stepped
from oculo.storage import recording
from oculo.storage.recording import LOG, RecordingReader
from oculo_learner.replay import replay
from oculo_sim import device, presets, world
from oculo_sim.head import SimulatedHead
from tests.harness.console import HEAD_SERVICES, Running
from tests.harness.system import OCULO, environment, system
from tests.harness.system import oculo as command
from tests.harness.waiting import until

pytestmark = pytest.mark.ci


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """A head with a zoom, whose stream is later than its moves are long. Its broker asks for keys."""
    rig = replace(presets.preset("zoom"), width=320, height=240, delay_s=0.25, zoom_s=0.1)
    home, head = tmp_path_factory.mktemp("home"), SimulatedHead(rig, world.load("generated"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        (home / "oculo.toml").write_text(f'broker_listen = "127.0.0.1:{free.getsockname()[1]}"')
    command(
        home, "keys", "enrol", "pc", "--role", "operator", "--address", "127.0.0.1", "--out", home / "pc.key"
    )
    with (
        device.serving(head) as sim,
        system(home, HEAD_SERVICES, camera=sim.camera_url, motor=sim.motor_url) as (_, supervisor),
        oculo.connect(home=home) as client,
    ):
        (started := Running(home, head, client, supervisor)).ready()
        yield started


@contextmanager
def recorder(home, folder, *flags, **options):
    with subprocess.Popen(
        [*OCULO, "record", folder, "--json", *flags],
        env=environment(home),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    ) as process:
        try:
            assert "oculo learn" in process.stderr.readline()
            assert "show your room" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def test_a_learn_and_looks_replay_as_they_went(started, tmp_path):
    client, folder, moves = started.client, tmp_path / "new", started.head.moves
    with recorder(tmp_path / "remote", folder, "--key", started.home / "pc.key") as process:
        assert started.head.moves == moves
        learned, looks = client.learn(moves=18), [client.look(250, 70), client.look(60, 190)]
        process.terminate()
        saved = json.loads(process.communicate(timeout=30)[0])
    assert process.returncode == 0
    made = learned.moves + sum(look.saccades for look in looks)
    assert (saved["moves"], saved["looks"], saved["lost"]) == (made, 2, 0)
    assert saved["bytes"] == sum(path.stat().st_size for path in folder.rglob("*.*"))
    assert len(list(folder.glob("frames/*"))) <= made + 3
    assert "127.0.0.1" not in (folder / LOG).read_text()

    scored = json.loads(command(tmp_path / "no-system", "replay", folder, "--json").stdout)
    live = [entry for entry in RecordingReader(folder).entries() if entry.kind == "move"]
    assert [move["pictures"] == "matched" for move in scored["moves"]] == [bool(m.matches) for m in live]
    assert max(move["zoom"] for move in scored["moves"]) > 0.2
    assert (scored["good"], scored["complete"], scored["usable_miss_px"] < 2) == (True, True, True)
    assert scored["expected_miss_px"] == pytest.approx(client.status().expected_miss_px, abs=0.2)

    (tmp_path / "map.json").write_text(client.bus.call(ExportMap()).text)
    assert scored["moves"][0]["miss_px"] is None
    assert replay(folder, tmp_path / "map.json").moves[0].miss_px < 2


def test_a_recorder_that_is_killed_or_can_write_no_more_leaves_a_recording(started, tmp_path):
    client, killed, full = started.client, tmp_path / "killed", tmp_path / "full"
    with recorder(started.home, killed) as victim, recorder(started.home, full) as starved:
        client.look(200, 100)
        until(lambda: all('"look"' in (folder / LOG).read_text() for folder in (killed, full)))
        victim.kill()
        resource.prlimit(starved.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        assert client.look(120, 140).fixated
        assert "can be replayed" in starved.communicate(timeout=30)[1]
    assert starved.returncode == 1
    assert replay(killed) == replay(full)
    assert (replay(killed).matched > 0, replay(killed).complete) == (True, False)


def test_it_keeps_to_its_limits_and_counts_what_it_lost(started, tmp_path, monkeypatch):
    client, steps = started.client, []
    with oculo.connect(home=started.home) as listener:
        listener.bus.subscribe(Stepped, lambda step, _: steps.append(step))
        listener.status()
        client.look(200, 140)
        step = until(lambda: steps)[0]
    large = step.end.model_copy(update={"jpeg": step.end.jpeg + bytes(300_000)})
    with client.record(tmp_path / "limited", max_mb=1) as limited:
        for number in (1, 4, 5, 6, 7):
            client.bus.publish(step.model_copy(update={"number": number, "end": large}))
        limited.wait(30)
    assert (limited.summary.full, limited.summary.lost) == (True, 2)
    assert 500_000 < limited.summary.bytes <= 10**6

    with pytest.raises(oculo.OculoError, match="not an empty folder"), client.record(tmp_path / "limited"):
        pass
    monkeypatch.setattr(recording, "KEPT_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).free)
    with pytest.raises(OSError, match="left on the disk"), client.record(tmp_path / "no-room"):
        pass


def test_an_idle_head_adds_nothing_and_a_mistyped_one_is_refused(started, tmp_path):
    assert "no move" in command(started.home, "record", tmp_path / "idle", "--seconds", 0.2).stdout
    assert not list(tmp_path.glob("idle/frames/*"))
    refused = command(started.home, "record", tmp_path / "other", "--head", "dor", check=False)
    assert "no head 'dor'" in refused.stderr
    assert not (tmp_path / "other").exists()
