"""The queue's handlers and its store, against a real Redis, with no worker."""

import secrets
from contextlib import ExitStack
from random import Random

import msgpack
import pytest
from prometheus_client import REGISTRY

import oculo
from oculo import store
from oculo.bus import wire
from oculo.errors import OculoError
from oculo.messages import jobs as messages
from oculo.messages.jobs import CHUNK_BYTES, MAX_JOB_BYTES, CreateJob, Download, StartJob, Upload
from oculo.options.analysis import AnalysisOptions
from oculo.storage.key_file import KeyFile
from oculo_analysis.jobs import retention
from oculo_analysis.jobs import store as job_store
from oculo_analysis.jobs.service import JobService
from oculo_analysis.jobs.store import JobStore
from oculo_broker.auth.grants import Grant
from oculo_broker.auth.keyring import Keyring
from tests.harness.broker import endpoint_of, refusal
from tests.harness.jobs import create, finished, running_queue, waiting_tasks
from tests.harness.waiting import until


@pytest.fixture(scope="module")
def queue(tmp_path_factory):
    with running_queue(tmp_path_factory.mktemp("home"), ["broker", "analysis"]) as queue:
        yield queue


@pytest.fixture
def redis(queue):
    client = store.connect(queue.settings())
    client.flushall()
    client.config_set("maxmemory", 0)  # The queue's room would depend on this machine's memory.
    return client


def test_repeated_commands_make_one_job_with_one_task(queue, redis):
    job = "0123456789ab"
    for command in (
        CreateJob(job=job, name="a", upload_bytes=3),
        Upload(job=job, index=0, data=b"abc"),
        StartJob(job=job),
    ):
        queue.bus.call(command)
        queue.bus.call(command)
    assert [(found.id, found.state) for found in queue.jobs.list()] == [(job, "queued")]
    assert waiting_tasks(redis) == [("preparing", job)]


def test_an_upload_must_be_whole_and_no_larger_than_it_said(queue, redis):
    job = create(queue, CHUNK_BYTES + 3)
    for index, offset, data in (0, CHUNK_BYTES - 1, b"over"), (1, 0, b"long"), (2, 0, b"abc"):
        with pytest.raises(OculoError, match="does not fit"):
            queue.bus.call(Upload(job=job, index=index, offset=offset, data=data))
    queue.bus.call(Upload(job=job, index=0, data=b"short"))
    with pytest.raises(OculoError, match="missing its bytes from 5 on"):
        queue.bus.call(Upload(job=job, index=0, offset=6, data=b"gap"))
    queue.bus.call(Upload(job=job, index=1, data=b"abc"))
    with pytest.raises(OculoError, match="missing"):
        queue.bus.call(StartJob(job=job))
    with pytest.raises(OculoError, match="no chunk"):
        queue.bus.call(Download(job=job, index=0))


@pytest.mark.parametrize("seed", range(3))
def test_pieces_that_overlap_or_come_again_are_kept_once(queue, redis, seed):
    random = Random(seed)
    job = create(queue, len(whole := random.randbytes(2 * CHUNK_BYTES + 100)))
    sent = 0
    while sent < len(whole):
        index, offset = divmod(start := max(sent - random.choice([0, 1, 99_999]), 0), CHUNK_BYTES)
        data = whole[start : start + min(random.randint(1, 500_000), CHUNK_BYTES - offset)]
        queue.bus.call(Upload(job=job, index=index, offset=offset, data=data))
        sent = max(sent, start + len(data))
    assert queue.bus.call(StartJob(job=job)).state == "queued"
    assert b"".join(JobStore(redis).upload(job)) == whole


def test_a_full_redis_refuses_a_job_in_words_and_still_lets_one_be_deleted(queue, redis, study):
    job = queue.jobs.submit([study[0]], study[1]).id
    redis.config_set("maxmemory", 100 * 2**20)
    with pytest.raises(OculoError, match=r"MiB of 50, .*half of Redis's memory"):
        create(queue, 51 * 2**20)
    redis.set("maps", bytes(2**21))
    redis.config_set("maxmemory", 2**21)
    with pytest.raises(OculoError, match="at its memory cap") as refused:
        queue.jobs.submit([study[0]], study[1])
    assert refused.value.code == "full"
    queue.jobs.delete(job)
    assert not queue.jobs.list()


def test_with_no_worker_the_list_says_so_and_a_preview_is_refused(queue, redis, study):
    queue.jobs.submit([study[0]], study[1], options=AnalysisOptions.of(runs=2, epochs=3))
    listed = queue.cli("list").stdout
    assert "(runs=2, epochs=3)  No worker is running" in listed
    assert queue.jobs.overview().workers == 0
    with pytest.raises(OculoError, match="No worker is running"):
        queue.jobs.preview([study[0]], study[1])


def test_a_full_queue_refuses_a_job_until_another_is_deleted(queue, redis):
    first = create(queue, MAX_JOB_BYTES)
    with pytest.raises(OculoError, match="queue is full"):
        create(queue, MAX_JOB_BYTES)
    queue.jobs.delete(first)
    assert not redis.keys("oculo:job*")
    create(queue, MAX_JOB_BYTES)


def test_a_late_write_changes_nothing(queue, redis, study):
    job, jobs = queue.jobs.submit([study[0]], study[1]).id, JobStore(redis)
    assert queue.jobs.cancel(job).state == "cancelled"
    assert not jobs.change(job, ["preparing"], {"study": b"late"}, state="training")
    jobs.add_outcome(job, 0, b"late")
    jobs.note_progress(job, [0], 0.5)
    jobs.fail(job, ["training"], "late")
    assert queue.jobs.get(job).state == "cancelled"
    assert not jobs.begin_turn(job, 0)
    assert redis.keys(f"*{job}*") == [f"oculo:job:{job}:record".encode()]


def later(monkeypatch, redis, seconds):
    now_s = redis.time()[0] + seconds
    monkeypatch.setattr(JobStore, "now_s", lambda self: now_s)


def test_abandoned_and_cancelled_jobs_expire_and_results_only_if_asked_to(queue, redis, study, monkeypatch):
    abandoned, ended, done = create(queue), queue.jobs.cancel(create(queue)).id, finished(queue, redis)
    waiting = queue.jobs.submit([study[0]], study[1]).id
    until((file := queue.home / "results" / f"{done}.zip").exists)
    for later_s, days, kept in [
        (60, 1, {abandoned, ended, done, waiting}),
        (retention.KEEP_UPLOADING_S + 60, 1, {ended, done, waiting}),
        (3650 * 86_400, None, {done, waiting}),
        (2 * 86_400, 1, {waiting}),
    ]:
        later(monkeypatch, redis, later_s)
        JobService(queue.settings().model_copy(update={"keep_results_days": days}), int).tend()
        assert ({job.id for job in queue.jobs.list()}, file.exists()) == (kept, done in kept)
        assert REGISTRY.get_sample_value("oculo_jobs_stalled_seconds") == pytest.approx(later_s, abs=10)


def test_a_result_leaves_redis_for_the_disk_and_stays_there_until_it_is_deleted(queue, redis):
    job = finished(queue, redis, result := secrets.token_bytes(CHUNK_BYTES + 5))

    def fetched():
        pieces = [(0, 0, 7), (0, 7, CHUNK_BYTES), (1, 0, CHUNK_BYTES)]
        commands = (Download(job=job, index=index, offset=at, size=size) for index, at, size in pieces)
        return b"".join(queue.bus.call(command).data for command in commands)

    assert fetched() == result
    until(lambda: redis.keys(f"*{job}*") == [f"oculo:job:{job}:record".encode()])
    assert fetched() == (queue.home / "results" / f"{job}.zip").read_bytes() == result
    queue.jobs.delete(job)
    assert not (queue.home / "results" / f"{job}.zip").exists()


def test_abandoned_uploads_give_way_to_a_job_that_needs_their_room(queue, redis):
    small, large = create(queue), create(queue, MAX_JOB_BYTES)
    for record in map(JobStore(redis).find, (small, large)):
        silent = record.model_copy(update={"changed_s": record.changed_s - retention.GIVES_WAY_S - 5})
        redis.set(f"oculo:job:{record.id}:record", wire.pack(silent))
    create(queue, 100)
    assert {job.state for job in queue.jobs.list()} == {"uploading"}
    create(queue, MAX_JOB_BYTES)
    assert "its room was needed" in queue.jobs.get(large).error
    assert queue.jobs.get(small).ended


def test_cancelled_jobs_block_nothing_and_only_the_newest_stay_on_record(queue, redis):
    jobs = JobStore(redis)
    record = jobs.find(queue.jobs.cancel(create(queue)).id)
    with redis.pipeline() as pipe:
        for number in range(retention.MAX_JOBS):
            old = record.model_copy(update={"id": f"{number:012x}", "submitted_s": number})
            pipe.sadd("oculo:jobs:all", old.id).set(f"oculo:job:{old.id}:record", wire.pack(old))
        pipe.execute()
    create(queue)
    until(lambda: redis.scard("oculo:jobs:all") == retention.UNSUCCESSFUL_KEPT + 1)
    assert jobs.find(record.id)


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (msgpack.packb({"format": job_store.FORMAT + 1}), "Upgrade Oculo"),
        *((packed, "damaged") for packed in (b"", bytes(40), b"\xc1", msgpack.packb({"format": 1}))),
    ],
)
def test_an_unreadable_job_is_named_holds_up_no_other_and_can_be_deleted(queue, redis, study, packed, cause):
    job = queue.jobs.submit([study[0]], study[1]).id
    redis.set(f"oculo:job:{job}:record", packed)
    other = queue.jobs.submit([study[0]], study[1]).id
    JobService(queue.settings(), int).tend()
    assert [record.id for record in JobStore(redis).active()] == [other]
    assert ("preparing", job) in waiting_tasks(redis), "a newer worker may yet need its task"
    assert [(found.id, cause in (found.error or "")) for found in queue.jobs.list()] == [
        (other, False),
        (job, True),
    ]
    with pytest.raises(OculoError, match=f"{job}.*{cause}"):
        queue.jobs.get(job)
    queue.jobs.delete(job)
    assert [found.id for found in queue.jobs.list()] == [other]


@pytest.mark.parametrize("job", ["0123456789ab", "../*"])
def test_an_unknown_job_is_named(queue, redis, job):
    for method in queue.jobs.wait, queue.jobs.cancel, queue.jobs.delete, queue.jobs.report:
        with pytest.raises(OculoError, match="There is no job"):
            method(job)


def test_a_head_with_no_gaze_is_refused_at_once(queue, redis):
    with pytest.raises(OculoError, match="'nobody' has no gaze"):
        queue.jobs.submit_head("nobody")


def test_only_the_options_that_were_set_are_sent():
    def sent(**settings):
        command = messages.AnalyzeHead(job="0" * 12, options=AnalysisOptions.of(**settings))
        return msgpack.unpackb(wire.pack(command))["options"]

    assert sent() == {}
    assert sent(runs=10, epochs=5, eye=None) == {"runs": 10, "network": {"epochs": 5}}


def test_a_key_for_jobs_has_only_its_own_and_an_operator_has_all(tmp_path):
    keyring, grants = Keyring(tmp_path), {"one": "jobs", "two": "jobs", "desk": "operator"}
    for name, role in grants.items():
        keys = keyring.enrol(Grant(name=name, role=role))
        (tmp_path / name).write_text(KeyFile(broker="unused", keys=keys).text)
    with running_queue(tmp_path, ["broker", "analysis"]), ExitStack() as stack:
        place = {"home": tmp_path, "broker": endpoint_of(tmp_path).broker}
        owner, other, operator = (
            stack.enter_context(oculo.connect(key=tmp_path / n, **place)) for n in grants
        )
        job = create(owner)
        assert [[found.id for found in c.jobs.list()] for c in (owner, other, operator)] == [[job], [], [job]]
        for command in (
            CreateJob(job=job, name="mine", upload_bytes=3),
            Upload(job=job, index=0, data=b"abc"),
            Download(job=job, index=0),
            *(kind(job=job) for kind in (StartJob, messages.GetJob, messages.CancelJob, messages.DeleteJob)),
        ):
            assert refusal(other.bus.call, command) == "not_found", command.topic
        assert owner.jobs.get(job).state == "uploading"
        operator.jobs.delete(job)
        assert not owner.jobs.list()
