import time

from oculo.errors import OculoError


def until(condition, timeout_s=30.0, what=None):
    """Polls until `condition()` is true, and returns its value. An OculoError counts as not yet."""
    deadline_s, last = time.monotonic() + timeout_s, None
    while time.monotonic() < deadline_s:
        try:
            if last := condition():
                return last
        except OculoError as error:
            last = error
        time.sleep(0.02)
    raise AssertionError(f"Waited {timeout_s} s for {what or condition}; the last answer was {last!r}")
