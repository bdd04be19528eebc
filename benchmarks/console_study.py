"""Times the OSIE sample, and ten times it, through the console's routes and through `oculo analyze`.

    OCULO_TEST_DATA=DIR python -m benchmarks.console_study

No networks are trained, since they take the same time either way and would hide the rest.
"""

import os
import shutil
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil

from oculo.messages.console import GetConsoleAddress
from tests.harness.console import Console
from tests.harness.jobs import TABLES, running_queue, tables
from tests.harness.studies import StudyInConsole
from tests.harness.system import oculo
from tests.harness.waiting import until


def write_copies(folder, copies):
    """So many times the participants and the stimuli, with a file for each participant."""
    osie = Path(os.environ["OCULO_TEST_DATA"], "gaze/osie")
    fixations = pd.read_csv(osie / "fixations.csv")
    (folder / "gaze").mkdir(parents=True)
    (folder / "stimuli").mkdir()
    for copy in range(copies):
        for picture in (osie / "stimuli").iterdir():
            shutil.copy(picture, folder / f"stimuli/{copy}-{picture.name}")
        for name, own in fixations.groupby("participant"):
            own = own.assign(participant=f"{name}-{copy}", stimulus=f"{copy}-" + own.stimulus)
            own.to_csv(folder / f"gaze/{name}-{copy}.csv", index=False)


def clocks_s():
    """The wall's, and the processor time of this process and all below it."""
    used_s = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            used_s += sum(process.cpu_times()[:4])
    return pd.Series({"wall": time.perf_counter(), "processor": used_s})


def measure(queue, console, folder):
    seconds = {}

    @contextmanager
    def timed(step):
        started_s = clocks_s()
        yield
        seconds[step] = clocks_s() - started_s

    study = StudyInConsole(console)
    with timed("upload"):
        study.add_folder(folder)
    with timed("check"):
        assert study.checked()["checked"]
    with timed("scanpath"):
        trial = study.get("/preview/participants/0")["trials"][-1]
        assert study.ask("GET", f"/preview/pictures/{trial['picture']}").status == 200
    table = study.get("/design")
    with timed("save design"):
        edits = {name: table[name] for name in ("version", "columns", "rows")}
        assert study.ask("PUT", "/design", edits).status == 200
    study.ask("DELETE", "/design")
    study.set_options(runs="0")
    with timed("queue to tables"):
        job = queue.jobs.wait(study.ask("POST", "/analyze").json["id"])
        fetched = [console.ask(f"/api/v1/jobs/{job.id}/files/{name}").body for name in TABLES]
    with timed("oculo analyze"):
        flags = "--stimuli", folder / "stimuli", "--runs", 0, "--out", folder / "out"
        oculo(queue.home, "analyze", folder / "gaze", *flags)
    assert fetched == tables(folder / "out")
    in_all_s = seconds["upload"] + seconds["check"] + seconds["queue to tables"]
    return pd.DataFrame(seconds | {"console / command": in_all_s / seconds["oculo analyze"]}).T


def main():
    with tempfile.TemporaryDirectory() as scratch:
        with running_queue(Path(scratch, "home"), ["broker", "analysis", "worker", "console"]) as queue:
            console = Console(until(lambda: queue.bus.call(GetConsoleAddress()).url))
            until(lambda: queue.jobs.overview().workers)
            rows = {}
            for name, copies in {"1 ×, first": 1, "1 ×": 1, "10 ×": 10}.items():
                write_copies(folder := Path(scratch, str(len(rows))), copies)
                rows[name] = measure(queue, console, folder)
        print(
            "Seconds. The tables are the same either way.",
            pd.concat(rows, axis=1).round(2).to_string(),
            sep="\n",
        )


if __name__ == "__main__":
    main()
