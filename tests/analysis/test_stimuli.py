import unicodedata
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from oculo.options.analysis import AnalysisOptions
from oculo_analysis import OculoError, measure
from oculo_analysis.pipeline.prepare import prepare
from oculo_analysis.stimuli import Library, rods
from tests.analysis.studies import analyze, oculo, one_trial, scene, wandering


def write_video(path, onsets_ms, codec="mpeg4", **options):
    """Frame n is grey level 20 n all over."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options=options)
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv420p"
        if path.suffix != ".avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        for index, onset_ms in enumerate(onsets_ms):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 20 * index, np.uint8), "bgr24")
            frame.pts, frame.time_base = onset_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def frames_seen(path, onsets_ms, **settings):
    gaze = one_trial([(30, 20)] * len(onsets_ms), path.name, onset_ms=onsets_ms)
    study = prepare(gaze, path.parent, None, AnalysisOptions.of(**settings))
    (sequences,) = (each for each in study.sequences.values() if each.observer == "observed")
    return np.round(sequences.patches.mean(axis=1) / 20).tolist(), study


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("clip.mp4", "h264", {"bf": "2"}),
        ("clip.mkv", "h264", {}),
        ("clip.avi", "mpeg4", {}),
        ("clip.avi", "h264", {"bf": "2"}),
        ("clip.webm", "libvpx-vp9", {}),
        ("clip.wmv", "wmv2", {}),
    ],
)
def test_a_fixation_sees_the_frame_showing_at_its_onset_and_videos_loop(tmp_path, name, codec, options):
    write_video(tmp_path / name, range(0, 1000, 100), codec, **options)
    seen, study = frames_seen(tmp_path / name, [0, 199, 300, 550, 999, 2000, 2350])
    assert seen == [0, 1, 3, 5, 9, 0, 3]
    assert "taken to loop" in study.notes[-1]


def test_a_video_can_hold_its_last_frame_or_end(tmp_path):
    write_video(tmp_path / "clip.mp4", range(0, 1000, 100))
    assert frames_seen(tmp_path / "clip.mp4", [0, 550, 2350], video_end="hold")[0] == [0, 5, 9]
    seen, study = frames_seen(tmp_path / "clip.mp4", [0, 550, 2350], video_end="drop")
    assert seen == [0, 5]
    assert study.dropped.reason.tolist() == ["after the video ended"]


def test_uneven_frames_that_start_late_are_timed_by_their_stamps(tmp_path):
    write_video(tmp_path / "clip.mkv", [500, 600, 1400, 1500, 1600])
    assert frames_seen(tmp_path / "clip.mkv", [50, 850, 950, 1150])[0] == [0, 1, 2, 4]


@pytest.mark.parametrize("name", ["cut.mp4", "cut.avi", "cut.png", "cut.jpg"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_stimulus_is_named(tmp_path, name, kept):
    path = tmp_path / name
    cv2.imwrite(str(path), scene()) if name.endswith("g") else write_video(path, range(0, 1000, 100))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(OculoError, match=name):
        Library(tmp_path).open([name])


@pytest.mark.parametrize("name", ["bébé.png", "BÉBÉ.PNG", "bébé", r"C:\Study\faces\bébé.png", "../bébé.png"])
def test_a_stimulus_is_found_however_a_tracker_spells_it(tmp_path, name):
    path = tmp_path / "faces" / unicodedata.normalize("NFD", "bébé.png")
    path.parent.mkdir()
    path.write_bytes(cv2.imencode(".png", scene())[1])
    assert Library(tmp_path).open([name])[name].path == path


def test_a_name_never_leads_out_of_the_folder(stimuli):
    cv2.imwrite(str(stimuli.parent / "private.png"), scene())
    for name in ["../private.png", str(stimuli.parent / "private.png")]:
        with pytest.raises(OculoError, match="missing"):
            Library(stimuli).open([name])


def test_a_namesake_in_another_folder_does_not_stand_in_for_a_missing_stimulus(tmp_path):
    (tmp_path / "young").mkdir()
    cv2.imwrite(str(tmp_path / "young" / "face.png"), scene())
    with pytest.raises(OculoError, match=r"'young/face.png' and 'old/face.png'"):
        Library(tmp_path).open(["young/face.png", "old/face.png"])
    assert len(Library(tmp_path).open([r"C:\lab1\face.png", r"D:\lab2\face.png", "face"])) == 3


def test_spellings_of_one_stimulus_share_a_column_and_a_test(stimuli):
    gaze = wandering(4, trials=5)
    gaze["phase"] = np.where(gaze.trial == 5, "test", "habituation")
    gaze.loc[gaze.participant == "p1", "stimulus"] = "Scene"
    tests = analyze(gaze, stimuli).table2.query("looking_time.str.startswith('test') and n > 0")
    assert set(zip(tests.looking_time, tests.n, strict=True)) == {("test_looking_time_s:scene.png", 4)}


@pytest.mark.parametrize(("trials", "clock_starts_ms"), [(4, 0), (1, 1.7e12)])
def test_onsets_on_the_recordings_clock_are_refused_for_a_video_until_explained(trials, clock_starts_ms):
    gaze = wandering(1, trials)
    gaze["onset_ms"] = clock_starts_ms + 600 * gaze.index
    assert len(measure(gaze, {"scene.png": scene()})) == trials
    gaze["stimulus"] = rods.OCCLUDED
    with pytest.raises(OculoError, match="recording's clock"):
        measure(gaze)
    assert len(measure(gaze, design=gaze.groupby("trial", as_index=False).onset_ms.min())) == trials


def test_an_ambiguous_name_is_refused_and_a_missing_one_gets_a_hint(stimuli):
    cv2.imwrite(str(stimuli / "scene.jpg"), scene())
    with pytest.raises(OculoError, match=r"could be scene\.jpg or scene\.png"):
        Library(stimuli).open(["scene"])
    with pytest.raises(OculoError, match=r"'scnee.png', 'zoo.png' \(the nearest .* is 'scene.png'"):
        Library(stimuli).open(["zoo.png", "scene.png", "scnee.png"])


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_the_background_shows_through_a_transparent_image(tmp_path, depth):
    pixels = np.full((9, 27, 4), 255) * (np.iinfo(depth).max // 255)
    pixels[:, :9, 3], pixels[:, 9:18, 3] = 0, pixels[0, 0, 0] // 5
    cv2.imwrite(str(tmp_path / "scene.png"), pixels.astype(depth))
    study = prepare(
        one_trial([(4, 4), (13, 4), (22, 4)]), tmp_path, None, AnalysisOptions(background=100, patch_px=3)
    )
    (sequences,) = study.sequences.values()
    assert sequences.patches.mean(axis=1).tolist() == [100, 131, 255]
    assert "--background" in study.notes[-1]


def green(frame):
    return (frame[..., 1] > 150) & (frame[..., 0] < 110)


def test_the_rod_starts_on_the_right_and_returns_in_three_and_a_half_seconds():
    display = rods.RodDisplay(rods.COMPLETE)
    indices = display.frame_at(np.array([0, 875, 1750, 2625, 3500.0]), loop=True)
    x = [np.nonzero(green(next(display.frames([index]))))[1].mean() for index in indices]
    assert display.size == (640, 480)
    assert x == pytest.approx([430, 320, 210, 320, 430], abs=4)


def test_the_displays_differ_only_where_the_box_is():
    occluded, complete, broken = (next(rods.RodDisplay(name).frames([30])) for name in rods.DISPLAYS)
    assert [green(frame[rods.BOX]).any() for frame in (occluded, complete, broken)] == [False, True, False]
    assert occluded[rods.BOX].mean() > 10 * broken[rods.BOX].mean()
    for frame in (occluded, complete, broken):
        frame[rods.BOX] = 0
    assert np.array_equal(occluded, complete)
    assert np.array_equal(occluded, broken)


def test_the_written_videos_are_the_built_in_displays(tmp_path):
    assert oculo("rods", "--out", tmp_path).returncode == 0
    for name, video in Library(tmp_path).open(rods.DISPLAYS).items():
        assert video.path == tmp_path / f"{name}.mp4"
        assert video.duration_ms == pytest.approx(3500)
        written, drawn = (next(each.frames([70])) for each in (video, rods.RodDisplay(name)))
        assert cv2.absdiff(written, drawn).mean() < 2
    with pytest.raises(OculoError, match="exists"):
        rods.write_videos(tmp_path)
