import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers import draft_design, read_study, to_csv
from tests.readers import exports
from tests.readers.files import PLAIN, fixations, notes, rows, write

TOBII = {
    "Pro Lab": exports.pro_lab(),
    "Pro Lab in microseconds": exports.pro_lab(1000, " [μs]"),
    "Pro Lab in unlabelled microseconds": exports.pro_lab(1000, ""),
    "Studio 2": exports.studio(2),
    "Studio 3": exports.studio(3),
}
ALL = {
    **{name: TOBII[name] for name in ("Pro Lab", "Studio 2")},
    **{name: getattr(exports, name) for name in ("ASC", "SMI", "SMI_STATISTICS", "GAZEPOINT", "DATA_VIEWER")},
    "plain": PLAIN,
}


@pytest.mark.parametrize("kind", TOBII)
def test_tobii_gives_a_trial_for_each_showing_in_stimulus_pixels(tmp_path, kind):
    path = write(tmp_path, TOBII[kind])
    assert len(fixations(path)) == 8
    gaze = read_study(path)
    assert rows(gaze.fixations, "trial", "onset_ms", "duration_ms", "x", "y") == [
        ("1", 105, 400, 103, 200),
        ("1", 505, 400, 104, 200),
        ("1", 905, 400, 105, 200),
        ("2", 305, 400, 106, 200),
        ("2", 705, 400, 107, 200),
    ]
    assert set(rows(gaze.fixations, "participant", "stimulus", "shown_width")) == {("Ann", "rod.png", 800)}
    assert rows(gaze.dropped, "reason", "fixations") == [("in calibration, gaps or trials to skip", 3)]


def test_tobii_rows_out_of_order_change_nothing(tmp_path):
    header, *lines = exports.pro_lab().splitlines(keepends=True)
    backwards = write(tmp_path, "".join([header, *reversed(lines)]), "backwards.tsv")
    assert fixations(backwards).equals(fixations(write(tmp_path, exports.pro_lab())))


def test_two_recordings_of_one_participant_stay_apart(tmp_path):
    again = exports.pro_lab().split("\n", 1)[1].replace("Rec1", "Rec2").replace("\t300\t0,5", "\t310\t0,5")
    gaze = read_study(write(tmp_path, exports.pro_lab() + again))
    assert rows(gaze.trials, "trial", "order") == [
        ("Rec1: 1", 1),
        ("Rec1: 2", 2),
        ("Rec2: 1", 3),
        ("Rec2: 2", 4),
    ]


def test_a_missing_vendor_column_is_named(tmp_path):
    with pytest.raises(OculoError, match=r"no column 'Fixation point Y'.*Export it too"):
        fixations(write(tmp_path, exports.pro_lab().replace("Fixation point Y", "Other")))


def test_asc_places_images_and_videos_in_space_and_time(tmp_path):
    gaze = read_study(write(tmp_path, exports.ASC, "p1.txt"), ReadOptions(columns={"group": "age"}))
    assert rows(gaze.fixations, "participant", "trial", "group", "stimulus", "onset_ms", "x", "y") == [
        ("p1", "9", "young", "my rod.png", 100, 88.5, 16),
        ("p1", "10", "young", "rod.mp4", 100, 200, 200),
    ]
    assert dict(rows(gaze.dropped, "reason", "fixations")) == {
        "started before the stimulus appeared": 1,
        "without a position": 1,
    }
    assert "The left eye is used, which has more valid time (p1)." in gaze.notes
    assert "The other eye is used in trials that have only that one (p1)." in gaze.notes


def test_the_eye_asked_for_is_the_only_one_used(tmp_path):
    path = write(tmp_path, exports.ASC)
    assert list(fixations(path, eye="right").duration_ms) == [200, 150]
    assert list(fixations(path, eye="left").duration_ms) == [88, 300]
    assert "without the left eye are left out (1 of gaze)" in notes(path, eye="left")
    with pytest.raises(OculoError, match="only the left eye"):
        fixations(write(tmp_path, exports.DATA_VIEWER), eye="right")


def test_trial_ids_divide_a_continuous_asc_recording(tmp_path):
    def fixation(start):
        return f"EFIX R {start} {start + 98} 100 5.0 6.0 900"

    lines = ["START 1000 RIGHT EVENTS", fixation(1010), "MSG 2000 TRIALID a", "MSG 2050 go", fixation(2100)]
    lines += ["MSG 3000 TRIALID a", "MSG 3020 go", fixation(3200)]
    path = write(tmp_path, "\n".join(lines))
    assert rows(fixations(path, columns={"onset_ms": "go"}), "trial", "phase", "onset_ms") == [
        ("gap 1", "skip", 10),
        ("a", "habituation", 50),
        ("a (2)", "habituation", 180),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("400.5", "4o0.5", r"line 9, column x: '4o0\.5' is not a number"),
        ("\t  300.0\t  250.0\t   900", "", "line 18, EFIX"),
        ("RIGHT\tSAMPLES\tEVENTS", "RIGHT\tSAMPLES", "line 5, START: no events"),
    ],
)
def test_a_bad_asc_line_is_named(tmp_path, old, new, message):
    with pytest.raises(OculoError, match=message):
        fixations(write(tmp_path, exports.ASC.replace(old, new)))


def test_smi_microseconds_become_milliseconds(tmp_path):
    found = fixations(write(tmp_path, exports.SMI))
    assert rows(found, "participant", "trial", "stimulus", "eye", "onset_ms", "duration_ms", "x") == [
        ("Ann", "1", "rod.jpg", "right", 50, 250, 110),
        ("Ann", "2", "", "right", 100, 300, 120),
    ]
    found = fixations(write(tmp_path, exports.SMI_STATISTICS))
    assert rows(found, "trial", "stimulus", "onset_ms", "x") == [("Trial001", "rod.jpg", 12.5, 100)]


def test_gazepoint_takes_each_fixations_last_valid_row(tmp_path):
    path = write(tmp_path, exports.GAZEPOINT, "User 1_all_gaze.csv")
    assert rows(
        fixations(path, screen="800x600"), "participant", "trial", "onset_ms", "duration_ms", "x"
    ) == [
        ("User 1", "1", 0, 200, 400),
        ("User 1", "1", 300, 300, 1000),
        ("User 1", "2", 50, 150, 600),
    ]
    assert set(fixations(path).coordinates) == {"screen_fraction"}
    with pytest.raises(OculoError, match="--screen"):
        read_study(path)


def test_data_viewer_goes_by_trial_index_and_time(tmp_path):
    found = fixations(write(tmp_path, exports.DATA_VIEWER, "report.xls"), columns={"stimulus": "image"})
    assert rows(found, "participant", "trial", "stimulus", "onset_ms", "x") == [
        ("007", "2", "a.png", 4, 10.5),
        ("007", "2", "a.png", 300, 30),
        ("007", "10", "b.png", 4, 5),
    ]


@pytest.mark.parametrize("kind", ALL)
def test_both_outputs_can_be_given_again(tmp_path, kind):
    path = write(tmp_path, ALL[kind])
    found = fixations(path)
    assert to_csv(fixations(write(tmp_path, to_csv(found), "again.csv"))) == to_csv(found)
    assert fixations(path, write(tmp_path, to_csv(draft_design(path)[0]), "design.csv")).equals(found)


@settings(max_examples=120)
@given(
    st.sampled_from(sorted(ALL)), st.floats(0, 1), st.integers(0, 60), st.text('\t,;"\n.-09e x', max_size=4)
)
def test_a_damaged_file_is_read_or_explained(tmp_path_factory, kind, where, removed, inserted):
    text = ALL[kind][:1500]
    at = int(where * len(text))
    path = write(tmp_path_factory.getbasetemp(), text[:at] + inserted + text[at + removed :], "damaged.txt")
    try:
        outcome = fixations(path)[["onset_ms", "duration_ms", "x", "y"]].notna().all(axis=None)
    except OculoError as error:
        outcome = "damaged.txt" in str(error)
    assert outcome
