"""Files cross a line of 500 kbit/s, with a round trip of 300 ms, that drops out. The benchmark times them."""

import io
from concurrent.futures import ThreadPoolExecutor
from random import Random
from zipfile import ZipFile

import pytest

import oculo
from oculo import store
from oculo_analysis.jobs.store import JobStore
from oculo_broker.auth.keyring import Keyring
from tests.harness.fakes.link import SlowLine
from tests.harness.jobs import across, finished, running_queue
from tests.harness.waiting import until

pytestmark = pytest.mark.ci

CONTENT = Random(0).randbytes(350_000)


def test_a_submit_and_a_fetch_resume_and_send_little_twice(tmp_path):
    line = SlowLine(500_000, 0.3)
    (gaze := tmp_path / "gaze.csv").write_bytes(CONTENT)
    with ZipFile(result := io.BytesIO(), "w") as files:
        files.writestr("report.html", CONTENT)
    assert Keyring(tmp_path).own
    with (
        running_queue(tmp_path, ["broker", "analysis"]) as queue,
        across(line, tmp_path) as place,
        oculo.connect(**place) as client,
        ThreadPoolExecutor() as pool,
    ):
        redis = store.connect(queue.settings())

        def interrupted(direction, drop_out_s, transfer, *arguments):
            before = direction.carried_bytes
            running = pool.submit(transfer, *arguments)
            until(lambda: direction.carried_bytes - before > len(CONTENT) / 2, 60)
            line.drop_out(drop_out_s)
            until(lambda: not client.bus.connected)
            outcome = running.result()
            assert direction.carried_bytes - before < 1.3 * len(CONTENT)
            return outcome

        job = interrupted(line.out, 10, client.jobs.submit, [gaze])
        uploaded = ZipFile(io.BytesIO(b"".join(JobStore(redis).upload(job.id))))
        assert [uploaded.read(name) for name in uploaded.namelist()] == [CONTENT]
        assert (
            interrupted(line.back, 6, client.jobs.report, finished(queue, redis, result.getvalue()))
            == CONTENT
        )
