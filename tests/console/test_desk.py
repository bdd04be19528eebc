"""The controls, in real Chromium, judged by where the simulated head truly points."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from oculo_sim import people, presets, world
from oculo_sim.head import SimulatedHead
from oculo_sim.rig import direction
from tests.console.stand_in_queue import DONE, MARKUP, TABLE, TRAINING, stand_in_queue
from tests.harness.console import running

pytestmark = pytest.mark.ci

FOVEA_PX = 32


@pytest.fixture(scope="module")
def started(tmp_path_factory, test_data):
    rig = replace(presets.preset("zoom"), fps=15, zoom_s=0.6)
    head = SimulatedHead(rig, world.load("room"))
    with running(
        tmp_path_factory.mktemp("home"), "console", head=head, models=test_data / "models"
    ) as started:
        assert started.client.learn().good
        yield started


@pytest.fixture(autouse=True)
def _at_home(started):
    started.reset()
    started.client.home()


def magnification(head):
    return head.rig.magnification(head.zoom)


def rests(tab, head):
    expect(tab["#activity"]).to_have_text("Ready")
    tab.until(lambda: not head.remaining_s)


def test_a_dragged_box_fills_the_view_and_a_preset_brings_it_back(started, tab):
    head, name = started.head, "<b>Cat</b> & ../sofa"
    middle = head.direction_of((460, 300))
    tab.drag(tab.pixel(380, 260), tab.pixel(540, 340))
    tab.shows("#outcome", "Centred")
    assert (head.miss_px(middle) < FOVEA_PX, magnification(head)) == (True, pytest.approx(4, rel=0.1))
    tab.shows("#magnification", "4")

    tab["#preset-name"].fill(name)
    tab.press("Save")
    expect(tab.button(name)).to_be_visible()
    tab.press("Home")
    tab.until(lambda: head.zoom == 0)
    rests(tab, head)
    assert head.motor_deg == pytest.approx((0, 0), abs=0.3)
    tab.shows("#pointing", "At home")
    tab.press(name)
    tab.until(lambda: head.zoom and head.miss_px(middle) < FOVEA_PX)
    rests(tab, head)

    tab.page.get_by_role("switch", name="Edit").check()
    tab.press_twice(f"Delete {name}")
    assert [preset.name for preset in started.client.presets()] == [name]
    tab.press("Yes, delete")
    expect(tab.button(name)).to_be_hidden()
    assert not started.client.presets()


def test_the_head_jogs_and_zooms_only_while_a_control_is_held(started, tab):
    head, pad = started.head, tab["#pad"]
    with tab.holding(tab.spot(pad, (0.5, 0.5)), tab.spot(pad, (0.7, 0.35))):
        tab.until(lambda: (head.motor_deg > (4, 2)).all())
        expect(tab["#activity"]).to_have_text("Moving")
    rests(tab, head)
    with tab.holding(tab.spot(tab.button("Zoom in"), (0.5, 0.5))):
        tab.until(lambda: head.zoom > 0.1)
    rests(tab, head)
    tab.press("2×")
    tab.until(lambda: magnification(head) == pytest.approx(2, rel=0.05) and not head.remaining_s)
    rests(tab, head)


def test_a_clicked_person_is_followed_in_the_chosen_shot(started, tab, monkeypatch):
    head = started.head
    walkers = [
        people.walker(world.fixed(-15, -2), 36),
        people.walker(world.fixed(14, -2), 28, shirt=0xC03020),
    ]
    monkeypatch.setattr(head.world, "things", walkers)
    expect(tab["#detections div"]).to_have_count(0)
    tab["#shot"].select_option("medium")
    tab["#detector"].select_option("person")
    tab.page.get_by_role("switch", name="Show detections").check()
    expect(tab["#detections div"]).to_have_count(2)
    tab.click(*head.pixel_of(direction(14, -2)))
    tab.shows("#doing", "Following person, in a medium shot.")
    tab.shows("#detections .subject", "person · medium")
    tab.until(lambda: abs(head.motor_deg[0] - 14) < 3 and magnification(head) > 1.5)
    tab.press("End following")
    expect(tab["#detections .subject"]).to_have_count(0)
    assert not started.client.status().following


def test_the_keyboard_does_it_all(started, visit):
    tab, head = visit(), started.head
    keyboard, point = tab.page.keyboard, head.direction_of((0.7 * 640 - 0.5, 239.5))
    for key in ["Tab", "Tab"] + ["ArrowRight"] * 5 + ["Enter"]:
        keyboard.press(key)
    tab.shows("#outcome", "Centred")
    assert head.miss_px(point) < 5

    for key in ["Space"] + ["ArrowLeft"] * 10 + ["ArrowUp"] * 5 + ["Enter"]:
        keyboard.press(key)
    tab.until(lambda: magnification(head) == pytest.approx(2.5, rel=0.1))
    rests(tab, head)

    keyboard.press("Tab")
    pan_deg = head.motor_deg[0]
    keyboard.down("ArrowLeft")
    tab.until(lambda: head.motor_deg[0] < pan_deg - 2)
    keyboard.press("Escape")
    expect(tab["#activity"]).to_have_text("Stopped")
    moves = head.moves
    started.client.resume()
    rests(tab, head)
    assert head.moves == moves, "The key that was still held moved the head again."


def test_scrolling_a_phone_by_its_picture_moves_nothing(started, visit):
    tab, moves = visit("phone"), started.head.moves
    tab.drag(tab.pixel(300, 440), tab.pixel(330, 40))
    tab.until(lambda: tab.page.evaluate("scrollY"))
    assert (started.client.status().activity, started.head.moves) == ("idle", moves)


def test_the_picture_is_clean_until_the_fields_are_asked_for(started, both):
    for tab in both:
        expect(tab["#detector option"]).to_have_text(started.client.status().detectors)
        expect(tab["#retina"]).to_be_hidden()
        tab.page.get_by_role("switch", name="Show fields").check()
        expect(tab["#retina"]).to_be_visible()
        expect(tab["#overlay-fields circle"]).to_have_count(len(started.client.fields().fields))


def test_jobs_show_their_text_as_text_and_a_report_can_do_nothing(started, tab):
    with stand_in_queue(started.home):
        done, training, failed = (tab["#jobs li"].nth(row) for row in range(3))
        expect(done.locator(".name")).to_have_text(MARKUP)
        expect(done).to_contain_text("route found · residual error 0.2500")
        expect(failed).to_contain_text(f"No stimulus {MARKUP}")
        assert tab.page.evaluate("document.documentElement.scrollWidth") == tab.page.viewport_size["width"]

        tab.press_twice(f"Cancel job {TRAINING}")
        expect(tab.button("Yes, cancel")).to_be_visible()
        assert started.client.jobs.get(TRAINING).state == "training"
        expect(training).to_contain_text("40%, 30 s left")
        tab.press("Yes, cancel")
        expect(training).to_contain_text("Cancelled")

        with tab.page.expect_download() as downloaded:
            tab.press("trials.csv")
        assert downloaded.value.path().read_text() == TABLE

        answered = []
        tab.page.context.on("response", lambda reply: answered.append(reply.url))
        with tab.page.context.expect_page() as opened:
            done.get_by_role("link").click()
        report = opened.value
        report.wait_for_load_state()
        expect(report.locator("h1")).to_have_text("Residual error")
        assert report.evaluate("[origin, opener, document.referrer]") == ["null", None, ""]
        assert (DONE in report.url, "token" in report.url) == (True, False)
        assert not [url for url in answered if "from=" in url]
