"""Other people's ONVIF clients, against real processes with a simulated VISCA camera behind them."""

import json
import os
import signal
from datetime import timedelta

import av
import numpy as np
import pytest
import requests
import yaml
import zeep
from requests.auth import HTTPDigestAuth

from oculo import connect
from oculo.messages.learner import LookEnded
from oculo_sim import device
from tests.harness.fakes import onvif
from tests.harness.onvif_clients import Frigate, HomeAssistant, served
from tests.harness.system import alive, oculo, system
from tests.harness.waiting import until

pytestmark = pytest.mark.ci

LEFT = {"PanTilt": {"x": -0.1, "y": 0}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home, head = tmp_path_factory.mktemp("home"), device.named_head("zoom", "generated")
    with served(home, head) as (client, supervisor):
        assert client.learn(moves=18).good
        yield home, client, head, supervisor


@pytest.fixture
def client(running):
    return running[1]


@pytest.fixture
def head(running):
    return running[2]


@pytest.fixture
def frigate(client):
    with Frigate(client.onvif()) as frigate:
        frigate.set_up().go_home()
        yield frigate


def post(client, body, **options):
    login = client.onvif()
    return requests.post(
        f"http://{login.host}:{login.port}/onvif/device_service", body, timeout=20, **options
    )


def envelope(operation, prologue=""):
    return (
        f'{prologue}<Envelope xmlns="http://www.w3.org/2003/05/soap-envelope"><Body>{operation}</Body></Envelope>'
    ).replace("XMLNS", 'xmlns="http://www.onvif.org/ver10/device/wsdl"')


def test_the_command_gives_the_login_and_frigates_settings(running, client):
    login = json.loads(oculo(running[0], "onvif", "--json").stdout)
    assert login == client.onvif().model_dump()
    block = yaml.safe_load(oculo(running[0], "onvif").stdout.partition("settings:")[2])["onvif"]
    assert login.items() <= block.items()
    assert (block["profile"], block["autotracking"]["zooming"]) == ("default", "absolute")


def test_each_of_frigates_moves_is_one_saccade_that_has_landed_by_idle(frigate, client, head):
    assert "true" in str(frigate.capabilities).lower()
    assert "MoveStatus" in str(frigate.capabilities)
    looks = (event.result for event in client.events() if isinstance(event, LookEnded))
    for pixel in [(329.5, 239.5), (600, 60), (319.5, 249.5), (5, 470)]:
        moved, miss_px = frigate.centre(head, pixel)
        assert (moved.first_poll, next(looks).saccades) == ("MOVING", 1)
        assert miss_px < 3
    a, b = frigate.calibrate(steps=3)
    assert (a > 0, b > 0) == (True, True)
    assert head.motor_deg == pytest.approx((0, 0), abs=0.2)


def test_both_of_frigates_zoom_modes_have_what_they_need(frigate, head):
    configuration, ends = frigate.profile.PTZConfiguration, frigate.spaces.AbsoluteZoomPositionSpace[0].XRange
    assert configuration.DefaultAbsoluteZoomPositionSpace
    assert configuration.DefaultRelativeZoomTranslationSpace
    assert (ends.Min, ends.Max) == (0, 1)
    frigate.until_idle("AbsoluteMove", Position={"Zoom": {"x": 0.25}}, Speed={"Zoom": {"x": 1}})
    assert (head.zoom, frigate.status().Position.Zoom.x) == pytest.approx((0.25, 0.25), abs=1e-3)
    target = head.direction_of((479.5, 239.5))
    frigate.move(0.5, 0, zoom=0.01)
    assert (head.zoom, head.miss_px(target) < 3) == (pytest.approx(0.26, abs=1e-3), True)
    frigate.move(0, 0, zoom=-1)
    status = frigate.status()
    assert (head.zoom, status.Position.Zoom.x, status.MoveStatus.Zoom) == (0, 0, "IDLE")
    assert status.Position.PanTilt.x * 180 == pytest.approx(head.motor_deg[0], abs=0.3)


def test_home_assistant_sets_up_sees_and_moves(client, head):
    login = client.onvif()
    client.save_preset(name := 'Tür <&> "1"')
    with HomeAssistant(login) as assistant:
        assistant.set_up()
        assert assistant.information.SerialNumber
        assert assistant.presets == ["home", name]
        snapshot = assistant.run(assistant.camera.get_snapshot("default"))
        assert (assistant.has_snapshots, snapshot[:2]) == (True, b"\xff\xd8")
        assert requests.get(assistant.stream_uri, timeout=10).status_code == 401
        with av.open(assistant.stream_uri.replace("//", f"//{login.user}:{login.password}@")) as video:
            assert next(video.decode()).width == 640

        saved, target = head.direction_of((319.5, 239.5)), head.direction_of((351.5, 239.5))
        assistant.until_idle("RelativeMove", Translation={"PanTilt": {"x": 0.1, "y": 0}, "Zoom": {"x": 0}})
        assert head.miss_px(target) < 3
        assistant.until_idle("GotoPreset", PresetToken=name)
        assert head.miss_px(saved) < 3
        assistant.call("RemovePreset", PresetToken=name)
        assert assistant.call("SetPreset", PresetName="door") == "door"
        assert [preset.name for preset in client.presets()] == ["door"]

        assistant.run(assistant.device.GetServices({"IncludeCapability": True}))
        assistant.run(assistant.media.GetProfile({"ProfileToken": "default"}))
        assert assistant.run(assistant.ptz.GetNodes())[0].HomeSupported
        assert assistant.run(assistant.ptz.GetConfigurations())[0].token == "default"


def test_a_continuous_move_ends_at_a_stop_or_by_itself(frigate, client, head):
    frigate.call("ContinuousMove", Velocity=LEFT, Timeout=timedelta(seconds=60))
    until(lambda: frigate.status().Position.PanTilt.x < -3 / 180)
    frigate.call("Stop", PanTilt=False, Zoom=True)
    assert frigate.status().MoveStatus.PanTilt == "MOVING"
    frigate.until_idle("Stop", PanTilt=True, Zoom=True)
    assert (head.remaining_s, client.status().stopped) == (0, False)
    pan_deg = head.motor_deg[0]
    frigate.until_idle("ContinuousMove", Velocity={"PanTilt": {"x": 0.1, "y": 0}})
    assert (head.remaining_s, 5 < head.motor_deg[0] - pan_deg < 60) == (0, True)


def test_a_stop_cuts_a_move_short_and_a_new_move_takes_its_place(frigate, head):
    frigate.call("AbsoluteMove", Position={"Zoom": {"x": 1}})
    until(lambda: head.zoom > 0)
    frigate.until_idle("Stop")
    assert (0 < head.zoom < 1, frigate.status().Error) == (True, None)
    frigate.call("ContinuousMove", Velocity=LEFT)
    frigate.go_home()
    assert (head.zoom, head.remaining_s, abs(head.motor_deg[0]) < 0.2) == (0, 0, True)


def test_oculos_stop_holds_against_onvif_and_ends_a_held_button(frigate, client, head):
    frigate.call("ContinuousMove", Velocity=LEFT, Timeout=timedelta(seconds=60))
    client.stop()
    frigate.call("Stop", PanTilt=False, Zoom=False)
    client.resume()
    until(lambda: frigate.status().MoveStatus.PanTilt == "IDLE")
    assert "stopped" in frigate.status().Error
    client.stop()
    moves = head.moves
    frigate.call("Stop")
    with pytest.raises(zeep.exceptions.Fault, match="stopped"):
        frigate.call("ContinuousMove", Velocity=LEFT)
    assert (client.status().stopped, head.moves) == (True, moves)
    client.resume()


def test_the_head_halts_if_the_server_dies_while_a_button_is_held(frigate, running):
    _, client, head, supervisor = running
    frigate.call("ContinuousMove", Velocity=LEFT, Timeout=timedelta(seconds=60))
    login = client.onvif()
    os.kill(killed := alive(client.bus)["onvif"], signal.SIGKILL)
    until(lambda: not client.status().moving)
    assert (head.remaining_s, head.motor_deg[0] > -60) == (0, True)
    until(lambda: supervisor.tend() or alive(client.bus).get("onvif", killed) != killed)
    assert client.onvif() == login


@pytest.mark.parametrize(
    ("operation", "arguments", "words"),
    [
        ("RelativeMove", {"Translation": {"PanTilt": {"x": 1.5, "y": 0}}}, "between -1 and 1"),
        ("RelativeMove", {"Translation": {"PanTilt": {"x": np.nan, "y": 0}}}, "between -1 and 1"),
        ("RelativeMove", {"Translation": {"PanTilt": {"x": 1, "y": 0, "space": "urn:a"}}}, "not offered"),
        ("ContinuousMove", {"Velocity": LEFT, "Timeout": timedelta(days=1)}, "at most 60 s"),
        ("GetStatus", {"ProfileToken": "<nobody>"}, "no profile '<nobody>'"),
    ],
)
def test_bad_arguments_move_nothing(frigate, head, operation, arguments, words):
    moves = head.moves
    with pytest.raises(zeep.exceptions.Fault, match=words):
        frigate.call(operation, **arguments)
    assert head.moves == moves


def test_only_the_time_is_told_without_the_login_and_no_request_counts_twice(client):
    login, asking = client.onvif(), envelope("<GetDeviceInformation XMLNS/>")
    assert post(client, envelope("<GetSystemDateAndTime XMLNS/>")).ok
    assert post(client, asking).status_code == 401
    assert post(client, asking, auth=HTTPDigestAuth(login.user, "guess")).status_code == 401
    accepted = post(client, asking, auth=HTTPDigestAuth(login.user, login.password))
    assert accepted.ok
    again = {"Authorization": accepted.request.headers["Authorization"]}
    assert post(client, asking, headers=again).status_code == 401
    with (
        pytest.raises(Exception, match="not Authorized"),
        Frigate(login.model_copy(update={"password": "a"})) as other,
    ):
        other.set_up()


def test_entities_and_large_requests_are_refused(client, tmp_path):
    (secret := tmp_path / "secret").write_text("not for clients")
    for entity in (f'SYSTEM "{secret.as_uri()}"', '"not for clients"'):
        reply = post(
            client,
            envelope(
                "<GetSystemDateAndTime XMLNS>&e;</GetSystemDateAndTime>",
                f"<!DOCTYPE a [<!ENTITY e {entity}>]>",
            ),
        )
        assert (reply.status_code, "no entities" in reply.text, "not for" in reply.text) == (400, True, False)
    assert "at most 65536 bytes" in post(client, envelope(" " * 70_000)).text
    assert "not XML" in post(client, envelope("<a>" * 5000 + "</a>" * 5000)).text
    assert "SOAP 1.2" in post(client, "<a/>").text


def test_oculos_own_driver_learns_and_looks_through_the_server(frigate, client, head, tmp_path):
    login = client.onvif()
    place = f"{login.user}:{login.password}@{login.host}:{login.port}"
    urls = {"camera": f"http://{place}/pictures/default/stream.mjpg", "motor": f"onvif://{place}"}
    with system(tmp_path, ["broker", "camera", "motor", "learner"], **urls), connect(home=tmp_path) as outer:
        until(lambda: outer.status().ready)
        assert outer.learn(moves=8).good
        target = head.direction_of((500, 120))
        looked = outer.look(500, 120)
    assert (looked.fixated, looked.saccades, head.miss_px(target) < 5) == (True, 1, True)


def test_a_camera_with_only_jittery_pulses_is_corrected_before_idle(tmp_path):
    head = device.named_head("level", "generated")
    camera = onvif.Camera(head, (onvif.CONTINUOUS,), tells_position=False, jitter=0.1)
    with (
        onvif.http(camera) as url,
        served(tmp_path, head, url) as (client, _),
        Frigate(client.onvif()) as frigate,
    ):
        client.learn(moves=8)
        assert frigate.set_up().profile.PTZConfiguration.DefaultAbsoluteZoomPositionSpace is None
        assert max(frigate.centre(head, pixel)[1] for pixel in [(600, 100), (40, 400), (520, 290)]) < 20
