import subprocess
from contextlib import contextmanager

import pytest

import oculo
from oculo_sim import device
from tests.harness.system import OCULO, environment
from tests.harness.waiting import until


@pytest.fixture
def simulator():
    with device.serving(device.named_head("level", "generated")) as simulator:
        yield simulator


@pytest.fixture
def up(tmp_path):
    """Runs `oculo up` as a user would, in the home `tmp_path`. Yields a client, and the process."""

    @contextmanager
    def running(*arguments, ready=True):
        with (tmp_path / "up.log").open("ab") as log:
            process = subprocess.Popen(
                [*OCULO, "up", *arguments], env=environment(tmp_path), stdout=log, stderr=log
            )
        try:
            with oculo.connect(home=tmp_path) as client:
                until(lambda: client.status().ready or not ready, 90, "oculo up")
                yield client, process
        finally:
            process.terminate()
            process.wait(30)

    return running
