"""Real Chromium, as a desktop with a mouse or as a phone with a finger."""

import shutil
import time
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.waiting import until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
DEVICES = {
    "desktop": {"viewport": {"width": 1000, "height": 700}},
    "phone": {"viewport": {"width": 320, "height": 568}, "is_mobile": True, "has_touch": True},
}

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


class Tab:
    """A page of the console. A script error, a breach of its policy or a request elsewhere is a fault."""

    def __init__(self, context, url, touch=False):
        self.page, self.touch, self.faults = context.new_page(), touch, []
        self.devtools = context.new_cdp_session(self.page)
        origin = "/".join(url.split("/")[:3])
        self.page.on("pageerror", self.faults.append)
        self.page.on(
            "console", lambda line: "Content Security" in line.text and self.faults.append(line.text)
        )
        self.page.on("request", lambda asked: origin in asked.url or self.faults.append(asked.url))
        self.page.goto(url)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def shows(self, selector, words):
        expect(self[selector]).to_contain_text(words)

    def until(self, condition):
        """Lets the browser's events in meanwhile."""
        return until(lambda: self.page.evaluate("1") and condition())

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        (self.button(name).tap if self.touch else self.button(name).click)()

    def press_twice(self, name):
        expect(self.button(name)).to_be_enabled()
        x, y = self.spot(self.button(name), (0.5, 0.5))
        if self.touch:
            now_s = time.time()  # Dated, so that the taps are a pair however slow the machine.
            for tap_s in (now_s, now_s + 0.15):
                self._touch("touchStart", (x, y), timestamp=tap_s)
                self._touch("touchEnd", timestamp=tap_s + 0.05)
        else:
            self.page.mouse.dblclick(x, y)

    def spot(self, element, shares):
        """A place on the screen, from shares of an element's width and height."""
        element.evaluate("element => element.scrollIntoView({ block: 'center' })")
        box = element.bounding_box()
        return [box["x"] + shares[0] * box["width"], box["y"] + shares[1] * box["height"]]

    def pixel(self, x, y):
        """Where one of the camera's 640 × 480 pixels is on the screen."""
        return self.spot(self["#picture"], ((x + 0.5) / 640, (y + 0.5) / 480))

    def click(self, x, y):
        (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(*self.pixel(x, y))

    @contextmanager
    def holding(self, start, end=None):
        """Goes down at `start`, slides to `end`, and lets go after the block."""
        first, *rest = np.linspace(start, end, 6).tolist() if end else [start]
        if self.touch:
            self._touch("touchStart", first)
            for place in rest:
                self._touch("touchMove", place)
            yield
            self._touch("touchEnd")
        else:
            self.page.mouse.move(*first)
            self.page.mouse.down()
            for place in rest:
                self.page.mouse.move(*place)
            yield
            self.page.mouse.up()

    def drag(self, start, end):
        with self.holding(start, end):
            pass

    def _touch(self, kind, *places, **more):
        fingers = [{"x": x, "y": y} for x, y in places]
        self.devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers, **more})
