"""The analysis's three steps, reading from and writing to Redis. `StepProcess` runs this as a process."""

import io
import logging
import math
import os
import queue
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgpack

from oculo import logs, settings
from oculo.errors import OculoError
from oculo.messages.jobs import CHUNK_BYTES, MAX_JOB_BYTES
from oculo.options.analysis import AnalysisOptions
from oculo.storage import archive
from oculo.storage.gaze_record import GazeRecord
from oculo_analysis.features.patches import Sequences
from oculo_analysis.jobs.retention import make_room
from oculo_analysis.jobs.step_process import Step, StepReport, StepRequest
from oculo_analysis.jobs.store import MAX_NETWORKS, JobRecord, JobStore, patient_store
from oculo_analysis.models.srn import Trained, train
from oculo_analysis.models.tasks import TrainingTask
from oculo_analysis.serialization import pack, unpack
from oculo_analysis.study import Study

_FOLDERS = ("gaze", "stimuli", "design", "aois")

log = logging.getLogger("oculo_analysis.jobs")


def prepare_job(jobs: JobStore, record: JobRecord, report: Callable[[StepReport], None]) -> None:
    from oculo_analysis.pipeline.robot import prepare_robot

    options = AnalysisOptions.model_validate_json(jobs.blob(record.id, "options"))
    if record.source == "robot":
        study = prepare_robot(GazeRecord(**msgpack.unpackb(jobs.blob(record.id, "gaze"))), options)
    else:
        study = _prepare_upload(jobs, record, options, report)
    if not study.tasks:
        _save_result(jobs, record.id, "preparing", study, {}, report)
        return
    _check_networks(study)
    blobs = {f"sequences/{key}": sequences.to_bytes() for key, sequences in study.sequences.items()}
    blobs |= {f"part/{index}": task.model_dump_json().encode() for index, task in enumerate(_tasks(study))}
    blobs["study"] = study.to_bytes()
    size = sum(map(len, blobs.values())) + _outcome_bytes(study)
    make_room(jobs, record.id, size)
    jobs.change(
        record.id, ["preparing"], blobs, state="training", networks=len(study.tasks), stored_bytes=size
    )


def _prepare_upload(
    jobs: JobStore, record: JobRecord, options: AnalysisOptions, report: Callable[[StepReport], None]
) -> Study:
    from oculo_analysis.pipeline.prepare import prepare

    with tempfile.TemporaryFile() as upload, tempfile.TemporaryDirectory() as scratch:
        for index in range(math.ceil(record.upload_bytes / CHUNK_BYTES)):
            upload.write(jobs.blob(record.id, f"upload/{index}"))
        files = archive.unpack(upload, Path(scratch))
        folders = gaze, stimuli, design, aois = [Path(scratch, name) for name in _FOLDERS]
        try:
            return prepare(
                [file for file in files if gaze in file.parents],
                stimuli if stimuli.is_dir() else None,
                next((file for file in files if design in file.parents), None),
                options,
                lambda *_: report(StepReport()),
                next((file for file in files if aois in file.parents), None),
            )
        except OculoError as error:
            message = str(error)
            for folder in folders:
                message = message.replace(f"{folder}{os.sep}", "")
            raise OculoError(message.replace(str(stimuli), "the --stimuli folder")) from None


def _tasks(study: Study) -> list[TrainingTask]:
    """Numbered longest first, so that the workers finish together."""
    return sorted(study.tasks, key=lambda task: -len(study.sequences[task.sequences].patches))


def _outcome_bytes(study: Study) -> int:
    sized = ((task.options.epochs, study.sequences[task.sequences]) for task in study.tasks)
    return sum(8 * (epochs * len(each.lengths) + len(each.patches)) for epochs, each in sized)


def _check_networks(study: Study) -> None:
    if len(study.tasks) > MAX_NETWORKS or _outcome_bytes(study) > MAX_JOB_BYTES:
        raise OculoError(
            f"It has {len(study.tasks):,} networks with {_outcome_bytes(study) >> 20:,} MiB of errors, and "
            f"a job may have {MAX_NETWORKS:,} and {MAX_JOB_BYTES >> 20:,} MiB. Use fewer runs or epochs."
        )


def train_tasks(
    jobs: JobStore, job: str, numbers: Sequence[int], device: str, report: Callable[[StepReport], None]
) -> None:
    tasks = [_task(jobs, job, number) for number in numbers]
    keys = {task.sequences for task in tasks}
    sequences = {key: Sequences.from_bytes(jobs.blob(job, f"sequences/{key}")) for key in keys}
    networks = [task.network(sequences[task.sequences]) for task in tasks]
    for index, trained in train(
        networks, device, 1, lambda done, total: report(StepReport(updates=done, share=done / total))
    ):
        jobs.add_outcome(job, numbers[index], pack(trained._asdict()))


def conclude_job(jobs: JobStore, job: str, report: Callable[[StepReport], None]) -> None:
    trained = {_task(jobs, job, number): Trained(**unpack(each)) for number, each in jobs.outcomes(job)}
    _save_result(jobs, job, "concluding", Study.from_bytes(jobs.blob(job, "study")), trained, report)


def _task(jobs: JobStore, job: str, number: int) -> TrainingTask:
    return TrainingTask.model_validate_json(jobs.blob(job, f"part/{number}"))


def _save_result(
    jobs: JobStore,
    job: str,
    step: Step,
    study: Study,
    trained: Mapping[TrainingTask, Trained],
    report: Callable[[StepReport], None],
) -> None:
    from oculo_analysis.pipeline.conclude import conclude

    result, zipped = conclude(study, trained, lambda *_: report(StepReport())), io.BytesIO()
    with ZipFile(zipped, "w", ZIP_DEFLATED, compresslevel=1) as files:
        for name, content in result.files().items():
            files.writestr(name, content)
    means = result.participants[["residual_error", "mean_patch_error"]].mean().dropna()
    fields: dict[str, Any] = {str(name): float(mean) for name, mean in means.items()} | {
        "findings": result.findings
    }
    fields |= dict.fromkeys(["stored_bytes", "result_bytes"], zipped.tell())
    jobs.change(job, [step], {"result": zipped.getvalue()}, state="done", **fields)


def run_step(request: StepRequest, jobs: JobStore, device: str, report: Callable[[StepReport], None]) -> None:
    """Any exception fails the job: the same input would only raise it again."""
    try:
        if request.step == "training":
            train_tasks(jobs, request.job, request.networks, device, report)
        elif request.step == "concluding":
            conclude_job(jobs, request.job, report)
        elif record := jobs.find(request.job):
            prepare_job(jobs, record, report)
    except OculoError as error:
        jobs.fail(request.job, [request.step], str(error))
    except Exception as error:
        log.exception("Job %s failed", request.job)
        cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        reason = f"A worker failed while {request.step} it ({cause}). See the worker's log."
        jobs.fail(request.job, [request.step], reason)


def main() -> None:
    logs.start("worker")
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no report.
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(line)
        os._exit(0)  # The worker has gone, and its tasks will be given to another.

    def report(message: StepReport) -> None:
        try:
            reports.write(message.model_dump_json() + "\n")
        except OSError:
            os._exit(0)  # Likewise: it is no fault of the job's.

    threading.Thread(target=listen, daemon=True).start()
    chosen = settings.load()
    jobs = patient_store(chosen)
    while True:
        run_step(StepRequest.model_validate_json(requests.get()), jobs, chosen.device, report)
        report(StepReport(finished=True))


if __name__ == "__main__":
    main()
