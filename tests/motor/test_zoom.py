"""The zoom, on every kind of head that has one, and then the faults of each kind."""

import pytest

from oculo_motor import controller, drivers
from oculo_motor.zoom import ZoomWatch
from tests.harness.fakes import onvif, visca
from tests.harness.fakes.heads import HEADS, unseen_head
from tests.harness.waiting import until
from tests.motor.driving import go, meanwhile, motor_at, plan, probes_away, refused

KINDS = ["visca-tcp", "onvif-absolute", "uvc"]
INQUIRY, ZOOM_STOP = bytes.fromhex("81090447"), bytes.fromhex("8101040700")


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.uvc.ZOOM_S", 0.1)
    monkeypatch.setattr("oculo_motor.driver.LONGEST_START_S", 0.5)


def zooming_head(**rig):
    return unseen_head(**{"zoom": 20, "zoom_s": 0.1} | rig)


def by_hand(head, zoom):
    head.zoom_to(zoom)
    until(lambda: not head.remaining_s)


@pytest.mark.parametrize("kind", KINDS)
def test_our_zoom_and_anybody_elses_each_count_as_one_move(kind, tmp_path):
    head = zooming_head()
    with HEADS[kind](head) as url, motor_at(tmp_path, url) as motor:
        assert (motor.state().zoom, head.moves) == (0, 0)
        state = go(motor, 0.75)
        assert (state.zoom, head.zoom) == pytest.approx((0.75, 0.75), abs=0.001)
        motor.poll()
        assert (motor.fresh_state().moves, list(head.motor_deg)) == (1, [0, 0])

        by_hand(head, 0.25)
        before = motor.state()
        after = until(lambda: (state := motor.fresh_state()).moves == 2 and state)
        assert after.zoom == pytest.approx(0.25, abs=0.001)
        assert after.idle_s <= after.clock_s - before.clock_s
        with refused("expired"):
            motor.move(plan(before, probes_away(before, 1, 1)))
        by_hand(head, 0.5)
        motor.poll()
        assert motor.state().moves == 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_stop_interrupts_a_zoom(kind, tmp_path):
    head = zooming_head(zoom_s=20)
    with HEADS[kind](head) as url, motor_at(tmp_path, url) as motor:
        with meanwhile(go, motor, 1.0) as zoom:
            until(lambda: head.zoom > 0.002)
            assert motor.fresh_state().idle_s == 0
            motor.stop()
            with refused("stopped"):
                zoom.result()
        until(lambda: not head.remaining_s, 2)
        with refused("stopped"):
            go(motor, 0.0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rig", "query"), [({"zoom": 1}, ""), ({"tells_zoom": False}, ""), ({}, "zoom=off")], ids=str
)
def test_a_head_with_no_readable_zoom_refuses_one_and_still_stops(kind, rig, query, tmp_path):
    head = zooming_head(**rig)
    with HEADS[kind](head) as url, motor_at(tmp_path, url, query) as motor:
        with refused("invalid", "no zoom"):
            go(motor, 0.5)
        state = motor.stop()
    assert (state.zoom, state.moves, head.moves) == (None, 0, 0)


def test_flicker_and_our_own_creep_are_no_change_but_a_slow_drift_is():
    watch = ZoomWatch()
    assert not any(watch.changed(zoom, 0) for zoom in (0.3, 0.301, None, 0.299))
    assert [watch.changed(zoom, 0) for zoom in (0.3015, 0.303, 0.3045)] == [False, True, False]
    watch.note_ours(0.6, 10)
    assert not any(watch.changed(*reading) for reading in [(0.605, 10.4), (0.61, 13), (0.61, 14)])
    assert watch.changed(0.615, 15)
    watch.note_ours(0.2, 20)
    assert watch.changed(0.25, 20.1)


@pytest.mark.parametrize("text", ["on", "5", "3,3", "0,nan", "0,inf", "0,0x10000"])
def test_a_bad_range_is_refused(text):
    with refused("invalid", "zoom"):
        drivers.for_url(f"visca+tcp://cam?zoom={text}")


@pytest.mark.parametrize("ignores", [(), (INQUIRY,)], ids=["refuses", "ignores"])
def test_a_visca_camera_with_no_zoom_is_rarely_asked(tmp_path, ignores, monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.visca.REPLY_S", 0.05)
    camera = visca.Camera(unseen_head(), ignores=ignores)
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        for _ in range(50):
            motor.poll()
        assert motor.fresh_state().zoom is None
        assert go(motor, (50, 60)).pose == (50, 60)
        motor.stop()
    assert camera.heard.count(INQUIRY) == 3
    assert ZOOM_STOP not in camera.heard


@pytest.mark.ci
def test_a_passing_fault_does_not_lose_a_visca_zoom(tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.visca.REPLY_S", 0.05)
    camera = visca.Camera(zooming_head(), ignores=(INQUIRY,))
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        assert motor.state().zoom is None
        camera.ignores = ()
        until(lambda: motor.poll() or motor.state().zoom == 0)
        camera.ignores = (INQUIRY,)
        assert [motor.poll() or motor.state().zoom for _ in range(3)] == [0, 0, None]
        assert motor.state().moves == 0


def test_a_visca_range_may_be_given_and_digital_zoom_lies_above_it(tmp_path):
    head = zooming_head()
    with visca.tcp(visca.Camera(head)) as url, motor_at(tmp_path, url, "zoom=0,0x2000") as motor:
        assert (go(motor, 1.0).zoom, head.zoom) == pytest.approx((1, 0.5), abs=0.001)
        by_hand(head, 0.75)
        motor.poll()
        assert motor.state().zoom == 1.5


@pytest.mark.ci
def test_a_visca_zoom_that_is_refused_or_stalls_leaves_the_head_working(tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.visca.Visca.start_s", 0.1)
    camera = visca.Camera(zooming_head())
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        camera.next_replies = [visca.NOT_EXECUTABLE]
        with refused("limits", "refuses that zoom"):
            go(motor, 0.5)
        go(motor, 0.1)
        camera.head.stalled = True
        assert go(motor, 0.9).zoom == pytest.approx(0.1, abs=0.001)


def test_a_stop_halts_pan_and_tilt_first_and_then_anybodys_zoom(tmp_path):
    camera = visca.Camera(zooming_head(zoom_s=20))
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        camera.head.zoom_to(1)
        camera.heard.clear()
        motor.stop()
    assert camera.heard[:2] == [bytes.fromhex("81010601 1814 0303"), ZOOM_STOP]
    assert not camera.head.remaining_s


@pytest.mark.parametrize(("asks", "stops"), [("fresh_state", False), ("fresh_state", True), ("poll", True)])
def test_an_unanswered_inquiry_holds_up_neither_a_state_nor_a_stop(tmp_path, monkeypatch, asks, stops):
    monkeypatch.setattr("oculo_motor.drivers.visca.REPLY_S", 60)
    monkeypatch.setattr(controller, "FRESH_S", 60 if stops else 0.05)
    camera = visca.Camera(zooming_head())
    with visca.tcp(camera) as url, motor_at(tmp_path, url) as motor:
        camera.ignores, camera.heard = (INQUIRY,), []
        with meanwhile(getattr(motor, asks)) as state:
            until(lambda: INQUIRY in camera.heard)
            camera.ignores = ()
            if stops:
                with meanwhile(motor.stop) as stop:
                    assert stop.result(10).stopped
            assert (state.result(10) or motor.state()).zoom == 0


def test_an_onvif_zoom_costs_a_poll_no_request_and_may_have_any_range(tmp_path):
    camera = onvif.Camera(zooming_head(), zoom_ends=(1, 33))
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert (go(motor, 0.25).zoom, camera.head.zoom) == pytest.approx((0.25, 0.25), abs=0.001)
        camera.heard.clear()
        motor.poll()
    assert camera.heard == ["GetStatus"]


@pytest.mark.ci
def test_an_onvif_zoom_outside_its_listed_range_is_not_believed_until_the_url_gives_one(tmp_path):
    camera = onvif.Camera(
        zooming_head(), zoom_ends=(0, 100), lists_space=False, advertises=(onvif.CONTINUOUS,)
    )
    with onvif.http(camera) as url:
        with motor_at(tmp_path, url) as motor, refused("invalid", "zoom=WIDEST"):
            go(motor, 1.0)
        with motor_at(tmp_path, url, "zoom=0,100") as motor:
            assert motor.state().zoom == pytest.approx(camera.head.zoom, abs=0.001)


@pytest.mark.ci
@pytest.mark.parametrize(
    "faults",
    [{"advertises": (onvif.CONTINUOUS,)}, {"ignores": (onvif.ABSOLUTE,)}, {"refuses": (onvif.ABSOLUTE,)}],
    ids=["only continuous", "ignores absolute", "refuses absolute"],
)
def test_an_onvif_zoom_is_pulsed_to_its_goal_where_nothing_else_works(tmp_path, faults):
    camera = onvif.Camera(zooming_head(zoom_s=2), **faults)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, 0.4).zoom == pytest.approx(0.4, abs=0.03)
        camera.heard.clear()
        assert go(motor, 0.2).zoom == pytest.approx(0.2, abs=0.03)
        assert (motor.state().moves, camera.head.remaining_s, list(camera.head.motor_deg)) == (2, 0, [0, 0])
    assert onvif.ABSOLUTE not in camera.heard


def test_a_stop_ends_an_onvif_zoom_that_would_run_on(tmp_path, monkeypatch):
    monkeypatch.setattr("oculo_motor.drivers.onvif_zoom.FIRST_PULSE_S", 10)
    camera = onvif.Camera(zooming_head(zoom_s=20), (onvif.CONTINUOUS,), refuses=("Stop",))
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor, meanwhile(go, motor, 1.0) as zoom:
        until(lambda: camera.head.zoom > 0.002)
        motor.stop()
        with refused("stopped"):
            zoom.result()
    assert not camera.head.remaining_s


@pytest.mark.ci
def test_an_onvif_zoom_that_is_told_only_on_arrival_is_waited_for(tmp_path):
    camera = onvif.Camera(zooming_head(zoom_s=1), tells_only_on_arrival=True)
    with onvif.http(camera) as url, motor_at(tmp_path, url) as motor:
        assert go(motor, 1.0).zoom == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_fresh_state_has_a_turn_that_somebody_else_has_just_made(kind, tmp_path):
    head = zooming_head()
    with HEADS[kind](head) as url, motor_at(tmp_path, url) as motor:
        before = motor.state().pose
        head.go((20, 0), 1e9)
        until(lambda: motor.fresh_state().pose != before, 2)
