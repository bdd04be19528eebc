"""Sends a draft to the queue: to be checked, or to be analysed."""

import logging
import threading
from contextlib import suppress

from oculo.client.jobs import Jobs
from oculo.errors import Code, OculoError
from oculo.messages.jobs import Job
from oculo.storage.preview import PREVIEW_FILE, StudyPreview
from oculo_console.studies.drafts import Draft, disk_faults
from oculo_console.studies.option_form import TRAINING, parse, without_commands

MAX_CHECKS = 4

log = logging.getLogger(__name__)


class Checks:
    """A check can take minutes, so it outlives its request. A restart forgets those in progress."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.running: set[str] = set()
        self._faults: dict[str, tuple[str, str]] = {}

    def fault(self, study: str, inputs: str) -> str | None:
        """Why the last check of these inputs could not be made."""
        failed, why = self._faults.get(study, ("", ""))
        return why if failed == inputs else None

    def start(self, draft: Draft, jobs: Jobs) -> None:
        with self._lock:
            if draft.id in self.running:
                return
            if len(self.running) >= MAX_CHECKS:
                raise OculoError(f"{MAX_CHECKS} other studies are being checked. Try again soon.", Code.BUSY)
            self.running.add(draft.id)
            self._faults.pop(draft.id, None)
        threading.Thread(target=self._run, args=[draft, jobs], name="check", daemon=True).start()

    def _run(self, draft: Draft, jobs: Jobs) -> None:
        inputs = ""
        try:
            _check(draft, jobs, inputs := draft.inputs())
        except OculoError as error:
            self._faults[draft.id] = inputs, str(error)
        except Exception:
            log.exception("The check of study %s failed", draft.id)
            self._faults[draft.id] = inputs, "The check failed. See the console's log."
        finally:
            self.running.discard(draft.id)


def _check(draft: Draft, jobs: Jobs, inputs: str) -> None:
    files, stimuli, design, aois = draft.for_job()
    options = parse({name: text for name, text in draft.record.options.items() if name not in TRAINING})
    with disk_faults():
        made = jobs.preview(files, stimuli, design, options, aois=aois)
    found = StudyPreview.model_validate_json(made[PREVIEW_FILE])
    reworded = {
        "problem": found.problem and without_commands(found.problem),
        "notes": [without_commands(note) for note in found.notes],
    }
    made[PREVIEW_FILE] = found.model_copy(update=reworded).model_dump_json().encode()
    draft.keep_preview(made, inputs)


def analyze(draft: Draft, jobs: Jobs) -> Job:
    """The job has the draft as it stood at one moment, or there is no job."""
    with draft.held():
        inputs, options = draft.inputs(), parse(draft.record.options)
        files, stimuli, design, aois = draft.for_job()
    with disk_faults():
        job = jobs.submit(files, stimuli, design, options, aois=aois)
    try:
        with draft.held():
            if draft.inputs() != inputs:
                raise OculoError(
                    "The study was changed while it was being sent. Queue it again.", Code.EXPIRED
                )
            draft.add_job(job.id)
    except OculoError:
        with suppress(OculoError):
            jobs.delete(job.id)
        raise
    return job
