"""The page, in real Chromium."""

import os
import re
import shutil
import signal
from dataclasses import replace

import numpy as np
import psutil
import pytest
import redis
from playwright.sync_api import expect, sync_playwright

from oculo.messages.learner import ResetMap
from oculo.messages.motor import GetMotorState
from oculo_sim import world
from tests.console.stand_in_queue import MARKUP, stand_in_queue
from tests.harness.console import running
from tests.harness.system import alive, frozen
from tests.harness.waiting import until

pytestmark = pytest.mark.ci

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
DESKTOP = {"viewport": {"width": 960, "height": 640}, "reduced_motion": "reduce"}
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with running(tmp_path_factory.mktemp("home"), "console") as started:
        started.head.rig = replace(started.head.rig, fps=12)  # Chromium paints each frame without a GPU.
        yield started


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(started, browser):
    """Opens the console. Any script error, breach of its policy or request to another host fails the test."""
    started.reset()
    url, contexts, faults = started.ready().console_url, [], []

    def visit(context=None, **options):
        contexts.append(context or browser.new_context(**DESKTOP | options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(url.split("?")[0]) or faults.append(asked.url))
        page.goto(url)
        expect(page.locator("#activity")).to_have_text("Ready")
        expect(page.locator("#no-picture")).to_be_hidden()
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def click(page, x, y, tap=False):
    """Clicks one of the camera's pixels, at whatever size the picture is shown."""
    box = page.locator("#picture").bounding_box()
    press = page.touchscreen.tap if tap else page.mouse.click
    press(box["x"] + (x + 0.5) * box["width"] / 640, box["y"] + (y + 0.5) * box["height"] / 480)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def says(page, words):
    expect(page.locator("#outcome")).to_contain_text(words)


def test_learn_grows_both_layers_of_the_map(started, visit):
    started.client.bus.call(ResetMap())
    page = visit()
    expect(page.locator("#field-detail")).to_contain_text("blank")
    press(page, "Learn")
    says(page, "the map has")
    fields = started.client.fields().fields
    assert len(fields) > 50
    for layer in ("#sensory .field", "#motor .field", "#overlay-fields circle"):
        expect(page.locator(layer)).to_have_count(len(fields))
    page.locator("#motor .field").last.hover(force=True)
    expect(page.locator("#field-detail")).to_contain_text(f"Field {len(fields)},")
    expect(page.locator("#sensory .picked")).to_have_count(1)


def test_a_click_is_centred_and_after_stop_it_is_refused(started, visit):
    page, head = visit(), started.head
    point = head.direction_of((500, 130))
    click(page, 500, 130)
    says(page, "Centred in 1 saccade")
    assert head.miss_px(point) < 5
    expect(page.locator("#saccades .bar").last).to_have_text("1 saccade")

    press(page, "Stop")
    says(page, "Stopped.")
    moves = head.moves
    expect(page.locator("#learn")).to_be_disabled()
    click(page, 100, 400)
    says(page, "the head is stopped")
    assert (head.moves, head.miss_px(point) < 5) == (moves, True)

    press(page, "Resume")
    expect(page.locator("#activity")).to_have_text("Ready")


def test_a_phone_needs_no_sideways_scrolling_and_keeps_stop_in_reach(started, visit):
    with stand_in_queue(started.home):
        page = visit(**PHONE)
        expect(page.locator("#jobs li")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    point = started.head.direction_of((150, 380))
    click(page, 150, 380, tap=True)
    says(page, "Centred")
    assert started.head.miss_px(point) < 5
    page.locator("#queue").scroll_into_view_if_needed()
    expect(page.locator("#stop")).to_be_in_viewport(ratio=1)


def test_the_keyboard_looks_and_stops(started, visit):
    page = visit()
    point = started.head.direction_of((0.7 * 640 - 0.5, 239.5))
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    for key in ["ArrowRight"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    says(page, "Centred")
    assert started.head.miss_px(point) < 5
    page.keyboard.press("Escape")
    expect(page.locator("#activity")).to_have_text("Stopped")


def test_following_draws_the_target(started, visit):
    page, head = visit(), started.head
    head.world.things = [world.ball(world.fixed(5, 3))]
    press(page, "Follow")
    expect(page.locator("#activity")).to_have_text("Following green")
    expect(page.locator("#target")).to_have_attribute(
        "transform", re.compile(r"translate\(3[0-3]\d\.?\d*,2[2-5]\d")
    )
    head.world.things = []
    expect(page.locator("#activity")).to_have_text("Waiting for green")
    head.go(head.motor_deg + np.array([8, 0]))  # As a remote control would.
    expect(page.locator("#activity")).to_have_text("Paused: somebody else moved the head")
    press(page, "End following")
    expect(page.locator("#target")).to_have_attribute("visibility", "hidden")


def test_a_click_names_the_frame_on_the_screen_and_a_stale_frame_is_explained(visit):
    page, served, clicks = visit(), [], []
    page.on("response", lambda reply: served.append(reply.headers.get("oculo-frame", "")))
    refusal = {"status": 409, "json": {"code": "stale_frame", "message": "Frame 7 was taken during a move."}}
    page.route(
        "**/look", lambda route: (clicks.append(route.request.post_data_json), route.fulfill(**refusal))
    )
    until(lambda: page.evaluate("1") and sum(map(bool, served)) > 2)
    click(page, 60, 60)
    says(page, "Click again")
    assert any(f'"number":{clicks[0]["frame"]},' in header for header in served)


def test_a_picture_that_has_gone_stale_takes_no_click(started, visit):
    page, sent = visit(), []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    with started.frozen("camera"):
        expect(page.locator("#no-picture")).to_be_visible()
        click(page, 60, 60)
        says(page, "not live, so nothing moved")
    expect(page.locator("#no-picture")).to_be_hidden()
    assert not sent


def test_stop_gets_through_when_another_tab_holds_every_connection(started, visit):
    page = visit()
    other = visit(page.context)
    with started.hanging_head("attic") as held:
        other.evaluate("""async () => {
            const { post } = await import("./static/api.js");
            window.ends = Array.from({ length: 8 }, () => post("heads/attic/learn").catch((e) => e.code));
        }""")
        until(lambda: other.evaluate("1") and len(held) == 6, what="all six connections to be taken")
        press(page, "Stop")
        says(page, "Stopped.")
        assert other.evaluate("Promise.all(ends)") == ["overtaken"] * 8
    assert started.client.bus.call(GetMotorState()).stopped


def test_a_map_that_cannot_be_saved_is_shown_as_a_fault(started, visit):
    page, learner = visit(), psutil.Process(alive(started.client.bus)["learner"])
    with frozen(redis.Redis.from_url(learner.environ()["OCULO_REDIS_URL"]).info()["process_id"]):
        expect(page.locator("#faults")).to_contain_text("The map can't be saved")
    expect(page.locator("#faults")).not_to_contain_text("The map can't be saved")


def test_jobs_show_their_text_as_text_and_a_report_can_do_nothing(started, visit):
    with stand_in_queue(started.home):
        page = visit()
        done, training, failed = (page.locator("#jobs li").nth(row) for row in range(3))
        expect(done.locator(".name")).to_have_text(MARKUP)
        expect(done).to_contain_text("route found · residual error 0.2500")
        expect(failed).to_contain_text(f"No stimulus {MARKUP}")
        expect(training).to_contain_text("40%, 30 s left")
        press(page, "Cancel")
        press(page, "Sure?")
        expect(training).to_contain_text("cancelled")

        answered = []
        page.context.on("response", lambda reply: answered.append(reply.url))
        with page.context.expect_page() as opened:
            done.get_by_role("link").click()
        report = opened.value
        report.wait_for_load_state()
        expect(report.locator("h1")).to_have_text("Residual error")
        assert report.evaluate("[origin, opener, document.referrer]") == ["null", None, ""]
        assert "token" not in report.url
        assert not [url for url in answered if "from=" in url]


def test_a_second_head_brings_a_picker_and_a_stop_that_fails_is_loud(started, visit):
    page = visit()
    expect(page.get_by_label("Head", exact=True)).to_be_hidden()
    with started.hanging_head("attic"):
        page.get_by_label("Head", exact=True).select_option("attic")
        expect(page.locator("#faults")).to_contain_text("No motor is running for head 'attic'")
        press(page, "Stop")
        expect(page.get_by_role("alert")).to_contain_text("NOT CONFIRMED")
    assert not started.client.bus.call(GetMotorState()).stopped


def test_an_open_page_rides_out_the_consoles_restart(started, visit):
    page = visit()
    os.kill(alive(started.client.bus)["console"], signal.SIGKILL)
    expect(page.locator("#activity")).to_have_text("Offline")
    until(lambda: started.supervisor.tend() or page.locator("#activity").inner_text() == "Ready")
    expect(page.locator("#no-picture")).to_be_hidden()
