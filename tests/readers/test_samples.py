import numpy as np
import pandas as pd
import pytest

from oculo.errors import OculoError
from oculo_analysis.readers import fixation_detection, list_fixations
from tests.readers.files import TARGETS, assert_on_targets, fixations, notes, rows, samples, write


@pytest.mark.parametrize("rate_hz", [30, 50, 60, 90, 120, 250, 333, 1200])
def test_finds_the_fixations_at_any_rate(rate_hz):
    assert_on_targets(fixations(samples(rate_hz)))


def test_finds_the_fixations_without_any_noise():
    assert_on_targets(fixations(samples(noise_px=0)))


def test_detection_neither_reads_nor_moves_the_global_random_state():
    results = []
    for seed in (1, 2):
        np.random.seed(seed)  # noqa: NPY002
        results.append(fixations(samples(60, noise_px=12)))
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    assert results[0].equals(results[1])


@pytest.mark.parametrize("lost", [".", "", -1, 0, -32768, 4444, "no row"])
def test_short_loss_is_bridged_and_long_loss_is_no_fixation(lost):
    gaze = samples(targets=np.vstack([TARGETS, [[600, 600]]])).astype(object)
    missing = gaze.time_ms.between(700, 750) | (gaze.time_ms >= 2500)
    gaze.loc[missing, ["x", "y"]] = lost
    assert_on_targets(fixations(gaze[~missing] if lost == "no row" else gaze, missing=[4444]))


def test_a_gap_in_the_rows_is_not_part_of_a_fixation():
    gaze = samples()
    gaze.loc[gaze.time_ms >= 1250, "time_ms"] += 60_000
    found = fixations(gaze)
    assert len(found) == 6
    assert found.duration_ms.max() < 600


@pytest.mark.parametrize(("header", "per_ms"), [("time", 1e-3), ("timestamp", 1e3), ("Time [µs]", 1e3)])
def test_times_in_other_units(header, per_ms):
    gaze = samples(60)
    gaze["time_ms"] = (gaze.time_ms + 1e9) * per_ms
    with pytest.raises(OculoError, match="--time-unit"):
        fixations(gaze)
    assert_on_targets(fixations(gaze.rename(columns={"time_ms": header})))


def test_the_measured_rate_beats_the_stated_one():
    assert_on_targets(fixations(samples(60), rate=500))
    assert "The times show 60 Hz" in notes(samples(60), rate=500)


def test_without_times_the_rate_is_needed_and_empty_rows_count(tmp_path):
    gaze = samples(60)[["x", "y"]]
    gaze.iloc[40:44] = np.nan
    path = write(tmp_path, gaze.to_csv(index=False))
    with pytest.raises(OculoError, match="--rate HZ"):
        fixations(path)
    assert_on_targets(fixations(path, rate=60), slack_ms=40)


def test_shuffled_rows_are_sorted_but_recordings_are_not_woven_together():
    gaze = samples(60)
    assert fixations(gaze.sample(frac=1, random_state=0)).equals(fixations(gaze))
    second = samples(60, seed=1).assign(time_ms=gaze.time_ms + 3)
    both = pd.concat([gaze.assign(block=1), second.assign(block=2)])
    for pooled in (both, pd.concat([gaze, gaze.assign(x=gaze.x + 9)]).sort_values("time_ms")):
        with pytest.raises(OculoError, match="--column trial=NAME"):
            fixations(pooled)
    assert list(fixations(both, columns={"trial": "block"}).trial) == ["1"] * 5 + ["2"] * 5


@pytest.mark.parametrize(
    ("time", "gaze", "validity", "valid", "invalid"),
    [
        ("RelTimestamp", "{0}GazePos2d{2}", "{0}Validity", 0, 4),
        ("system_time_stamp", "{1}_gaze_point_on_display_area_{2}", "{1}_gaze_point_validity", 1, 0),
    ],
)
def test_tobii_sdk_dump_uses_both_eyes_or_the_one_asked_for(time, gaze, validity, valid, invalid):
    truth = samples(60)
    dump = pd.DataFrame({time: truth.time_ms * (1 if time == "RelTimestamp" else 1000)})
    for eye, shift in [(("L", "left"), 50), (("R", "right"), 0)]:
        dump[gaze.format(*eye, "x")], dump[gaze.format(*eye, "y")] = (truth.x + shift) / 1000, truth.y / 800
        dump[validity.format(*eye)] = np.where((truth.time_ms > 2000) & (shift > 0), invalid, valid)
    with pytest.raises(OculoError, match="--screen"):
        fixations(dump)
    assert_on_targets(fixations(dump, screen="1000x800"), TARGETS + np.outer([1, 1, 1, 1, 0], [25, 0]))
    assert_on_targets(fixations(dump, screen="1000x800", eye="better"))
    assert_on_targets(fixations(dump, screen="1000x800", eye="left"), TARGETS[:4] + np.array([50, 0]))


@pytest.mark.parametrize(
    "headers",
    [
        ["Recording timestamp [ms]", "Gaze point X [DACS px]", "Gaze point Y [DACS px]"],
        ["Timestamp", "GazePointXLeft", "GazePointYLeft"],
    ],
)
def test_a_tobii_export_without_fixations_is_searched(headers):
    assert_on_targets(fixations(samples(60).set_axis(headers, axis=1)))


def test_data_viewers_sample_report_is_on_the_screen():
    report = samples(250).set_axis(["TIMESTAMP", "RIGHT_GAZE_X", "RIGHT_GAZE_Y"], axis=1)
    found = fixations(
        report.assign(RECORDING_SESSION_LABEL="007", TRIAL_INDEX=3, LEFT_GAZE_X=".", LEFT_GAZE_Y=".")
    )
    assert_on_targets(found)
    assert set(rows(found, "participant", "trial", "eye", "coordinates")) == {
        ("007", "3", "right", "screen_px")
    }


def test_pro_labs_raw_filter_gives_samples_not_fixations():
    gaze = samples(60)
    export = gaze.set_axis(["Recording timestamp [ms]", "Gaze point X", "Gaze point Y"], axis=1)
    export[["Fixation point X", "Fixation point Y"]] = gaze[["x", "y"]]
    export[["Eye movement type", "Gaze event duration"]] = "Fixation", 17
    export["Eye movement type index"] = gaze.index
    assert_on_targets(fixations(export))


def test_a_long_recording_is_cut_between_fixations_and_shows_progress(monkeypatch):
    monkeypatch.setattr(fixation_detection, "PIECE_S", 2.3)
    targets = np.tile(TARGETS, (3, 1))
    gaze, calls = samples(60, targets=targets), []
    found, _ = list_fixations(gaze, progress=lambda *call: calls.append(call))
    assert_on_targets(found, targets)
    done = [done for task, done, _ in calls if task == "Finding fixations"]
    assert len(done) > 3
    assert done == sorted(done)
    assert calls[-1] == ("Finding fixations", len(gaze), len(gaze))


@pytest.mark.parametrize("count", [0, 1, 2, 11])
def test_too_few_samples_hold_no_fixation(count):
    assert fixations(samples(60)[:count]).empty
