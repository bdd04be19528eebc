"""Small simulated exports in each vendor's layout."""

from tests.readers.files import tabbed, write

ASC = """\
** CONVERTED FROM p.edf using edfapi 4.2
** DATE: Wed Mar  4 10:00:00 2020
MSG\t900 DISPLAY_COORDS 0 0 1023 767
MSG\t990 TRIALID 9
START\t1000 \tLEFT\tRIGHT\tSAMPLES\tEVENTS
1000\t  500.0\t  380.0\t 900.0\t   .\t   .\t    0.0\t.....
EFIX L   1004\t1090\t88\t  512.0\t  384.0\t   900
MSG\t1090 -10 !V IMGLOAD CENTER images\\my rod.png 512 384 400 200
EFIX L   1200\t1498\t300\t  400.5\t  300.0\t   900
EFIX R   1202\t1400\t200\t  410.0\t  310.0\t   900
EFIX L   1600\t1698\t100\t   .\t   .\t   0
END\t2000 \tSAMPLES\tEVENTS
MSG\t2010 !V TRIAL_VAR age young
MSG\t2990 TRIALID 10
START\t3000 \tRIGHT\tSAMPLES\tEVENTS
MSG\t3500 0 !V VFRAME 1 100 50 ../clips/rod.mp4
MSG\t3533 0 !V VFRAME 2 100 50 ../clips/rod.mp4
EFIX R   3600\t3748\t150\t  300.0\t  250.0\t   900
END\t4000 \tSAMPLES\tEVENTS
"""

SMI = """\
[BeGaze]
Subject:\tAnn

Table Header for Fixations:
Event Type\tTrial\tNumber\tStart\tEnd\tDuration\tLocation X\tLocation Y

Table Header for User Events:
Event Type\tTrial\tNumber\tStart\tDescription

UserEvent\t1\t1\t5000000\t# Message: rod.jpg
Saccade L\t1\t1\t5010000\t5050000\t40000\t1\t2\t3\t4\t5\t6
Fixation L\t1\t1\t5050000\t5250000\t200000\t100.50\t200.00
Fixation R\t1\t1\t5050000\t5300000\t250000\t110.00\t210.00
Blink R\t2\t1\t9000000\t9100000\t100000
Fixation R\t2\t1\t9100000\t9400000\t300000\t120.00\t220.00
"""

SMI_STATISTICS = tabbed(
    [
        *("Trial", "Stimulus", "Participant", "Category", "Eye L/R", "Event Start Trial Time [ms]"),
        *("Event Duration [ms]", "Fixation Position X [px]", "Fixation Position Y [px]"),
    ],
    ["Trial001", "rod.jpg", "Ann", "Fixation", "Right", 12.5, 200, 100, 200],
    ["Trial001", "rod.jpg", "Ann", "Saccade", "Right", 212.5, 30, "-", "-"],
)

GAZEPOINT = """\
MEDIA_ID,MEDIA_NAME,TIME(2020/03/04 10:00:00.000),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,
0,rod,0.1,0.40,0.40,0.0,0.1,1,1,
0,rod,0.2,0.50,0.25,0.0,0.2,1,1,
0,rod,0.3,0.90,0.90,0.0,0.2,1,0,
0,rod,0.6,1.25,0.50,0.3,0.3,2,1,
0,rod,0.2,0.75,0.50,0.05,0.15,3,1,
"""

DATA_VIEWER = tabbed(
    [
        *("RECORDING_SESSION_LABEL", "TRIAL_INDEX", "EYE_USED", "CURRENT_FIX_START", "CURRENT_FIX_DURATION"),
        *("CURRENT_FIX_X", "CURRENT_FIX_Y", "image"),
    ],
    ["007", 10, "LEFT", 4, 100, "5.0", "6.0", "b.png"],
    ["007", 2, "LEFT", 300, 250, "30.0", "40.0", "a.png"],
    ["007", 2, "LEFT", 4, 200, "10.5", "20.0", "a.png"],
    ["007", 2, "LEFT", 600, 100, ".", ".", "a.png"],
    ["007", 3, ".", ".", ".", ".", ".", "a.png"],
)


def _screenings():
    """Time, stimulus and fixation number, at 50 Hz: calibration, then one picture twice with no gap."""
    for time_ms in range(0, 3000, 20):
        yield time_ms, "rod.png" if time_ms >= 1000 else "", (time_ms + 100) // 400


def pro_lab(per_ms=1, unit=" [ms]"):
    header = [f"Recording timestamp{unit}", "Sensor", "Participant name", "Recording name", "Event"]
    header += ["Presented Stimulus name", "Presented Media name", "Presented Media position X [DACS px]"]
    header += [
        "Presented Media position Y [DACS px]",
        "Presented Media width [px]",
        "Presented Media height [px]",
    ]
    header += ["Eye movement type", "Gaze event duration", "Eye movement type index"]
    header += ["Fixation point X", "Fixation point Y", "Fixation point X (MCSnorm)"]
    lines = []
    for time_ms, media, number in _screenings():
        fixation = ["Fixation", 400, number + 1, 500 + number, 300, "0,5"]
        if time_ms in (1000, 2000):
            lines.append(
                [(time_ms - 5) * per_ms, "", "Ann", "Rec1", "ImageStimulusStart", *[""] * 6, *fixation]
            )
        shown = ["rod (1)", media, 400, 100, 800, 600] if media else ["Eyetracker Calibration", *[""] * 5]
        lines.append([time_ms * per_ms, "Eye Tracker", "Ann", "Rec1", "", *shown, *fixation])
    return tabbed(header, *lines)


def studio(version):
    header = ["Timestamp", "Event", "StimuliName", "MediaPosX", "MediaPosY", "MediaWidth", "MediaHeight"]
    header += ["FixationIndex", "FixationDuration", "MappedFixationPointX", "MappedFixationPointY"]
    if version == 3:
        header[:5] = [
            "RecordingTimestamp",
            "StudioEvent",
            "MediaName",
            "MediaPosX (ADCSpx)",
            "MediaPosY (ADCSpx)",
        ]
        header[-3:] = ["GazeEventDuration", "FixationPointX (MCSpx)", "FixationPointY (MCSpx)"]
    lines = []
    for time_ms, media, number in _screenings():
        if time_ms in (1000, 2000):
            lines.append([time_ms - 5, "ImageStart"])
        shown = [media, 400, 100, 800, 600] if media else ["No media", 0, 0, 1280, 1024]
        lines.append([time_ms, "", *shown, number, 400, 500 + number - shown[1], 300 - shown[2]])
    return "Participant:\t Ann\nRecording resolution:\t 1280 x 1024\n\n" + tabbed(header, *lines)


def pupil_core_study(folder):
    for number, recording in enumerate(["ann", "2024_05_01/000"]):
        export = folder / recording / "exports/000"
        header = "id,start_timestamp,duration,start_frame_index,norm_pos_x,norm_pos_y\n"
        write(export, f"{header}1,100.25,200,3,0.5,0.75\n2,100.5,2{number}0,9,0.25,0.5\n", "fixations.csv")
        write(export, "# timestamps [seconds],pts\n100.0,0\n100.04,2621\n", "world_timestamps.csv")
        for name in (
            "gaze_positions",
            "blinks",
            "surfaces/surface_events",
            "surfaces/fixations_on_surface_a",
        ):
            write(export, "", f"{name}.csv")
    return folder
