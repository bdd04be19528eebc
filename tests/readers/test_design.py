import re

import pandas as pd
import pytest

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers import draft_design, read_study, to_csv
from tests.readers import exports
from tests.readers.files import PLAIN, fixations, rows, samples, write

CONTINUOUS = "x,y,onset_ms,duration_ms\n" + "".join(f"{100 + n},200,{n * 500},400\n" for n in range(10))
CUTS = """\
trial,stimulus,start_ms,end_ms,onset_ms,left,top,width,height
,,,,,50,20,640,480
first,rod.mp4,400,1500,,,,,
second,rod.mp4,1500,3100,600,,,,
never,rod.mp4,9000,9500,,,,,
"""


@pytest.fixture
def study(tmp_path):
    def read(gaze, design, name="gaze.csv", size=None, **options):
        table = write(tmp_path, design, "design.csv") if design else None
        return read_study(
            write(tmp_path, gaze, name),
            ReadOptions(**options),
            table,
            sizes_of=lambda names: dict.fromkeys(names, size),
        )

    return read


def test_blanks_match_all_and_the_fuller_row_wins(study):
    design = "participant,trial,phase,group,stimulus\n,,,,c.png\n,10,Test,,\n7,,,Young,\nzoë,,,young,d.png\n"
    design += "007,1,skip\n"
    assert rows(
        study(PLAIN, design).trials, "participant", "trial", "order", "phase", "group", "stimulus"
    ) == [
        ("007", "2", 1, "habituation", "Young", "c.png"),
        ("007", "10", 2, "test", "Young", "c.png"),
        ("Zoë", "1", 1, "habituation", "Young", "d.png"),
    ]


def test_the_design_orders_trials(study):
    gaze = study(PLAIN, "Trial;Order\n1;3\n2;1\n10;2,5\n")
    assert list(gaze.trials.trial) == ["2", "10", "1", "1"]
    assert "Trials are ordered by the design table (007, Zoë)." in gaze.notes


def test_cuts_place_a_recording_in_time_and_space(study):
    gaze = study(CONTINUOUS, CUTS)
    assert rows(gaze.fixations, "trial", "onset_ms", "duration_ms", "x", "y", "shown_width") == [
        ("first", 100, 400, 51, 180, 640),
        ("first", 600, 400, 52, 180, 640),
        ("second", 400, 400, 55, 180, 640),
        ("second", 900, 400, 56, 180, 640),  # It ends after its trial does.
    ]
    assert dict(rows(gaze.dropped, "reason", "fixations")) == {
        "outside the design table's trials": 4,
        "started before the stimulus appeared": 2,
    }


def test_the_output_gives_the_same_study_with_or_without_the_design(study, tmp_path):
    expected = study(CONTINUOUS, CUTS).fixations
    listed = fixations(tmp_path / "gaze.csv", tmp_path / "design.csv")
    assert len(listed) == 10
    for design in (None, CUTS.rsplit("never", 1)[0]):
        assert study(to_csv(listed), design, "listed.csv").fixations.equals(expected)


def test_unnamed_cuts_are_numbered_and_run_up_to_the_next(study):
    gaze = study(CONTINUOUS, "stimulus,start_ms\nb.png,4000\na.png,3000\n")
    assert rows(gaze.fixations, "trial", "stimulus", "onset_ms") == [
        *[("1", "a.png", 0), ("1", "a.png", 500)],
        *[("2", "b.png", 0), ("2", "b.png", 500)],
    ]


def test_trimming_one_trial_keeps_its_onset_and_the_other_trials(study):
    assert rows(study(PLAIN, "trial,start_ms\n1,1\n").fixations, "trial", "onset_ms") == [
        *[("1", 220), ("2", 10), ("10", 0), ("1", 5)]
    ]
    gaze = study(exports.pro_lab(), "trial,start_ms\n1,1400\n")
    assert rows(gaze.fixations, "trial", "onset_ms") == [("1", 505), ("1", 905), ("2", 305), ("2", 705)]


def test_raw_samples_are_cut_too():
    design = pd.DataFrame(
        {"trial": ["a", "b"], "stimulus": "s.png", "start_ms": [-50, 1250], "end_ms": [1250, 1750]}
    )
    assert list(read_study(samples(60), design=design).fixations.trial) == ["a", "a", "a", "b"]


def test_a_blanket_phase_does_not_bring_back_the_calibration(study):
    assert rows(study(exports.pro_lab(), "participant,phase\nAnn,test\n").trials, "trial", "phase") == [
        *[("1", "test"), ("2", "test")]
    ]


def test_the_designs_place_replaces_the_files(study):
    assert study(exports.studio(2), "left,top\n500,0\n").fixations.x[0] == 3


@pytest.mark.parametrize(
    ("design", "own_size", "x"),
    [
        ("position\nfill\n", None, 400),
        ("position,width,height\ncentre,200,100\n", None, 100),
        ("position\nCenter\n", (400, 300), 200),
        (None, (800, 600), 400),
    ],
)
def test_a_stimulus_is_placed_by_its_size(study, design, own_size, x):
    assert study(exports.GAZEPOINT, design, screen="800x600", size=own_size).fixations.x[0] == x


def test_screen_pixels_are_never_taken_for_stimulus_pixels(study):
    with pytest.raises(OculoError, match=r"not where rod was.*oculo design"):
        study(exports.GAZEPOINT, None, screen="800x600", size=(400, 300))
    with pytest.raises(OculoError, match="names no stimulus"):
        study(CONTINUOUS, None)


def test_files_are_given_to_a_participant(tmp_path):
    for name, x in [("day 2/b.csv", 20), ("day 1/a.csv", 10), ("other.csv", 30)]:
        write(tmp_path, f"x,y,duration_ms,stimulus\n{x},5,200,s.png\n", name)
    design = "file,participant,order,group\nday 1\\A,Ann,2,\nday 2/*,Ann,1,\n,Ann,,old\n"
    design += "absent.csv,Bo,1,\nother,Cy,,\n"
    gaze = read_study(tmp_path, design=write(tmp_path, design, "plan.csv"))
    assert rows(gaze.fixations, "participant", "trial", "group", "x") == [
        *[("Ann", "b: 1", "old", 20), ("Ann", "a: 1", "old", 10), ("Cy", "1", "", 30)]
    ]


def test_a_finished_draft_is_read(study, tmp_path):
    draft, notes = draft_design(write(tmp_path, exports.SMI))
    assert rows(draft, "file", "participant", "trial", "stimulus", "recorded_from_ms") == [
        *[("gaze.csv", "Ann", "1", "rod.jpg", 5000), ("gaze.csv", "Ann", "2", "", 9000)]
    ]
    assert "Fill in each trial's stimulus, or set its phase to skip." in notes
    gaze = study(exports.SMI, to_csv(draft.assign(participant="=1+1", stimulus="s.png", left=10, top=0)))
    assert rows(gaze.fixations, "participant", "x") == [("=1+1", 100), ("=1+1", 110)]


@pytest.mark.parametrize(
    ("gaze", "design", "message"),
    [
        (
            PLAIN,
            "trial,phase\n1,practise\n",
            "line 2, column phase: 'practise' is none of habituation, skip, test",
        ),
        (PLAIN, "trial,left\n1,5\n", "line 2, column left: add a column top"),
        (PLAIN, "trial,left,top\n1,,5\n", "line 2, column left: it is empty, but top is not"),
        (PLAIN, "width,height\n0,5\n", "line 2, column width: a size must be above 0"),
        (PLAIN, "start_ms,end_ms\n5,5\n", "line 2, column end_ms: the trial must end after it starts"),
        (PLAIN, "trial,phase,grop\n1,test,a\n", "Rename it 'group'"),
        (PLAIN, "trial,phase,start\n1,test,5\n", "Rename it 'start_ms'"),
        (PLAIN, "trial,phase\n", "no rows"),
        (PLAIN, "trial,phase\n1,test\n11,skip\n", "line 3, matches no trial: there is none with trial '11'"),
        (
            PLAIN,
            "participant,trial,stimulus\n007,,a\n,1,b\n",
            "lines 2 and 3, disagree on a trial's stimulus",
        ),
        (PLAIN, "participant,trial,phase\nZoë,1,test\nZoë,,skip\n", "line 3, has no effect"),
        (
            PLAIN,
            "participant,trial,phase,stimulus\n007,10,habituation,\n,10,test,c.png\n",
            "line 3, has no effect on phase",
        ),
        (PLAIN, "trial,order\n1,1\n", "no order for"),
        (PLAIN, "trial,group\n1,a\n2,b\n", "in the groups 'a' and 'b'"),
        (PLAIN, "position\ncentre\n", "--screen"),
        (CONTINUOUS, "trial,start_ms,end_ms\n1,0,2000\n2,1000,3000\n", "the trials 1 and 2 of"),
        (CONTINUOUS, "file,participant\ngaze,a\ngaze,b\n", "to two participants"),
        (exports.ASC, "trial,start_ms,end_ms\na,0,500\n", "clock runs from 1000 to 4000 ms"),
    ],
    ids=lambda value: value[:20],
)
def test_a_slip_in_the_design_is_named(study, gaze, design, message):
    with pytest.raises(OculoError, match=re.escape(message)):
        study(gaze, design)
