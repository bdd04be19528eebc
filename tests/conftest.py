import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The tests run side by side, and idle BLAS threads spin.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of real panoramas and eye-tracker files, which are not ours to distribute."""
    if not (folder := os.environ.get("OCULO_TEST_DATA")):
        pytest.skip("OCULO_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped, which --no-skips forbids: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.fixture(params=["docs", "tests/releases/0.1.0/docs"], ids=["current", "0.1.0"])
def manual(request):
    """Gives the Python code of a page of the manual: today's, and each release's, which must still run."""

    def code(page):
        text = (request.config.rootpath / request.param / f"{page}.md").read_text("utf-8")
        return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))

    return code
