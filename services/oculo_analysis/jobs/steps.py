"""The analysis's three steps, reading from and writing to Redis. `StepProcess` runs this as a process."""

import io
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgpack
import redis

from oculo import logs, settings
from oculo.errors import OculoError
from oculo.messages.jobs import MAX_JOB_BYTES
from oculo.options.analysis import AnalysisOptions
from oculo.storage import archive
from oculo.storage.gaze_record import GazeRecord
from oculo_analysis.features.patches import Sequences
from oculo_analysis.jobs.retention import make_room
from oculo_analysis.jobs.step_process import MEMORY, REPORT_S, StepReport, StepRequest
from oculo_analysis.jobs.store import JobRecord, JobStore, patient_client
from oculo_analysis.models.srn import Trained, train
from oculo_analysis.models.tasks import TrainingTask
from oculo_analysis.serialization import pack, unpack
from oculo_analysis.study import Study

MAX_NETWORKS = 100_000

Reword = Callable[[str], str]

log = logging.getLogger("oculo_analysis.jobs")


class RunningStep(threading.Thread):
    def __init__(self, request: StepRequest, jobs: JobStore, device: str) -> None:
        super().__init__(daemon=True)
        self._request, self._job, self._jobs, self._device = request, request.job, jobs, device
        self.progress = 0, 1
        """Weight updates: those made, and all."""

    def run(self) -> None:
        """Any exception fails the job: the same input would only raise it again."""
        step = self._request.step
        try:
            return {"preparing": self._prepare, "training": self._train, "concluding": self._conclude}[step]()
        except OculoError as error:
            reason = str(error)
        except MemoryError:
            reason = f"A worker failed while {step} it, for {MEMORY}"
        except redis.OutOfMemoryError:
            self._jobs.shed(self._job)
            reason = f"Redis ran out of memory while {step} it. Give it more (OCULO_REDIS_MEMORY_MB)."
        except Exception as error:
            log.exception("Job %s failed", self._job)
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            reason = f"A worker failed while {step} it ({cause}). See the worker's log."
        return self._jobs.fail(self._job, [step], reason)

    def _prepare(self) -> None:
        from oculo_analysis.pipeline.prepare import prepare
        from oculo_analysis.pipeline.robot import prepare_robot

        options = AnalysisOptions.model_validate_json(self._blob("options"))
        if not (record := self._jobs.find(self._job)):
            return
        if record.preview:
            from oculo_analysis.pipeline.preview import preview

            with self._unpacked() as (gaze, stimuli, design, aois, reword):
                self._finish(preview(gaze, stimuli, design, options, aois=aois, reword=reword))
        elif record.source == "robot":
            self._keep(prepare_robot(GazeRecord(**msgpack.unpackb(self._blob("gaze"))), options), record)
        else:
            with self._unpacked() as (gaze, stimuli, design, aois, _):
                self._keep(prepare(gaze, stimuli, design, options, aois=aois), record)

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[list[Path], Path | None, Path | None, Path | None, Reword]]:
        """The gaze files, stimuli, design and areas, and what gives their own names back to a message."""
        with tempfile.TemporaryFile() as upload, tempfile.TemporaryDirectory() as scratch:
            upload.writelines(self._jobs.upload(self._job))
            files = archive.unpack(upload, Path(scratch))
            folders = [Path(scratch, name) for name in ("gaze", "stimuli", "design", "aois")]
            gaze, stimuli, design, aois = ([file for file in files if f in file.parents] for f in folders)

            def reword(message: str) -> str:
                for folder in folders:
                    message = message.replace(f"{folder}{os.sep}", "")
                return message.replace(str(folders[1]), "the --stimuli folder")

            try:
                tables = min(design, default=None), min(aois, default=None)
                yield gaze, folders[1] if stimuli else None, *tables, reword
            except OculoError as error:
                raise OculoError(reword(str(error))) from None

    def _keep(self, study: Study, record: JobRecord) -> None:
        if not study.tasks:
            return self._conclude(study)
        sized = ((task.options.epochs, study.sequences[task.sequences]) for task in study.tasks)
        outcome_bytes = sum(8 * (epochs * len(each.lengths) + len(each.patches)) for epochs, each in sized)
        if len(study.tasks) > MAX_NETWORKS or outcome_bytes > MAX_JOB_BYTES:
            raise OculoError(
                f"It has {len(study.tasks):,} networks with {outcome_bytes >> 20:,} MiB of errors, and "
                f"a job may have {MAX_NETWORKS:,} and {MAX_JOB_BYTES >> 20:,} MiB. Use fewer runs or epochs."
            )
        # Longest first, so that the workers finish together.
        tasks = sorted(study.tasks, key=lambda task: -len(study.sequences[task.sequences].patches))
        blobs = {f"sequences/{key}": sequences.to_bytes() for key, sequences in study.sequences.items()}
        blobs |= {f"part/{index}": task.model_dump_json().encode() for index, task in enumerate(tasks)}
        blobs["study"] = study.to_bytes()
        size = sum(map(len, blobs.values())) + outcome_bytes
        make_room(self._jobs, self._job, size, record.room_bytes)
        self._jobs.change(
            self._job, ["preparing"], blobs, state="training", networks=len(tasks), stored_bytes=size
        )
        return None

    def _train(self) -> None:
        tasks = [self._task(number) for number in self._request.networks]
        keys = {task.sequences for task in tasks}
        sequences = {key: Sequences.from_bytes(self._blob(f"sequences/{key}")) for key in keys}
        networks = [task.network(sequences[task.sequences]) for task in tasks]
        for index, trained in train(networks, self._device, 1, lambda *now: setattr(self, "progress", now)):
            self._jobs.add_outcome(self._job, self._request.networks[index], pack(trained._asdict()))

    def _conclude(self, study: Study | None = None) -> None:
        from oculo_analysis.pipeline.conclude import conclude

        trained = {self._task(n): Trained(**unpack(each)) for n, each in self._jobs.outcomes(self._job)}
        result = conclude(study or Study.from_bytes(self._blob("study")), trained)
        means = result.participants[["residual_error", "mean_patch_error"]].mean().dropna()
        self._finish(result.files(), findings=result.findings, **{str(n): float(m) for n, m in means.items()})

    def _finish(self, files: Mapping[str, bytes], **fields: Any) -> None:
        with ZipFile(zipped := io.BytesIO(), "w", ZIP_DEFLATED) as result:
            for name, content in files.items():
                result.writestr(name, content)
        fields |= dict.fromkeys(["stored_bytes", "result_bytes"], zipped.tell())
        self._jobs.change(
            self._job, [self._request.step], {"result": zipped.getvalue()}, state="done", **fields
        )

    def _task(self, number: int) -> TrainingTask:
        return TrainingTask.model_validate_json(self._blob(f"part/{number}"))

    def _blob(self, name: str) -> bytes:
        return self._jobs.blob(self._job, name)


def main() -> None:
    logs.start("worker")
    reports = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no report.
    chosen = settings.load()
    jobs = JobStore(patient_client(chosen))
    with suppress(OSError):  # The worker has gone, and its task will be given to another.
        for line in sys.stdin:
            (step := RunningStep(StepRequest.model_validate_json(line), jobs, chosen.device)).start()
            reported, finished = 0, False
            while not finished:
                step.join(REPORT_S)
                finished, (done, total) = not step.is_alive(), step.progress
                report = StepReport(updates=done - reported, share=done / total, finished=finished)
                os.write(reports, report.model_dump_json().encode() + b"\n")
                reported = done
    os._exit(0)


if __name__ == "__main__":
    main()
