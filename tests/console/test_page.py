"""What the page says, in real Chromium, whatever else drives the head or fails."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from oculo_sim import world
from tests.harness.console import in_background, running
from tests.harness.fakes.link import SlowLine
from tests.harness.jobs import ENDLESS, QUICK, write_study
from tests.harness.system import frozen, redis_of
from tests.harness.waiting import until

pytestmark = pytest.mark.ci


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with running(tmp_path_factory.mktemp("home"), "console", "analysis", "worker") as started:
        started.head.rig = replace(started.head.rig, fps=12)  # Chromium paints each frame without a GPU.
        yield started


def all_show(tabs, selector, words):
    for tab in tabs:
        tab.shows(selector, words)


def test_a_double_click_on_learn_learns_once_and_grows_both_layers(started, tab):
    started.client.reset_map()
    tab["#map"].scroll_into_view_if_needed()
    tab.shows("#field-detail", "blank")
    tab.press_twice("Learn")
    tab.shows("#doing", "Learning")
    assert "busy" not in tab["#outcome"].inner_text()
    tab.shows("#outcome", "It is good")
    fields = started.client.fields().fields
    assert len(fields) > 50
    for layer in ("#sensory .field", "#motor .field"):
        expect(tab[layer]).to_have_count(len(fields))
    tab["#motor .field"].last.hover(force=True)
    tab.shows("#field-detail", f"Field {len(fields)},")
    expect(tab["#sensory .picked"]).to_have_count(1)


def test_a_click_is_centred_and_after_stop_it_is_refused(started, tab):
    head = started.head
    point = head.direction_of((500, 130))
    tab.click(500, 130)
    tab.shows("#outcome", "Centred in 1 saccade")
    assert head.miss_px(point) < 5
    expect(tab["#saccades .bar"].last).to_have_text("1 saccade")

    tab.press("Stop")
    tab.shows("#doing", "Stopped.")
    moves = head.moves
    expect(tab["#learn"]).to_be_disabled()
    tab.click(100, 400)
    tab.shows("#outcome", "the head is stopped")
    assert (head.moves, head.miss_px(point) < 5) == (moves, True)

    tab.press("Resume")
    expect(tab["#activity"]).to_have_text("Ready")
    expect(tab["#outcome"]).to_be_empty()


def test_the_line_under_the_picture_is_the_heads_state_whoever_changes_it(started, both):
    (desktop, phone), head, client = both, started.head, started.client
    head.world.things = [world.ball(world.fixed(5, 3))]
    desktop["#detector"].select_option("green")
    desktop.press("Follow")
    all_show(both, "#doing", "Following green.")
    all_show(both, "#detections .subject", "green")
    head.world.things = []
    all_show(both, "#doing", "Waiting for green")
    head.go(head.motor_deg + np.array([8, 0]))  # As a remote control would.
    all_show(both, "#doing", "somebody else moved the head")
    phone.press("End following")
    all_show(both, "#doing", "Click a")

    learned = in_background(lambda: client.learn(moves=500))
    all_show(both, "#doing", "Learning")
    client.stop()
    learned()
    all_show(both, "#doing", "Stopped.")
    client.resume()
    all_show(both, "#doing", "Click a")


def test_an_unconfirmed_stop_is_loud_but_small_until_it_is_confirmed(started, both):
    desktop, phone = both
    started.kill("motor")
    desktop.press("Stop")
    for tab in both:
        expect(tab.page.get_by_role("alert")).to_contain_text("NOT CONFIRMED")
        expect(tab["#activity"]).to_have_text("Stopped")
    phone["#queue"].scroll_into_view_if_needed()
    assert phone["header"].bounding_box()["height"] < 0.2 * phone.page.viewport_size["height"]
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 320
    assert phone["#activity"].evaluate("status => status.scrollWidth <= status.clientWidth")
    expect(phone["#stop"]).to_be_in_viewport(ratio=1)
    started.revive("motor")
    for tab in both:
        expect(tab["#unconfirmed"]).to_be_hidden()
        expect(tab["#activity"]).to_have_text("Stopped")


def test_an_open_page_rides_out_the_consoles_restart_and_owns_up_to_a_lost_stop(started, both):
    started.kill("console")
    for tab in both:
        expect(tab["#activity"]).to_have_text("Offline")
        tab.press("Stop")
        expect(tab["#unconfirmed"]).to_be_visible()
    started.revive("console")
    for tab in both:
        expect(tab["#activity"]).to_have_text("Ready")
        expect(tab["#no-picture"]).to_be_hidden()
        expect(tab["#unconfirmed"]).to_be_visible()
    started.client.stop()
    for tab in both:
        expect(tab["#unconfirmed"]).to_be_hidden()


def test_a_dead_camera_takes_no_click_and_the_first_one_after_it_is_back_lands(started, tab):
    sent = []
    tab.page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    started.client.look(400, 300)
    started.kill("camera")
    expect(tab["#no-picture"]).to_be_visible()
    tab.click(60, 60)
    tab.shows("#outcome", "not live, so nothing moved")
    assert not sent
    started.revive("camera")
    expect(tab["#no-picture"]).to_be_hidden()
    point = started.head.direction_of((200, 150))
    tab.click(200, 150)
    tab.shows("#outcome", "Centred")
    assert started.head.miss_px(point) < 5


def test_a_click_names_the_frame_on_the_screen_and_a_stale_frame_is_explained(visit):
    tab, served, clicks = visit(), [], []
    tab.page.on("response", lambda reply: served.append(reply.headers.get("oculo-frame", "")))
    refusal = {"status": 409, "json": {"code": "stale_frame", "message": "Frame 7 was taken during a move."}}
    tab.page.route(
        "**/look", lambda route: (clicks.append(route.request.post_data_json), route.fulfill(**refusal))
    )
    tab.until(lambda: sum(map(bool, served)) > 2)
    tab.click(60, 60)
    tab.shows("#outcome", "Click again")
    assert any(f'"number":{clicks[0]["frame"]},' in header for header in served)


def test_at_250_kbit_a_second_the_picture_shrinks_and_a_tap_lands(started, visit):
    line = SlowLine(1e9, round_trip_s=0.1)
    with line.to(started.ready().console_url) as port:
        tab = visit("phone", port=port, device_scale_factor=3)
        expect(tab["#picture"]).to_have_attribute("width", "640")
        line.bits_per_s = 250_000
        tab.until(lambda: int(tab["#picture"].get_attribute("width")) <= 320)
        expect(tab["#no-picture"]).to_be_hidden()
        point = started.head.direction_of((150, 380))
        tab.click(150, 380)
        tab.shows("#outcome", "Centred")
        assert started.head.miss_px(point) < 5
        line.bits_per_s = 1e9
        expect(tab["#picture"]).to_have_attribute("width", "640")


def test_stop_gets_through_when_another_tab_holds_every_connection(started, visit):
    tab = visit()
    other = visit(context=tab.page.context)
    with started.hanging_head("attic") as held:
        other.page.evaluate("""async () => {
            const { post } = await import("./static/api.js");
            window.ends = Array.from({ length: 8 }, () => post("heads/attic/learn").catch((e) => e.code));
        }""")
        other.until(lambda: len(held) == 6)
        tab.press("Stop")
        tab.shows("#doing", "Stopped.")
        assert other.page.evaluate("Promise.all(ends)") == ["overtaken"] * 8
    assert started.client.status().stopped


def test_with_redis_down_a_good_map_is_called_unsaved(started, both):
    with frozen(redis_of(started.supervisor).info()["process_id"]):
        both[0].press("Learn")
        both[0].shows("#outcome", "NOT SAVED")
        all_show(both, "#faults", "can't be saved")
        all_show(both, "#saved", "Not saved")
        assert not re.search(r"Err(or|no)|socket", both[0]["#faults"].inner_text())
        all_show(both, "#activity", "Not ready")
    for tab in both:
        expect(tab["#saved"]).to_have_text("Saved")
        expect(tab["#faults"]).to_be_empty()


def test_the_saccade_chart_outlasts_a_restart_and_goes_with_the_map(started, visit):
    client = started.client
    client.look(420, 200)
    bars, kept = (
        len(until(lambda: (now := client.status()).saved and now).recent_saccades),
        client.export_map(),
    )
    assert bars
    started.kill("learner")
    started.revive("learner")
    both = [visit("desktop"), visit("phone")]
    for tab in both:
        expect(tab["#saccades .bar"]).to_have_count(bars)
    client.reset_map()
    for tab in both:
        expect(tab["#saccades .bar"]).to_have_count(0)
    client.import_map(kept)


def test_a_job_without_a_worker_says_so_and_two_runs_of_a_file_differ(started, both, tmp_path):
    jobs, (gaze, stimuli) = started.client.jobs, write_study(tmp_path)
    endless = jobs.submit([gaze], stimuli, options=ENDLESS)
    all_show(both, "#jobs .state", re.compile(r"Training.* left"))
    with started.frozen("worker"):
        all_show(both, "#activity", "Worker down")
        all_show(both, "#faults", "The worker is down.")
        all_show(both, "#jobs .state", "worker")
        again = jobs.submit([gaze], stimuli, options=QUICK)
        for tab in both:
            expect(tab["#jobs .name"]).to_have_text([endless.name] * 2)
            expect(tab["#jobs .detail"]).to_contain_text([again.id, endless.id])
            expect(tab["#jobs .detail"]).to_contain_text(["epochs 3", "epochs 10000"])
            expect(tab["#jobs .state"].first).to_contain_text("No worker is running")
            assert "left" not in tab["#jobs"].inner_text()
        for job in (endless, again):
            jobs.delete(job.id)
    all_show(both, "#activity", "Ready")


def test_a_second_head_brings_a_picker_and_stop_acts_on_the_one_shown(started, visit):
    tab = visit("phone")
    expect(picker := tab.page.get_by_label("Head", exact=True)).to_be_hidden()
    with started.hanging_head("attic"):
        picker.select_option("attic")
        tab.shows("#faults", "'attic'")
        expect(picker).to_have_value("attic")
        tab.press("Stop")
        expect(tab.page.get_by_role("alert")).to_contain_text("NOT CONFIRMED")
    assert not started.client.status().stopped
