"""A step's process, with a Redis that never answers, so that the step goes on and on."""

import psutil
import pytest

from oculo import settings
from oculo_analysis.jobs import step_process
from oculo_analysis.jobs.step_process import CrashError, StepProcess, StepRequest


def run(folder, on_report, **flags):
    """Calls `on_report` with the process."""

    def carry_on(_):
        children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
        return on_report(next(c for c in children if c.environ().get("TMPDIR") == str(folder / "scratch")))

    chosen = settings.load(home=folder, redis_url=f"unix://{folder}/none", **flags)
    return StepProcess(chosen, folder / "scratch").run(StepRequest(job="0" * 12, step="preparing"), carry_on)


def test_the_process_that_reads_uploads_gets_no_cameras_password(tmp_path, monkeypatch):
    monkeypatch.setenv("OCULO_PASSWORD", "hunter2")
    variables = {}
    run(tmp_path, lambda process: variables.update(process.environ()), camera="rtsp://me:hunter2@cam")
    assert "OCULO_REDIS_URL" in variables
    assert "hunter2" not in str(variables)


@pytest.mark.ci
def test_a_frozen_process_is_killed(tmp_path, monkeypatch):
    def freeze(process):
        process.suspend()
        monkeypatch.setattr(step_process, "FROZEN_S", 0.1)
        return True

    with pytest.raises(CrashError, match="froze"):
        run(tmp_path, freeze)
    assert not (tmp_path / "scratch").exists()
