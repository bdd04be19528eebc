"""What a verdict costs, on the OSIE study and on ten times as much.

    OCULO_TEST_DATA=... python -m benchmarks.analysis

Times `oculo analyze`, the Python API and the queue with --runs 0. The peer is a Python that only imports the
libraries. One larger study has ten times the participants, and one has ten times the trials for each. Both
have ten times the stimuli. Peak memory is from the operating system (Linux).
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from tests.harness.system import alive, oculo, peak_mb, system

IMPORTS = "import cv2, jinja2, matplotlib.figure, numba, pandas, scipy.stats"
API = "import sys, oculo_analysis as o; o.analyze(sys.argv[1], sys.argv[2], runs=0, progress=False)"


def cost(*arguments: object) -> tuple[float, float, float]:
    """Seconds by the clock, seconds of CPU and peak megabytes of one Python process."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        complaints = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(complaints.decode())
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def queued_cost(gaze: Path, stimuli: Path) -> tuple[float, float, float]:
    """The same for `jobs submit`, `wait` and `fetch`. CPU and memory are the worker's."""
    home = gaze.parent / "home"
    with system(home, ["broker", "analysis", "worker"]) as (bus, _):
        start = time.perf_counter()
        job = oculo(home, "jobs", "submit", gaze, "--stimuli", stimuli, "--runs", 0).stdout.strip()
        oculo(home, "jobs", "wait", job)
        oculo(home, "jobs", "fetch", job, "--out", home / "out")
        seconds, worker = time.perf_counter() - start, psutil.Process(alive(bus)["worker"])
        family = [worker, *worker.children(recursive=True)]
        return seconds, sum(sum(each.cpu_times()[:4]) for each in family), sum(map(peak_mb, family))


def multiplied(osie: Path, folder: Path, copies: int, of_people: bool) -> tuple[Path, Path]:
    gaze = pd.read_csv(osie / "fixations.csv")
    parts = []
    for copy in range(copies):
        shutil.copytree(osie / "stimuli", folder / "stimuli" / str(copy))
        parts.append(
            gaze.assign(
                participant=gaze.participant + f"-{copy}" * of_people,
                trial=gaze.trial.astype(str) + f"-{copy}",
                stimulus=f"{copy}/" + gaze.stimulus,
                x=gaze.x + np.random.default_rng(copy).uniform(-5, 5, len(gaze)) * (copy > 0),
            )
        )
    pd.concat(parts).to_csv(folder / "fixations.csv", index=False)
    return folder / "fixations.csv", folder / "stimuli"


def main() -> None:
    osie = Path(os.environ["OCULO_TEST_DATA"]) / "gaze" / "osie"
    with tempfile.TemporaryDirectory() as scratch:
        cases = {"importing the libraries": ["-c", IMPORTS]}
        studies = {}
        for name, *how in [("OSIE", 1, True), ("10 × participants", 10, True), ("10 × fixations", 10, False)]:
            gaze, stimuli = studies[name] = multiplied(osie, Path(scratch, str(len(studies))), *how)
            command = ["-m", "oculo_cli", "analyze", gaze, "--stimuli", stimuli, "--runs", 0]
            cases[f"{name}, command"] = [*command, "--out", gaze.parent / "out"]
            cases[f"{name}, Python, no report"] = ["-c", API, gaze, stimuli]
        costs = {name: cost(*arguments) for name, arguments in cases.items()}
        costs |= {f"{name}, queue": queued_cost(*study) for name, study in studies.items()}
    table = pd.DataFrame(costs, ["seconds", "CPU seconds", "peak MB"]).T
    print(table.assign(**{"× imports": table.seconds / table.seconds.iloc[0]}).round(1).to_string())


if __name__ == "__main__":
    main()
