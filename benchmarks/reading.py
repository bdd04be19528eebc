"""Time and peak memory to read large simulated exports, beside pandas.read_csv on the same file.

Usage: python -m benchmarks.reading [MEGABYTES]

Each reading is `oculo design FILE` in a fresh process: all that `oculo fixations` does before it searches raw
samples for fixations. The speed of that search is printed last. Needs Linux.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from oculo_analysis.readers import list_fixations

RATE_HZ = 1000
ROWS = 60_000
"""One trial."""


def gaze(rows):
    random = np.random.default_rng(0)
    targets = np.repeat(random.uniform(100, 1000, (rows // 250 + 1, 2)), 250, axis=0)[:rows]
    x, y = (targets + random.normal(0, 2, (rows, 2))).round(1).T
    lost = np.arange(rows) % 5000 > 4800
    return pd.DataFrame({"x": x, "y": y}).mask(np.column_stack([lost, lost]))


def padded(columns, count):
    """Adds columns that Oculo has no use for, as real exports have."""
    return pd.DataFrame(columns).assign(**{f"Other {n}": 123.456 for n in range(count)})


def layouts():
    """For each layout: one trial's rows, in which TRIAL and MINUTE stand for its number, and the options."""
    x, y = gaze(ROWS).x, gaze(ROWS).y
    clock = [f"MINUTE{row:05d}" for row in range(ROWS)]
    plain = pd.DataFrame({"time_ms": clock, "x": x, "y": y})
    labelled = plain.assign(participant="p01", trial="TRIAL", stimulus="rod.png")
    eyes = {f"{eye}GazePos2d{axis}": (v / 1920).round(4) for eye in "LR" for axis, v in [("x", x), ("y", y)]}
    sdk = padded({"RelTimestamp": clock, **eyes, "LValidity": 0, "RValidity": 0}, 21)
    pro_lab = {
        "Recording timestamp [ms]": clock,
        "Sensor": "Eye Tracker",
        "Participant name": "p01",
        "Presented Media name": "TRIAL.png",
        "Eye movement type": "Fixation",
        "Eye movement type index": [f"MINUTE{row // 250:03d}" for row in range(ROWS)],
        "Gaze event duration [ms]": 250,
        "Fixation point X [DACS px]": x,
        "Fixation point Y [DACS px]": y,
    }
    events = "".join(f"EFIX L MINUTE{row:05d}\t0\t250\t512.0\t384.0\t900\n" for row in range(0, ROWS, 250))
    asc = plain.assign(pupil=900.0, flags="...").to_csv(sep="\t", index=False, header=False, na_rep=".")
    return {
        "Samples, 3 columns": (plain.to_csv(index=False), []),
        "Samples, 6 columns, decimal commas": (labelled.to_csv(index=False, sep=";", decimal=","), []),
        "Tobii SDK, 28 columns": (sdk.to_csv(index=False, sep="\t"), ["--screen", "1920x1080"]),
        "Tobii Pro Lab, 69 columns": (padded(pro_lab, 60).to_csv(index=False, sep="\t", decimal=","), []),
        "EyeLink ASC": (
            f"** CONVERTED FROM\nSTART MINUTE00000 LEFT EVENTS\n{asc}{events}END MINUTE60000\n",
            [],
        ),
    }


def write(path, text, megabytes):
    header, rows = text.split("\n", 1)
    with path.open("w") as file:
        file.write(header + "\n")
        trial = 0
        while file.tell() < megabytes * 1e6:
            trial += 1
            file.write(rows.replace("MINUTE", str(trial)).replace("TRIAL", str(trial)))
    return header


def measure(*command):
    """Wall seconds, processor seconds and peak gigabytes of a Python process."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(messages)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main(megabytes=500):
    print("| Layout | MB | Seconds | Processor s | Peak GB | Processor time / pandas's |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.txt")
        for name, (text, options) in layouts().items():
            separator = max(",;\t", key=write(path, text, float(megabytes)).count)
            wall, cpu, peak = measure(
                "-c", "from oculo_cli.main import main; main()", "design", path, *options
            )
            ratio = "no table"
            if "ASC" not in name:
                decimal = "," if "commas" in name or "Pro Lab" in name else "."
                peer = (
                    f"import pandas; pandas.read_csv({str(path)!r}, sep={separator!r}, decimal={decimal!r})"
                )
                ratio = f"{cpu / measure('-c', peer)[1]:.2f}"
            size = path.stat().st_size / 1e6
            print(f"| {name} | {size:.0f} | {wall:.1f} | {cpu:.1f} | {peak:.2f} | {ratio} |", flush=True)
    minute = gaze(60 * RATE_HZ).assign(time_ms=np.arange(60 * RATE_HZ))
    list_fixations(minute.iloc[:1000])
    began = time.process_time()
    list_fixations(minute)
    print(f"\nFinding fixations: {time.process_time() - began:.1f} s for a minute of gaze at {RATE_HZ} Hz")


if __name__ == "__main__":
    main(*sys.argv[1:])
