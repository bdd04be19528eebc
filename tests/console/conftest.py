import re

import pytest
from playwright.sync_api import expect

from tests.harness.browser import DEVICES, Tab, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(started, browser):
    """Opens the console of the module's running system, and waits until that shows it ready."""
    started.reset()
    url, tabs = started.ready().console_url, []

    def visit(device="desktop", context=None, port=None, **options):
        context = context or browser.new_context(**DEVICES[device], **options, reduced_motion="reduce")
        tabs.append(
            tab := Tab(context, re.sub(r":\d+", f":{port}", url) if port else url, touch=device == "phone")
        )
        expect(tab["#activity"]).to_have_text("Ready")
        expect(tab["#no-picture"]).to_be_hidden()
        return tab

    yield visit
    for tab in tabs:
        tab.page.context.close()
    assert not [fault for tab in tabs for fault in tab.faults]


@pytest.fixture(params=DEVICES)
def tab(visit, request):
    """The test runs on each device in turn."""
    return visit(request.param)


@pytest.fixture
def both(visit):
    """A desktop and a phone at once, for a test of what they show."""
    return [visit(device) for device in DEVICES]
