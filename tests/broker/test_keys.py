"""Enrolling and revoking, against a broker that listens beyond loopback."""

import json
import stat
import urllib.error

import pytest
import zmq
from typer.testing import CliRunner

from oculo import settings
from oculo.bus.connection import Bus
from oculo.bus.endpoint import Endpoint, locate, require_local
from oculo.bus.service import Service
from oculo.errors import OculoError
from oculo.messages.motor import Stop
from oculo.storage import key_file
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from oculo_cli.main import app
from tests.harness.broker import (
    Echo,
    broker,
    dealer,
    echo,
    endpoint_of,
    frames,
    listed,
    port_of,
    refusal,
    scrape,
)
from tests.harness.waiting import until


def keys(home, *arguments, stdin=None, **variables):
    return CliRunner().invoke(
        app,
        ["keys", *map(str, arguments)],
        stdin,
        {"OCULO_HOME": str(home), "OCULO_KEY": None, **variables},
        catch_exceptions=False,
    )


class Box:
    def __init__(self, home, bus, heard):
        self.home, self.bus, self.heard = home, bus, heard
        self.port = port_of(home)

    def keys(self, *arguments):
        return keys(
            self.home, *arguments, OCULO_BROKER_LISTEN=f"0.0.0.0:{self.port}", OCULO_ADDRESS="localhost"
        )

    def enrolled(self, home, role, *more):
        """The settings of a machine that has been given its key, and is named after its home."""
        key = self.keys("enrol", home.name, "--role", role, "--out", "-", *more).stdout
        keys(home, "use", "-", stdin=key)
        return settings.load(home=home)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    home, heard = tmp_path_factory.mktemp("box"), []
    service = Service("learner", settings.load(home=home), every_head=True)
    service.handle(Echo, lambda command, head: heard.append(command.text) or echo(command, head))
    with broker(home, OCULO_BROKER_LISTEN="0.0.0.0:0", OCULO_METRICS_LISTEN="0.0.0.0:0"), service:
        until(lambda: service.call(Echo()))
        yield Box(home, service, heard)


def test_one_file_joins_a_robot_as_its_head_and_no_other(box, tmp_path):
    robot = box.enrolled(tmp_path, "robot", "--head", "door")
    with Service("motor", robot) as motor:
        assert until(lambda: motor.call(Echo())).head == "door"
        assert listed(box.bus)["motor", "door"]
        assert refusal(motor.call, Echo(), head="desk") == "forbidden"
    assert f"{tmp_path.name} robot door" in " ".join(box.keys("list").stdout.split())
    assert refusal(require_local, robot) == "invalid"
    with pytest.raises(OculoError, match="The head 'door' belongs to"):
        box.keys("enrol", "twin", "--role", "robot", "--head", "door", "--out", "-")


def test_a_key_for_jobs_cannot_touch_a_head(box, tmp_path):
    with Bus(box.enrolled(tmp_path, "jobs")) as bus:
        until(lambda: bus.connected)
        assert refusal(bus.call, Echo()) == refusal(bus.call, Stop()) == "forbidden"


def test_revoking_bites_at_the_next_message_of_an_open_connection(box, tmp_path):
    with Bus(box.enrolled(tmp_path, "operator")) as bus:
        until(lambda: bus.call(Echo()))
        box.keys("revoke", tmp_path.name)
        assert refusal(bus.call, Echo(text="revoked")) == "forbidden"
    assert "revoked" not in box.heard
    assert refusal(box.keys, "revoke", tmp_path.name) == "not_found"


@pytest.mark.parametrize("kind", ["none", "unknown", "stolen public half", "another box's", "revoked"])
def test_without_a_good_key_the_handshake_fails_and_nothing_is_done(box, tmp_path, kind):
    good = locate(box.enrolled(tmp_path / kind[:4], "operator"))
    stranger = Keyring(tmp_path).own.box
    if kind == "revoked":
        box.keys("revoke", kind[:4])
    shown = {
        "none": None,
        "unknown": stranger.model_copy(update={"server": good.keys.server}),
        "stolen public half": good.keys.model_copy(update={"secret": stranger.secret}),
        "another box's": stranger,
        "revoked": good.keys,
    }[kind]
    with dealer(Endpoint(good.broker, shown), connect=False) as socket:
        with socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hang_ups:
            socket.connect(good.broker)
            socket.send_multipart(frames("learner.echo", {"text": kind}), zmq.NOBLOCK)
            assert hang_ups.poll(20_000)
            socket.disable_monitor()
        box.bus.call(Echo())
        assert not socket.poll(0)
    assert kind not in box.heard


def test_the_metrics_ask_for_their_token(box):
    for headers in ({}, {"Authorization": "Bearer é"}):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            scrape(box.bus, **headers)
    token = Keyring(box.home).metrics_token_file.read_text()
    assert "oculo_service_up" in scrape(box.bus, Authorization=f"Bearer {token}")


def test_secrets_are_private_and_the_box_keeps_none_that_it_gave_out(box, tmp_path):
    file = tmp_path / "lab.key"
    box.keys("enrol", "lab", "--role", "jobs", "--out", file)
    kept = [path for path in box.home.rglob("*") if path.is_file() and path.stat().st_size]
    assert {stat.S_IMODE(path.stat().st_mode) for path in [file, *kept]} == {0o600}
    assert not any(key_file.read(file).keys.secret in path.read_text() for path in kept)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["../up", "--role", "jobs"], "letters, digits"),
        (["new", "--role", "jobs", "--head", "door"], "Drop --head"),
        (["new", "--role", "jobs", "--address", "a b"], "Expected an address"),
        (["new", "--role", "jobs", "--out", __file__], "exists"),
        (["new", "--role", "jobs", "--out", f"{__file__}/below"], "Can't write"),
    ],
)
def test_a_refused_enrolment_leaves_no_key(box, arguments, message):
    with pytest.raises(OculoError, match=message):
        box.keys("enrol", *arguments)
    assert "new" not in box.keys("list").stdout.split()


def test_a_key_file_survives_windows_and_a_bad_one_replaces_nothing(box, tmp_path):
    installed = box.enrolled(tmp_path, "jobs").key
    text = installed.read_text()
    keys(tmp_path, "use", "-", stdin=text.replace("\n", "\r\n").encode("utf-8-sig"))
    newer = json.dumps(json.loads(text) | {"format": 2})
    for bad, message in {"": "not an Oculo key", text[:99]: "not an Oculo key", newer: "newer Oculo"}.items():
        with pytest.raises(OculoError, match=message):
            keys(tmp_path, "use", "-", stdin=bad)
    assert installed.read_text() == text


def test_no_broker_beyond_loopback_is_dialled_without_a_key(tmp_path):
    with pytest.raises(OculoError, match="needs a key"):
        locate(settings.load(home=tmp_path, broker="box.invalid"))


def test_the_simulators_broker_turns_robots_away(tmp_path):
    for role in ("robot", "operator"):
        keys = Keyring(tmp_path).enrol(Grant(name=role, role=role))
        (tmp_path / role).write_text(key_file.KeyFile(broker="unused", keys=keys).text)
    with broker(tmp_path, OCULO_SIMULATED="true"):
        place = {"home": tmp_path, "broker": endpoint_of(tmp_path).broker}
        for role, code in [("robot", "forbidden"), ("operator", "unavailable")]:
            with Bus(settings.load(key=tmp_path / role, **place)) as bus:
                assert refusal(bus.call, Echo()) == code
