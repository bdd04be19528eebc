"""Submits the OSIE study and fetches its result over a simulated slow line, while stops cross the same line.

    OCULO_TEST_DATA=... python -m benchmarks.slow_link [KBIT_PER_S [ROUND_TRIP_MS [DROP_OUT_S]]]

The line's own time is the file's size over its rate; "with headers" adds what TCP and IP put on the line. A
transfer's time includes connecting, and not the drop-out. Last, with no slow line, the pieces race whole
chunks sent one at a time. With the defaults this takes two minutes.
"""

import os
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import oculo
from oculo.client.transfer import Transfer
from oculo.errors import OculoError
from oculo.messages.jobs import CHUNK_BYTES, Upload
from oculo.options.analysis import AnalysisOptions
from oculo_broker.auth.keyring import Keyring
from tests.harness.fakes.link import SEGMENT_BYTES, TCP_IP_HEADER_BYTES, SlowLine
from tests.harness.jobs import across, create, running_queue
from tests.harness.waiting import until
from tests.resilience.support import simulator


def slowest_stop_s(client, line, done):
    """Of a connected client's. One that meets a drop-out waits for the line, as anything must."""
    slowest_s = 0
    while not done.wait(1):
        if client.bus.connected:
            start_s = time.monotonic()
            try:
                client.stop()
            except OculoError:
                assert start_s < line.down_until_s, "a stop failed while the line was up"
            if start_s > line.down_until_s:
                slowest_s = max(slowest_s, time.monotonic() - start_s)
    return slowest_s


def ratios(took_s, own_s):
    with_headers_s = own_s * (1 + TCP_IP_HEADER_BYTES / SEGMENT_BYTES)
    return f"{took_s / own_s:.2f} times the line's {own_s:.1f} s ({took_s / with_headers_s:.2f} with headers)"


def over(line, place, name, work, size_bytes, drop_out_s):
    """Returns the time taken beyond the drop-out, and the line's own."""
    own_s, done = 8 * size_bytes / line.bits_per_s, threading.Event()
    with oculo.connect(**place) as other, ThreadPoolExecutor() as pool:
        until(lambda: other.bus.connected)
        threading.Timer(own_s / 2 + 5 * line.round_trip_s, line.drop_out, [drop_out_s]).start()
        start_s = time.monotonic()
        with oculo.connect(**place) as client:
            stops = [pool.submit(slowest_stop_s, each, line, done) for each in (client, other)]
            try:
                work(client.jobs)
            finally:
                took_s = time.monotonic() - start_s - drop_out_s
                done.set()
            own, others = (each.result() for each in stops)
    print(f"{name}, {size_bytes / 1e6:.2f} MB, drop-out of {drop_out_s:g} s: {ratios(took_s, own_s)}")
    print(f"  The slowest stop took {own:.2f} s, and {others:.2f} s from another client")
    return took_s, own_s


def upload_s(queue, size_bytes, whole_chunks):
    job, data, start_s = create(queue, size_bytes), os.urandom(CHUNK_BYTES), time.monotonic()

    def piece(index, offset, size):
        return Upload(job=job, index=index, offset=offset, data=data[:size])

    if whole_chunks:
        for index, start in enumerate(range(0, size_bytes, CHUNK_BYTES)):
            queue.bus.call(piece(index, 0, size_bytes - start))
    else:
        list(Transfer(queue.bus, piece, size_bytes).replies())
    took_s = time.monotonic() - start_s
    queue.jobs.delete(job)
    return took_s


def main(kbit_per_s=500, round_trip_ms=300, drop_out_s=10):
    osie = Path(os.environ["OCULO_TEST_DATA"], "gaze/osie")
    study = [osie / "fixations.csv"], osie / "stimuli", None, AnalysisOptions.of(runs=1, epochs=2)
    line, sizes = SlowLine(1000 * kbit_per_s, round_trip_ms / 1000), []
    with tempfile.TemporaryDirectory() as scratch, simulator() as simulated:
        home, services = Path(scratch), ("broker", "analysis", "worker", "motor")
        assert Keyring(home).own
        with running_queue(home, services, motor=simulated.motor_url) as queue, across(line, home) as place:
            job = queue.jobs.wait(queue.jobs.submit(*study, on_upload=lambda _, size: sizes.append(size)).id)
            fetch = partial(over, line, place, "Fetch", lambda jobs: jobs.fetch(job.id, home / "out"))
            fetch(job.result_bytes, drop_out_s)
            both = (
                fetch(job.result_bytes, 0),
                over(line, place, "Submit", lambda jobs: jobs.submit(*study), sizes[0], drop_out_s),
            )
            took_s, own_s = map(sum, zip(*both, strict=True))
            print(f"A submit and a fetch, with one drop-out: {ratios(took_s, own_s)}")
            queue.jobs.cancel(queue.jobs.list()[0].id)
            for size in sizes[0], 50 * 10**6:
                pairs = [[upload_s(queue, size, whole) for whole in (False, True)] for _ in range(3)]
                ours_s, whole_s = map(statistics.median, zip(*pairs, strict=True))
                print(
                    f"No slow line, {size / 1e6:.1f} MB: {ours_s:.3f} s, and {whole_s:.3f} s in whole chunks"
                )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
