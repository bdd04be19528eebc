"""The report of 12 participants in a real browser: on a phone, on a desk, and printed on A4."""

import base64
import re
import shutil

import pytest

from oculo_analysis import analyze
from oculo_analysis.experiments.habituation import simulate

pytestmark = pytest.mark.ci

A4_TEXT_PX = round((210 - 2 * 15) / 25.4 * 96)
VIEWS = {"phone": (390, "screen"), "desk": (1200, "screen"), "A4": (A4_TEXT_PX, "print")}
SHOWN = "element => element.checkVisibility()"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    gaze, out = simulate(), tmp_path_factory.mktemp("report")
    gaze["group"] = (gaze.participant > "simulated-06").map({False: "three months", True: "nine months"})
    design = gaze[["participant"]].drop_duplicates().assign(age_days=range(90, 330, 20), group="")
    analyze(gaze, None, design, out=out, runs=1, epochs=4, hidden=8, controls=True, progress=False)
    return out / "report.html"


@pytest.fixture(params=VIEWS)
def page(request, report):
    from playwright.sync_api import sync_playwright

    width, media = VIEWS[request.param]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.emulate_media(media=media)
        page.goto(report.as_uri())
        yield page
        assert not complaints


def test_no_column_is_lost(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    cells = page.eval_on_selector_all(
        "td", "all => all.map(td => [td.getBoundingClientRect().right, td.scrollWidth - td.clientWidth])"
    )
    assert len(cells) > 500
    assert all(0 < right <= width and hidden <= 1 for right, hidden in cells)


def test_no_text_is_under_nine_pixels(page):
    sizes = page.evaluate(
        """[...document.querySelectorAll("body *:not(svg, svg *)")].flatMap(element =>
            [null, "::before"].map(part => parseFloat(getComputedStyle(element, part).fontSize)))"""
    )
    charts = page.eval_on_selector_all(".chart img", "all => all.map(img => [img.src, img.clientWidth])")
    assert len(charts) > 20
    for url, shown_px in charts:
        svg = base64.b64decode(url.partition(",")[2]).decode()
        scale = shown_px / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        sizes.append(scale * min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg))))
    assert min(sizes) >= 9


def test_every_picture_loads_and_no_scanpath_is_crushed(page):
    assert all(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)"))
    widths = page.eval_on_selector_all(
        ".scanpaths svg", f"all => all.filter({SHOWN}).map(svg => svg.clientWidth)"
    )
    printed = page.viewport_size["width"] == A4_TEXT_PX
    assert len(widths) >= (12 if printed else 3) * 5
    assert min(widths) > 100
    if printed:
        assert 10 < len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) < 25
