"""Writes one simulated study in each format, in any of the ways that the format allows.

A writer takes the study, a folder and `pick`, which chooses among its arguments. It returns the options that
a user has to give. It shares no code with the readers.
"""

import gzip
import json

import numpy as np
import pandas as pd

from tests.readers.files import tabbed

SCREEN, STIMULUS, CORNER = np.array([1280, 1024]), np.array([640, 480]), np.array([320, 272])
DWELL_MS, RATE_HZ, DEGREE_PX = 400, 60, 40
PER_MS = {"ms": 1, "s": 1e-3, "us": 1e3, "ns": 1e6}
WRITERS = {}


def writer(function):
    WRITERS[function.__name__] = function
    return function


def simulated_study(random, clock_ms):
    """Three trials of four fixations, one in each quarter. sx and sy are x and y on the screen."""
    quarters = np.concatenate([random.permutation([(0, 0), (0, 1), (1, 0), (1, 1)]) for _ in range(3)])
    x, y = ((quarters + random.uniform(0.2, 0.8, (12, 2))) * STIMULUS / 2).round().T
    trial, onset_ms = np.repeat([1, 2, 3], 4), np.tile(np.arange(4) * DWELL_MS, 3)
    study = pd.DataFrame({"trial": trial, "stimulus": [f"s{n}.png" for n in trial], "onset_ms": onset_ms})
    start_ms = clock_ms + 5000 * (trial - 1)
    study = study.assign(duration_ms=DWELL_MS - 20, x=x, y=y, sx=x + CORNER[0], sy=y + CORNER[1])
    return study.assign(number=np.arange(12) + 1, start_ms=start_ms, time_ms=start_ms + onset_ms)


def sampled(study):
    each = DWELL_MS * RATE_HZ // 1000
    rows = study.loc[study.index.repeat(each)].reset_index(drop=True)
    noise = np.random.default_rng(0).normal(0, 1, (len(rows), 2)).round(1)
    rows["time_ms"] = (rows.time_ms + rows.index % each * 1000 / RATE_HZ).round(3)
    return rows.assign(gx=rows.sx + noise[:, 0], gy=rows.sy + noise[:, 1])


def in_frame(x, y, size, origin, units="px"):
    x, y = {
        "top-left": (x, y),
        "bottom-left": (x, size[1] - y),
        "centre": (x - size[0] / 2, size[1] / 2 - y),
    }[origin]
    across, down = {
        "px": (1, 1),
        "fraction": size,
        "norm": size / 2,
        "height": size[[1, 1]],
        "deg": [DEGREE_PX] * 2,
    }[units]
    return x / across, y / down


def any_frame(pick):
    units = pick("px", "fraction", "norm", "height", "deg")
    origin = pick("top-left", "centre", "bottom-left") if units in ("px", "fraction") else "centre"
    return {"origin": origin, "units": units, "px_per_degree": DEGREE_PX}


def save(folder, columns, pick, name="p1.tsv", above=""):
    separator, decimal = pick(("\t", "."), ("\t", ","), (";", ","), (",", "."))
    text = pd.DataFrame(columns).to_csv(sep=separator, decimal=decimal, index=False, float_format="%.6f")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(above + text, "utf-8")


@writer
def plain(study, folder, pick):
    frame, unit = any_frame(pick), pick(*PER_MS)
    x, y = in_frame(study.sx, study.sy, SCREEN, frame["origin"], frame["units"])
    times = {f"{name}_{unit}": study[f"{name}_ms"] * PER_MS[unit] for name in ("onset", "duration")}
    save(folder, {"trial": study.trial, "x": x, "y": y} | times, pick)
    return frame


@writer
def plain_samples(study, folder, pick):
    frame, unit, rows = any_frame(pick), pick(*PER_MS), sampled(study)
    x, y = in_frame(rows.gx, rows.gy, SCREEN, frame["origin"], frame["units"])
    eyes = pick([""], ["left_"], ["left_", "right_"])
    gaze = {eye + axis: values for eye in eyes for axis, values in [("x", x), ("y", y)]}
    save(
        folder, {"trial": rows.trial, pick("time", f"time_{unit}"): rows.time_ms * PER_MS[unit]} | gaze, pick
    )
    return frame


@writer
def eyelink_asc(study, folder, pick):
    origin, side, named = pick("top-left", "centre"), pick("before", "within", "after"), pick(True, False)
    naming = pick("!V IMGLOAD CENTER {}", "!V TRIAL_VAR stimulus {}")
    sync = pick("{sent} SYNCTIME 7", "{sent} 7 SYNCTIME", "{early} -3 SYNCTIME", "{exact} SYNCTIME")
    lines = [
        "** CONVERTED FROM p1.edf",
        "MSG 1 GAZE_COORDS " + ("0 0 1279 1023", "-640 512 640 -512")[origin == "centre"],
    ]
    for trial, own in study.groupby("trial"):
        at = own.start_ms.iloc[0]
        name = naming.format(own.stimulus.iloc[0])
        lines += [f"MSG {at - 90} {name}"] * (side == "before") + [f"MSG {at - 80} TRIALID {trial}"] * named
        lines += [f"START {at - 50} LEFT EVENTS", *[f"MSG {at - 40} {name}"] * (side == "within")]
        lines += ["MSG " + sync.format(sent=at + 7, early=at - 3, exact=at)]
        for row in own.itertuples():
            x, y = in_frame(row.sx, row.sy, SCREEN, origin)
            lines += [
                f"EFIX L {row.time_ms} {row.time_ms + row.duration_ms - 2} {row.duration_ms} {x} {y} 900"
            ]
        lines += [f"END {at + 1700} EVENTS", *[f"MSG {at + pick(1701, 4800)} {name}"] * (side == "after")]
    (folder / "p1.asc").write_text("\n".join(lines))
    return {"names_stimuli": True}


@writer
def data_viewer(study, folder, pick):
    x, y = in_frame(study.sx, study.sy, SCREEN, origin := pick("top-left", "centre"))
    columns = {"CURRENT_FIX_X": x, "CURRENT_FIX_Y": y, "CURRENT_FIX_DURATION": study.duration_ms}
    columns |= pick({"TRIAL_INDEX": study.trial}, {}) | {"CURRENT_FIX_START": study.onset_ms}
    save(folder, columns, pick)
    return {"origin": origin}


@writer
def data_viewer_samples(study, folder, pick):
    rows = sampled(study)
    save(
        folder,
        {
            "TRIAL_INDEX": rows.trial,
            "TIMESTAMP": rows.time_ms,
            "RIGHT_GAZE_X": rows.gx,
            "RIGHT_GAZE_Y": rows.gy,
        },
        pick,
    )
    return {}


@writer
def pro_lab(study, folder, pick):
    rows, unit = sampled(study), pick("ms", "us")
    columns = {
        "Recording timestamp" + pick("", f" [{unit}]"): rows.time_ms * PER_MS[unit],
        "Presented Media name": rows.stimulus,
    }
    for i, (axis, side) in enumerate([("X", "width"), ("Y", "height")]):
        columns |= {
            f"Presented Media position {axis} (DACSpx)": CORNER[i],
            f"Presented Media {side}": STIMULUS[i],
        }
    point, x, y = pick(("Fixation point", rows.sx, rows.sy), ("Gaze point", rows.gx, rows.gy))
    if ending := pick("", " [DACS px]", " (MCSnorm)", " [MCS norm]"):
        x, y = ((x - CORNER[0]) / STIMULUS[0], (y - CORNER[1]) / STIMULUS[1]) if "norm" in ending else (x, y)
    columns |= {f"{point} X{ending}": x, f"{point} Y{ending}": y}
    if point == "Fixation point":
        columns |= {"Eye movement type": "Fixation", "Eye movement type index": rows.number}
        columns |= {"Gaze event duration": rows.duration_ms}
    save(folder, columns, pick)
    return {"names_stimuli": True}


@writer
def studio(study, folder, pick):
    rows = sampled(study)
    columns = {
        "RecordingTimestamp": rows.time_ms,
        "MediaName": rows.stimulus,
        "RecordingResolution": "1280 x 1024",
    }
    columns |= dict(zip(["MediaPosX (ADCSpx)", "MediaPosY (ADCSpx)"], CORNER, strict=True))
    own = {"FixationIndex": rows.number, "GazeEventDuration": rows.duration_ms}
    columns |= pick(
        own | {"FixationPointX (MCSpx)": rows.x, "FixationPointY (MCSpx)": rows.y},
        own | {"MappedFixationPointX": rows.x, "MappedFixationPointY": rows.y},
        {"GazePointX (ADCSpx)": rows.gx, "GazePointY (ADCSpx)": rows.gy},
        {
            "GazeEventType": "",
            "GazePointX (MCSpx)": rows.gx - CORNER[0],
            "GazePointY (MCSpx)": rows.gy - CORNER[1],
        },
    )
    save(folder, columns, pick)
    return {"names_stimuli": True}


@writer
def tobii_sdk(study, folder, pick):
    rows = sampled(study)
    time, per_ms, name = pick(
        ("RelTimestamp", 1, "LGazePos2d"), ("system_time_stamp", 1000, "left_gaze_point_on_display_area_")
    )
    save(
        folder,
        {
            "trial": rows.trial,
            time: rows.time_ms * per_ms,
            f"{name}x": rows.gx / 1280,
            f"{name}y": rows.gy / 1024,
        },
        pick,
    )
    return {}


@writer
def gazepoint(study, folder, pick):
    columns = {"MEDIA_NAME": study.stimulus, "TIME": (study.onset_ms + study.duration_ms) / 1000, "FPOGV": 1}
    columns |= {"FPOGX": study.sx / 1280, "FPOGY": study.sy / 1024, "FPOGD": study.duration_ms / 1000}
    save(folder, columns | pick({}, {"FPOGS": study.onset_ms / 1000, "FPOGID": study.number}), pick)
    return {"names_stimuli": True}


@writer
def smi_events(study, folder, pick):
    lines = [["Event Type", "Trial", "Number", "Start", "End", "Duration", "Location X", "Location Y"]]
    named = [
        ["UserEvent", r.trial, 1, r.start_ms * 1000, f"# Message: {r.stimulus}"]
        for r in study[::4].itertuples()
    ]
    fixations = [
        ["Fixation L", r.trial, r.number, r.time_ms * 1000, 0, r.duration_ms * 1000, r.sx, r.sy]
        for r in study.itertuples()
    ]
    (folder / "p1.txt").write_text(tabbed(*lines, *pick(named + fixations, fixations + named)))
    return {"names_stimuli": True}


@writer
def smi_statistics(study, folder, pick):
    columns = {
        "Trial": study.trial,
        "Stimulus": study.stimulus,
        "Event Start Trial Time [ms]": study.onset_ms,
    }
    columns |= {"Event Duration [ms]": study.duration_ms}
    save(folder, columns | {"Fixation Position X [px]": study.sx, "Fixation Position Y [px]": study.sy}, pick)
    return {"names_stimuli": True}


@writer
def smi_samples(study, folder, pick):
    numbered, by_column = pick(True, False), pick(True, False)
    lines = [
        ["## Subject:", "p1"],
        ["Time", "Type", "Trial", "L POR X [px]", "L POR Y [px]", *["Stimulus"] * by_column],
    ]
    for row in sampled(study).itertuples():
        time, trial = round(row.time_ms * 1000), row.trial if numbered else 1
        lines += [[time, "MSG", trial, f"# Message: {row.stimulus}"]] * (row.time_ms == row.start_ms)
        lines += [[time, "SMP", trial, row.gx, row.gy, *[row.stimulus] * by_column]]
    (folder / "p1.txt").write_text(tabbed(*lines))
    return {"names_stimuli": True}


@writer
def i2mc(study, folder, pick):
    x, y = in_frame(study.sx, study.sy, SCREEN, origin := pick("top-left", "centre"))
    names = pick(["startT", "dur", "xpos", "ypos"], ["FixStart", "FixDur", "XPos", "YPos"])
    columns = dict(zip(names, [study.onset_ms, study.duration_ms, x, y], strict=True))
    save(folder, {"start": study.onset_ms * RATE_HZ // 1000} | columns | {"trial": study.trial}, pick)
    return {"origin": origin}


@writer
def pygaze(study, folder, pick):
    side, marked, eyetribe = pick("before", "within", "after"), pick("trial", "recording"), pick(True, False)
    sides = ["Left", "Right"]
    header = [
        "TimeStamp",
        "Event",
        *(f"GazePoint{axis}{eye}" for eye in sides for axis in "XY"),
        "PupilValidityLeft",
    ]
    lines = [
        ["timestamp", "time", "fix", "state", "Lrawx", "Lrawy", "Rrawx", "Rrawy"] if eyetribe else header
    ]

    def log(time_ms, text, when=True):
        lines.extend([["MSG", "2020-01-01", time_ms, text] if eyetribe else [time_ms, text]] * when)

    for _, own in sampled(study).groupby("trial"):
        at, name = own.start_ms.iloc[0], f"var picture {own.stimulus.iloc[0]}"
        log(at - 5, name, side == "before")
        log(at, f"start_{marked}")
        for row in own.itertuples():
            gaze = [row.gx, row.gy] * 2
            lines.append(
                ["2020-01-01", row.time_ms, False, 7, *gaze] if eyetribe else [row.time_ms, "", *gaze, 1]
            )
        log(at + 1599, name, side == "within")
        log(at + 1600, f"stop_{marked}")
        log(at + 1601, name, side == "after")
    (folder / "p1.tsv").write_text(tabbed(*lines))
    return {"names_stimuli": True}


@writer
def psychopy(study, folder, pick):
    units, lines = pick("px", "norm", "height", "deg"), [["Recording resolution:", "1280 x 1024"], []]
    header = [
        "TimeStamp",
        "GazePointXLeft",
        "GazePointYLeft",
        "ValidityLeft",
        "GazePointXRight",
        "GazePointYRight",
    ]
    for _, own in sampled(study).groupby("trial"):
        x, y = in_frame(own.gx, own.gy, SCREEN, "centre", units)
        lines += [
            ["Session Start"],
            header,
            *zip(own.time_ms - own.start_ms, x, y, [1] * len(x), x, y, strict=True),
        ]
        lines += [*pick([], [["TimeStamp", "Event"]]), [12.5, "a key"], ["Session End"], []]
    (folder / "p1.tsv").write_text(tabbed(*lines))
    return {"units": units, "px_per_degree": DEGREE_PX}


@writer
def bids(study, folder, pick):
    rows, unit, origin = sampled(study), pick("s", "ms", "us"), pick("top-left", "centre", "bottom-left")
    run, task, lead_s = folder / "sub-1/beh/sub-1_task-a", folder / "task-a", pick(0, 2.5)
    run.parent.mkdir(parents=True)
    x, y = in_frame(rows.gx, rows.gy, SCREEN, origin)
    described = {"Columns": ["timestamp", "x_coordinate", "y_coordinate"], "timestamp": {"Units": unit}}
    screen = {
        "ScreenOrigin": origin.replace("centre", "center-center").split("-"),
        "ScreenResolution": [1280, 1024],
    }
    files = {
        f"{pick(run, task)}_physio.json": described,
        f"{pick(run, task)}_events.json": {"StimulusPresentation": screen},
    }
    for number, eye in enumerate(pick(["left"], ["right", "left"]), start=1):
        files[f"{run}_recording-eye{number}_physio.json"] = {"RecordedEye": eye, "StartTime": lead_s}
        with gzip.open(f"{run}_recording-eye{number}_physio.tsv.gz", "wt") as file:
            file.write(tabbed(*zip(rows.time_ms * PER_MS[unit], x, y, strict=True)))
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    events = [
        [(r.start_ms - study.start_ms[0]) / 1000 + lead_s, 1.6, r.stimulus] for r in study[::4].itertuples()
    ]
    (folder / f"{run}_events.tsv").write_text(tabbed(["onset", "duration", "stim_file"], *events))
    return {"names_stimuli": True}


@writer
def pupil_core_surface(study, folder, pick):
    rows = sampled(study)
    starts = {"fixation_id": rows.number, "start_timestamp": (rows.start_ms + rows.onset_ms) / 1000}
    columns, names, x, y = pick(
        (starts | {"duration": rows.duration_ms}, ["norm_pos_x", "norm_pos_y"], rows.sx, rows.sy),
        ({"gaze_timestamp": rows.time_ms / 1000, "confidence": 0.9}, ["x_norm", "y_norm"], rows.gx, rows.gy),
    )
    columns |= dict(zip(names, in_frame(x, y, SCREEN, "bottom-left", "fraction"), strict=True))
    save(folder, columns | {"on_surf": True}, pick)
    return {"cuts": True}


@writer
def pupil_cloud_surface(study, folder, pick):
    rows = sampled(study)
    columns, name, x, y = pick(
        (
            {"start timestamp [ns]": study.time_ms * 10**6, "duration [ms]": study.duration_ms},
            "fixation",
            study.sx,
            study.sy,
        ),
        ({"timestamp [ns]": (rows.time_ms * 1e6).astype(int)}, "gaze position on surface", rows.gx, rows.gy),
    )
    save(folder, columns | {f"{name} x [normalized]": x / 1280, f"{name} y [normalized]": y / 1024}, pick)
    return {"cuts": True}
