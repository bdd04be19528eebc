"""docs/python.md, run as it stands against the whole system."""

import pytest

from tests.harness.console import Console, running

pytestmark = pytest.mark.ci


def test_the_manuals_code_runs_and_the_console_serves_its_report(tmp_path, monkeypatch, capsys, manual):
    with running(tmp_path / "home", "console", "analysis", "worker") as started:
        monkeypatch.setenv("OCULO_HOME", str(started.home))
        monkeypatch.chdir(tmp_path)
        exec(manual("python"), {})
        console = Console(started.ready().console_url)
        (job,) = console.ask("/api/v1/jobs").json["jobs"]
        report = console.ask(f"/{job['report_url']}")

    first_look, late_look, move, code, residual_error = capsys.readouterr().out.splitlines()
    assert first_look.startswith("True 1 ")
    assert late_look == "fixated"
    assert move.startswith("A move of")
    assert code == "stopped"
    assert float(residual_error) == job["residual_error"]
    assert report.body == (tmp_path / "results" / "report.html").read_bytes()
