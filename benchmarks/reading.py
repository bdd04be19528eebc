"""Time and peak memory to read large simulated exports, beside pandas.read_csv on the same file.

Usage: python -m benchmarks.reading [MEGABYTES]

Each reading is `oculo design FILE` in a fresh process: all that `oculo fixations` does before it searches raw
samples for fixations. The speed of that search is printed last. Needs Linux.
"""

import os
import re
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
    both = {f"{eye} POR {axis} [px]": v for eye in "LR" for axis, v in [("X", x), ("Y", y)]}
    smi = {"Time": [f"{time}000" for time in clock], "Type": "SMP", "Trial": "TRIAL", **both}
    sides = {f"GazePoint{axis}{eye}": v for eye in ("Left", "Right") for axis, v in [("X", x), ("Y", y)]}
    pygaze = padded({"TimeStamp": clock, "Event": "", **sides, "PupilValidityLeft": 1}, 7)
    pygaze.loc[0, "Event"] = "start_trial"
    psychopy = padded({"TimeStamp": clock, **sides, "ValidityLeft": 1}, 5)
    ids = {"section id": "5b4bffcb-62c3-4bc0-9be5-205b0c6d3b57", "recording id": "a2c3d3dd-30f7-4511-8288"}
    cloud = ids | {"timestamp [ns]": [f"{time}000000" for time in clock], "gaze x [px]": x, "gaze y [px]": y}
    seconds = [f"{time[:-3]}.{time[-3:]}" for time in clock]
    core = {"gaze_timestamp": seconds, "confidence": 0.9, "norm_pos_x": x / 1920, "norm_pos_y": y / 1080}
    i2mc = {"trial": "TRIAL", "startT": np.arange(ROWS) * 250, "dur": 240.0, "xpos": x, "ypos": y}
    return {
        "SMI samples, 16 columns": (padded(smi, 9).to_csv(index=False, sep="\t"), []),
        "PyGaze, 14 columns": (pygaze.to_csv(index=False, sep="\t"), []),
        "PsychoPy, 11 columns": (psychopy.to_csv(index=False, sep="\t"), []),
        "Pupil Cloud, 10 columns": (padded(cloud, 5).to_csv(index=False), []),
        "Pupil Core, 21 columns": (padded(core | {"base_data": "1-0"}, 16).to_csv(index=False), []),
        "I2MC, 15 columns": (padded(i2mc, 10).to_csv(index=False), []),
        "BIDS, 4 columns": (plain.assign(pupil=900.0).to_csv(index=False, sep="\t", na_rep="n/a"), []),
        "Samples, 3 columns": (plain.to_csv(index=False), []),
        "Samples, 6 columns, decimal commas": (labelled.to_csv(index=False, sep=";", decimal=","), []),
        "Tobii SDK, 28 columns": (sdk.to_csv(index=False, sep="\t"), ["--screen", "1920x1080"]),
        "Tobii Pro Lab, 69 columns": (padded(pro_lab, 60).to_csv(index=False, sep="\t", decimal=","), []),
        "EyeLink ASC": (
            f"** CONVERTED FROM\nSTART MINUTE00000 LEFT EVENTS\n{asc}{events}END MINUTE60000\n",
            [],
        ),
    }


def write(path, text, megabytes, above):
    header, rows = text.split("\n", 1)
    with path.open("w") as file:
        file.write("" if "physio" in path.name else f"{above}{header}\n")
        trial = 0
        while file.tell() < megabytes * 1e6:
            trial += 1
            file.write(rows.replace("MINUTE", str(trial)).replace("TRIAL", str(trial)))
    return header


def measure(code, *arguments):
    """Wall seconds, processor seconds and peak gigabytes of a Python process."""
    at_exit = (
        "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))"
    )
    began, before = time.perf_counter(), os.times()
    command = [sys.executable, "-c", f"{at_exit}; {code}", *arguments]
    run = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if run.returncode:
        raise RuntimeError(run.stderr)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - began, cpu, int(re.search(r"VmHWM:\s*(\d+)", run.stderr)[1]) / 1e6


def main(megabytes=500):
    print("| Layout | MB | Seconds | Processor s | Peak GB | Processor time / pandas's |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sub-1_physio.json").write_text(
            '{"Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil"]}'
        )
        for name, (text, options) in layouts().items():
            path = Path(folder, "sub-1_physio.tsv" if "BIDS" in name else "export.txt")
            above = "Session Start\n" * ("PsychoPy" in name)
            separator = max(",;\t", key=write(path, text, float(megabytes), above).count)
            wall, cpu, peak = measure("from oculo_cli.main import main; main()", "design", path, *options)
            ratio = "no table"
            if "ASC" not in name:
                decimal = "," if "commas" in name or "Pro Lab" in name else "."
                how = f"sep={separator!r}, decimal={decimal!r}, skiprows={len(above.splitlines())}"
                peer = f"import pandas; pandas.read_csv({str(path)!r}, {how})"
                ratio = f"{cpu / measure(peer)[1]:.2f}"
            size = path.stat().st_size / 1e6
            print(f"| {name} | {size:.0f} | {wall:.1f} | {cpu:.1f} | {peak:.2f} | {ratio} |", flush=True)
    minute = gaze(60 * RATE_HZ).assign(time_ms=np.arange(60 * RATE_HZ))
    list_fixations(minute.iloc[:1000])
    eyes = minute.rename(columns={"x": "left_x", "y": "left_y"}).assign(
        right_x=minute.x + 5, right_y=minute.y
    )
    for name, table in [("one eye", minute), ("both eyes", eyes)]:
        began = time.process_time()
        list_fixations(table)
        print(
            f"\nFinding fixations, {name}: {time.process_time() - began:.1f} s for a minute at {RATE_HZ} Hz"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
