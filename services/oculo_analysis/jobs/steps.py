"""The analysis's three steps, reading from and writing to the ledger. `Runner` runs this as a process."""

import io
import logging
import math
import os
import queue
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import msgpack

from oculo import logs, settings
from oculo.errors import OculoError
from oculo.messages.jobs import CHUNK_BYTES, MAX_JOB_BYTES
from oculo.options.analysis import AnalysisOptions
from oculo.storage import archive
from oculo.storage.gaze_record import GazeRecord
from oculo_analysis.jobs.ledger import Ledger, patient_ledger
from oculo_analysis.jobs.record import MAX_NETWORKS, Record, check_room
from oculo_analysis.jobs.runner import Order, Report
from oculo_analysis.parts import Part, trained_from_bytes, trained_to_bytes
from oculo_analysis.patches import Sequences
from oculo_analysis.srn import train
from oculo_analysis.study import Study

log = logging.getLogger("oculo_analysis.jobs")


def prepare_job(ledger: Ledger, record: Record, report: Callable[[Report], None]) -> None:
    from oculo_analysis.robot import prepare_robot

    options = AnalysisOptions.model_validate_json(ledger.blob(record.id, "options"))
    if record.source == "robot":
        study = prepare_robot(GazeRecord(**msgpack.unpackb(ledger.blob(record.id, "gaze"))), options)
    else:
        study = _prepare_upload(ledger, record, options, report)
    _check_networks(study)
    blobs = {f"sequences/{key}": sequences.to_bytes() for key, sequences in study.sequences.items()}
    blobs |= {f"part/{index}": part.model_dump_json().encode() for index, part in enumerate(_parts(study))}
    blobs["study"] = study.to_bytes()
    size = sum(map(len, blobs.values())) + _outcome_bytes(study)
    check_room([other for other in ledger.records() if other.id != record.id], size)
    ledger.change(
        record.id, ["preparing"], blobs, state="training", networks=len(study.parts), stored_bytes=size
    )


def _prepare_upload(
    ledger: Ledger, record: Record, options: AnalysisOptions, report: Callable[[Report], None]
) -> Study:
    from oculo_analysis.prepare import prepare

    with tempfile.TemporaryFile() as upload, tempfile.TemporaryDirectory() as scratch:
        for index in range(math.ceil(record.upload_bytes / CHUNK_BYTES)):
            upload.write(ledger.blob(record.id, f"upload/{index}"))
        files = archive.unpack(upload, Path(scratch))
        gaze, stimuli, design = (Path(scratch, name) for name in ("gaze", "stimuli", "design"))
        try:
            return prepare(
                [file for file in files if gaze in file.parents],
                stimuli if stimuli.is_dir() else None,
                next((file for file in files if design in file.parents), None),
                options,
                lambda *_: report(Report()),
            )
        except OculoError as error:
            message = str(error)
            for folder in gaze, stimuli, design:
                message = message.replace(f"{folder}{os.sep}", "")
            raise OculoError(message.replace(str(stimuli), "the --stimuli folder")) from None


def _parts(study: Study) -> list[Part]:
    """Numbered longest first, so that the workers finish together."""
    return sorted(study.parts, key=lambda part: -len(study.sequences[part.sequences].patches))


def _outcome_bytes(study: Study) -> int:
    return sum(8 * part.options.epochs * len(study.sequences[part.sequences].lengths) for part in study.parts)


def _check_networks(study: Study) -> None:
    if len(study.parts) > MAX_NETWORKS or _outcome_bytes(study) > MAX_JOB_BYTES:
        raise OculoError(
            f"It has {len(study.parts):,} networks with {_outcome_bytes(study) >> 20:,} MiB of errors, and "
            f"a job may have {MAX_NETWORKS:,} and {MAX_JOB_BYTES >> 20:,} MiB. Use fewer runs or epochs."
        )


def train_parts(
    ledger: Ledger, job: str, numbers: Sequence[int], device: str, report: Callable[[Report], None]
) -> None:
    parts = [Part.model_validate_json(ledger.blob(job, f"part/{number}")) for number in numbers]
    keys = {part.sequences for part in parts}
    sequences = {key: Sequences.from_bytes(ledger.blob(job, f"sequences/{key}")) for key in keys}
    networks = [part.network(sequences[part.sequences]) for part in parts]
    for index, trained in train(
        networks, device, 1, lambda done, total: report(Report(updates=done, share=done / total))
    ):
        ledger.add_outcome(job, numbers[index], trained_to_bytes(trained))


def conclude_job(ledger: Ledger, job: str) -> None:
    from oculo_analysis.result import conclude

    study = Study.from_bytes(ledger.blob(job, "study"))
    parts = _parts(study)
    result = conclude(
        study, {parts[number].key: trained_from_bytes(each) for number, each in ledger.outcomes(job)}
    )
    zipped = io.BytesIO()
    with ZipFile(zipped, "w", ZIP_DEFLATED, compresslevel=1) as files:
        for name, content in result.files().items():
            files.writestr(name, content)
    means = {name: float(result.participants[name].mean()) for name in ("residual_error", "mean_patch_error")}
    size = zipped.tell()
    ledger.change(
        job,
        ["concluding"],
        {"result": zipped.getvalue()},
        state="done",
        stored_bytes=size,
        result_bytes=size,
        **means,
    )


def carry_out(order: Order, ledger: Ledger, device: str, report: Callable[[Report], None]) -> None:
    """Any exception fails the job: the same input would only raise it again."""
    try:
        if order.step == "training":
            train_parts(ledger, order.job, order.parts, device, report)
        elif order.step == "concluding":
            conclude_job(ledger, order.job)
        elif record := ledger.find(order.job):
            prepare_job(ledger, record, report)
    except OculoError as error:
        ledger.fail(order.job, [order.step], str(error))
    except Exception as error:
        log.exception("Job %s failed", order.job)
        cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        ledger.fail(
            order.job, [order.step], f"A worker failed while {order.step} it ({cause}). See the worker's log."
        )


def main() -> None:
    logs.start("worker")
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no report.
    orders: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            orders.put(line)
        os._exit(0)  # The worker has gone, and its tasks will be given to another.

    def report(message: Report) -> None:
        try:
            reports.write(message.model_dump_json() + "\n")
        except OSError:
            os._exit(0)  # Likewise: it is no fault of the job's.

    threading.Thread(target=listen, daemon=True).start()
    chosen = settings.load()
    ledger = patient_ledger(chosen)
    while True:
        carry_out(Order.model_validate_json(orders.get()), ledger, chosen.device, report)
        report(Report(finished=True))


if __name__ == "__main__":
    main()
