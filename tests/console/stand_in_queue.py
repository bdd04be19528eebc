"""An analysis front on the real bus, whose jobs hold whatever text a test likes."""

import io
from contextlib import contextmanager
from zipfile import ZipFile

from oculo import settings
from oculo.bus.service import Service
from oculo.errors import OculoError
from oculo.messages import jobs as messages
from tests.harness.system import alive
from tests.harness.waiting import until

DONE, TRAINING, FAILED = "a" * 12, "b" * 12, "c" * 12
MARKUP = '<img src="/health?from=name"><b id="injected">'
TABLE = "participant,trial\np1,1\n"
REPORT = """<!doctype html><h1>Residual error</h1>
<script>document.querySelector("h1").textContent = "The script ran"</script><img src="/health?from=report">"""


@contextmanager
def stand_in_queue(home):
    results = io.BytesIO()
    with ZipFile(results, "w") as archive:
        archive.writestr("report.html", REPORT)
        archive.writestr("trials.csv", TABLE)
    particulars = {
        DONE: {
            "state": "done",
            "findings": {"route": "found"},
            "residual_error": 0.25,
            "result_bytes": len(results.getvalue()),
        },
        TRAINING: {"state": "training", "progress": 0.4, "left_s": 30},
        FAILED: {"state": "failed", "error": f"No stimulus {MARKUP}"},
    }

    def job(job_id):
        if job_id not in particulars:
            raise OculoError("There is no such job.", "not_found")
        common = {"name": MARKUP, "head": "default", "source": "files", "submitted_s": 1.8e9}
        return messages.Job(id=job_id, **common, **particulars[job_id])

    def cancel(command, _):
        particulars[command.job] = {"state": "cancelled"}
        return job(command.job)

    service = Service("analysis", settings.load(home=home), every_head=True)
    service.handle(messages.ListJobs, lambda *_: messages.JobList(jobs=list(map(job, particulars))))
    service.handle(messages.GetJob, lambda command, _: job(command.job))
    service.handle(messages.CancelJob, cancel)
    service.handle(messages.Download, lambda *_: messages.Chunk(data=results.getvalue()))
    with service:
        until(lambda: "analysis" in alive(service))
        yield
