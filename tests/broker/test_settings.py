import os
import re
from pathlib import Path

import pytest

from oculo import settings
from oculo.bus.endpoint import locate
from oculo.errors import OculoError
from oculo.storage.key_file import KeyFile


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("OCULO_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OCULO_HOME", str(tmp_path))
    return tmp_path


def test_a_flag_beats_a_variable_beats_the_file_beats_the_key_beats_the_default(home, monkeypatch):
    assert settings.load().head == "default"
    (home / "key.json").write_text(KeyFile(broker="localhost", head="key").text)
    assert settings.load().head == "key"
    (home / "oculo.toml").write_text('head = "file"\nworkers = 3')
    assert settings.load().head == "file"
    monkeypatch.setenv("OCULO_HEAD", "")
    assert settings.load().head == "file"
    monkeypatch.setenv("OCULO_HEAD", "variable")
    assert settings.load(head=None).head == "variable"
    chosen = settings.load(head="flag")
    assert (chosen.head, chosen.workers) == ("flag", 3)


def test_an_empty_flag_is_refused_and_not_taken_for_the_default_head():
    with pytest.raises(OculoError, match="head"):
        settings.load(head="")


def test_a_child_process_gets_the_same_settings(home, monkeypatch):
    (home / "oculo.toml").write_text('camera = 0\npassword = "p@ss word"\nworkers = 2')
    chosen = settings.load(head="door")
    (home / "oculo.toml").unlink()
    for name, value in chosen.environment("camera").items():
        monkeypatch.setenv(name, value)
    assert dict(settings.load()) == dict(chosen)
    assert "p@ss" not in repr(chosen)


def test_the_file_may_be_written_as_people_write_it(home):
    text = (
        'OCULO_LEARNER = "Paper"\r\nBroker-Listen = "tcp://0.0.0.0:7420"\r\npassword_file = "secret.txt"\r\n'
    )
    (home / "oculo.toml").write_bytes(text.encode("utf-8-sig"))
    chosen = settings.load()
    assert (chosen.learner, chosen.broker_listen) == ("paper", "0.0.0.0:7420")
    assert chosen.password_file == home / "secret.txt"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('camra = "rtsp://me:secret@cam"', "camra"),
        ("camera = rtsp://me:secret@cam", "line 1"),
        ('head = "a"\nHEAD = "b"', "head twice"),
        ('home = "/elsewhere"', "OCULO_HOME"),
        ("metrics_listen = 9000", "metrics_listen: Expected an address"),
        ('head = "front door"', "head: a name has 1 to 64 English letters, digits"),
        ("workers = 0", "workers"),
        ('key = "missing.key"', "Can't read the key file"),
    ],
)
def test_a_mistake_in_the_file_is_named_and_no_password_is(home, text, message):
    (home / "oculo.toml").write_text(text)
    with pytest.raises(OculoError, match=message) as refused:
        settings.load()
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("address", ["localhost", "localhost:7420", "TCP://LocalHost:7420/", " localhost "])
def test_a_brokers_address_may_be_typed_loosely(address):
    assert locate(settings.load(broker=address)).broker == "tcp://localhost:7420"


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `([a-z_]+)` \|", manual, re.MULTILINE)) == set(settings.Settings.model_fields)
