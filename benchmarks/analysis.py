"""What an analysis costs apart from training, on the OSIE study and on ten times as much.

    OCULO_TEST_DATA=... python -m benchmarks.analysis

Times `oculo analyze`, the Python API and the queue with one run of one epoch, which leaves start-up, reading,
saliency, statistics and the report. The peer is a Python that only imports the libraries. The larger study
has ten times the participants and ten times the stimuli. Peak memory is from the operating system (Linux).
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

from tests.harness.system import alive, oculo, peak_mb, system

IMPORTS = "import cv2, jinja2, matplotlib.figure, numba, pandas, scipy.stats"
API = "import sys, oculo_analysis as o; o.analyze(sys.argv[1], sys.argv[2], runs=1, epochs=1, progress=False)"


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
        job = oculo(
            home, "jobs", "submit", gaze, "--stimuli", stimuli, "--runs", 1, "--epochs", 1
        ).stdout.strip()
        oculo(home, "jobs", "wait", job)
        oculo(home, "jobs", "fetch", job, "--out", home / "out")
        seconds, worker = time.perf_counter() - start, psutil.Process(alive(bus)["worker"])
        family = [worker, *worker.children(recursive=True)]
        return seconds, sum(sum(each.cpu_times()[:4]) for each in family), sum(map(peak_mb, family))


def multiplied(osie: Path, folder: Path, copies: int) -> tuple[Path, Path]:
    gaze = pd.read_csv(osie / "fixations.csv")
    parts = []
    for copy in range(copies):
        shutil.copytree(osie / "stimuli", folder / "stimuli" / str(copy))
        parts.append(
            gaze.assign(participant=gaze.participant + f"-{copy}", stimulus=f"{copy}/" + gaze.stimulus)
        )
    pd.concat(parts).to_csv(folder / "fixations.csv", index=False)
    return folder / "fixations.csv", folder / "stimuli"


def main() -> None:
    osie = Path(os.environ["OCULO_TEST_DATA"]) / "gaze" / "osie"
    with tempfile.TemporaryDirectory() as scratch:
        cases = {"importing the libraries": ["-c", IMPORTS]}
        studies = {}
        for copies in (1, 10):
            gaze, stimuli = studies[copies] = multiplied(osie, Path(scratch, str(copies)), copies)
            command = ["-m", "oculo_cli", "analyze", gaze, "--stimuli", stimuli, "--runs", 1, "--epochs", 1]
            cases[f"OSIE × {copies}, command"] = [*command, "--out", gaze.parent / "out"]
            cases[f"OSIE × {copies}, Python, no report"] = ["-c", API, gaze, stimuli]
        cost(*cases["OSIE × 1, Python, no report"])  # Compiles the kernel, if this is its first use.
        costs = {name: cost(*arguments) for name, arguments in cases.items()}
        costs |= {f"OSIE × {copies}, queue": queued_cost(*study) for copies, study in studies.items()}
    table = pd.DataFrame(costs, ["seconds", "CPU seconds", "peak MB"]).T
    print(table.assign(**{"× imports": table.seconds / table.seconds.iloc[0]}).round(1).to_string())


if __name__ == "__main__":
    main()
