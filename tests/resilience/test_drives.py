"""Whatever fails in the middle of a drive, the head is halted. benchmarks/halting.py times it."""

import psutil
import pytest

from oculo.messages.motor import GetMotorState, Resume
from tests.harness.halting import pursuit
from tests.harness.system import system
from tests.harness.waiting import until
from tests.motor.driving import motor_at

pytestmark = pytest.mark.ci


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    home = tmp_path_factory.mktemp("box")
    with system(home, ["broker"]) as (bus, _):
        yield bus, home


def test_a_stop_a_cut_link_a_freeze_and_a_dead_learner_each_halt_the_head(box, tmp_path):
    with pursuit(*box, tmp_path, "visca-tcp") as driven:
        head, refusal = driven.head, driven.pursuer.stdout.readline
        driven.start()
        driven.end("stop")
        assert refusal() == "stopped\n"
        driven.bus.call(Resume())

        driven.start()
        driven.end("motor frozen")
        moves = head.moves
        driven.motor.resume()
        assert refusal() in ("expired\n", "unavailable\n")
        until(lambda: driven.bus.call(GetMotorState()).idle_s)
        assert (head.moves, head.remaining_s) == (moves, 0)

        driven.start()
        driven.end("link cut")
        driven.link.set()

        until(lambda: head.remaining_s or driven.start())
        driven.end("learner killed")
        assert head.motor_deg[0] < 60


@pytest.mark.parametrize(
    ("device", "how"), [("visca-serial", "motor frozen"), ("visca-one-client", "motor killed")]
)
def test_the_watchdog_halts_a_head_that_has_one_line_and_then_ends(box, tmp_path, device, how):
    with pursuit(*box, tmp_path, device) as driven:
        driven.start()
        (watchdog,) = driven.motor.children()
        driven.end(how)
        until(lambda: not watchdog.is_running() or watchdog.status() == psutil.STATUS_ZOMBIE)
        assert driven.motor.poll() is not None


def test_a_halt_is_owed_at_the_next_start_if_the_watchdog_died_too(box, tmp_path):
    with pursuit(*box, tmp_path, "visca-tcp") as driven:
        driven.start()
        url = driven.motor.cmdline()[-3]
        driven.motor.suspend()
        driven.motor.children()[0].kill()
        driven.motor.kill()
        driven.motor.wait()
        assert driven.head.remaining_s
        with motor_at(tmp_path, url):
            assert not driven.head.remaining_s
