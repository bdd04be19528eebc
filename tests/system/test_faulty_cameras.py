"""Real processes learn and aim through fake cameras that have real ones' faults."""

import os
import signal

import numpy as np
import pytest

from oculo.messages.learner import ResetMap
from oculo.messages.motor import GetMotorState
from tests.harness.faulty_cameras import trial
from tests.harness.system import alive, oculo
from tests.harness.waiting import until

pytestmark = [pytest.mark.ci, pytest.mark.timeout(240)]


@pytest.mark.parametrize("camera", ["VISCA, shows 3 s late", "ONVIF, false position"])
def test_it_learns_in_a_few_small_moves_and_then_aims(camera, tmp_path):
    with trial(tmp_path, camera) as run:
        learned = run.client.learn(12)
        assert (learned.note, run.stray_deg < 45) == ("", True)
        looked, miss_px, _ = run.look(np.random.default_rng(0))
        assert (looked.fixated, miss_px <= 20) == (True, True)


def test_a_tilt_that_runs_backwards_is_kept_out_of_after_a_restart_and_until_a_reset(tmp_path):
    with trial(tmp_path, "VISCA, tilt runs backwards") as run:
        client = run.client
        assert "The tilt runs backwards" in oculo(tmp_path, "learn").stderr
        until(lambda: client.status().saved)
        os.kill(killed := alive(client.bus)["learner"], signal.SIGKILL)
        until(lambda: run.supervisor.tend() or alive(client.bus).get("learner", killed) != killed, 60)
        tilts_deg = []
        for _ in range(2):
            looked = client.look(320, 0)
            tilts_deg.append(run.head.motor_deg[1])
        assert (looked.outcome, max(tilts_deg) < 12) == ("out_of_reach", True)
        client.bus.call(ResetMap())
        assert client.learn(2).warning == ""


def test_a_learn_that_fails_says_why_goes_back_and_exits_non_zero(tmp_path):
    with trial(tmp_path, "VISCA, refuses Stop", "blinds") as run:
        for command in (["learn"], ["look", 600, 100]):
            done = oculo(tmp_path, *command, check=False)
            assert (done.returncode, "repeats itself" in done.stderr) == (1, True)
            assert run.client.bus.call(GetMotorState()).pose == (0, 0)
        assert run.stray_deg < 10
