"""Track loss, precision, exclusions, degrees, and the check that gaze fits its stimulus and its clock."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import oculo_analysis
from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo_analysis.readers import read_study
from tests.analysis.studies import scene, wandering
from tests.readers.files import CASES, samples, write

SCREEN = {"s": np.zeros((800, 1000), np.uint8)}
ON_SCREEN = pd.DataFrame({"stimulus": ["s"], "left": 0, "top": 0})


def lossy(lost_ms, noise_px=3.0, rate_hz=250):
    """2,500 ms, with a gap from 1,100 ms. Successive samples are twice the noise apart, in RMS."""
    gaze = samples(rate_hz, noise_px)
    gaze.loc[gaze.time_ms.between(1100, 1100 + lost_ms, "left"), ["x", "y"]] = np.nan
    return gaze


def as_asc(gaze):
    lines = gaze.assign(pupil=900, right_x=".", right_y=".", right_pupil=0).to_csv(
        sep="\t", header=False, index=False, na_rep="."
    )
    events = "EFIX L 4 400 398 200 300 9\nEFIX L 504 900 398 700 350 9\n"
    return f"START 0 LEFT RIGHT SAMPLES EVENTS\n{lines}{events}END 2500\n"


def as_pro_lab(gaze):
    export = gaze.set_axis(["Recording timestamp [ms]", "Gaze point X", "Gaze point Y"], axis=1)
    own = {
        "Eye movement type": "Fixation",
        "Eye movement type index": gaze.time_ms // 500,
        "Gaze event duration": 480,
    }
    return export.assign(**own, **{"Fixation point X": 200, "Fixation point Y": 300}).to_csv(index=False)


def as_gazepoint(gaze):
    fixation = {"FPOGX": 0.2, "FPOGY": 0.3, "FPOGD": gaze.time_ms % 500 / 1000, "FPOGV": 1}
    best = {"BPOGX": gaze.x.fillna(0) / 1000, "BPOGY": gaze.y.fillna(0) / 800, "BPOGV": gaze.x.notna() * 1}
    return pd.DataFrame({"TIME": gaze.time_ms / 1000} | fixation | best).to_csv(index=False)


@pytest.mark.parametrize(
    "export",
    [
        as_asc,
        as_pro_lab,
        as_gazepoint,
        lambda g: g.to_csv(index=False),
        lambda g: g.dropna().to_csv(index=False),
    ],
    ids=["ASC", "Pro Lab", "Gazepoint", "samples", "rows left out"],
)
def test_track_loss_and_precision_are_those_put_in(tmp_path, export):
    path = write(tmp_path, export(lossy(500)))
    [trial] = oculo_analysis.measure(
        path, SCREEN, ON_SCREEN, screen="1000x800", px_per_degree=30
    ).itertuples()
    assert trial.track_loss == pytest.approx(0.2, abs=0.003)
    assert (trial.precision_px, trial.precision_deg) == pytest.approx((6, 0.2), rel=0.08)


def test_a_cut_has_the_loss_of_its_own_stretch_from_its_stimuluss_onset():
    cuts = pd.DataFrame({"stimulus": "s", "start_ms": [0, 1000], "onset_ms": [0, 300]})
    assert list(oculo_analysis.measure(lossy(500), SCREEN, cuts).track_loss) == pytest.approx([0, 0.25])


def test_a_real_recordings_loss_is_the_share_of_its_empty_samples(test_data):
    path = test_data / "gaze/tobii_tx300_i2mc/participant1/1.tsv"
    dump = pd.read_csv(path, sep="\t")
    options = AnalysisOptions.of(screen="1920x1080").reading
    loss = read_study(path, options, ON_SCREEN).details.track_loss[0]
    assert loss == pytest.approx(((dump.LValidity > 1) & (dump.RValidity > 1)).mean(), abs=0.002)


def test_each_exclusion_is_listed_and_is_in_no_other_table():
    losses = {("a", 1): 0, ("a", 2): 1000, ("a", 3): 600, ("b", 1): 1200}
    gaze = pd.concat(lossy(ms, rate_hz=60).assign(participant=p, trial=t) for (p, t), ms in losses.items())
    result = oculo_analysis.analyze(
        gaze, SCREEN, ON_SCREEN, runs=0, max_loss=0.3, min_looking_s=2, progress=False
    )
    assert list(result.trials.trial) == list(result.study.fixations.trial.unique()) == ["1"]
    files = result.files()
    excluded = [
        (e["participant"], e["trial"], e["rule"]) for e in json.loads(files["summary.json"])["excluded"]
    ]
    assert excluded == [("a", "2", "track loss"), ("a", "3", "looking time"), ("b", "1", "track loss")]
    report = re.sub(r"\s+", " ", files["report.html"].decode())
    for words in ["trial 2 (track loss 40%)", "b, every trial", "over 30% track loss were excluded (2 of 4)"]:
        assert words in report


def test_fixations_alone_have_no_quality_and_no_rule_can_ask_for_it():
    gaze, stimuli = wandering(1), {"scene.png": scene()}
    assert oculo_analysis.measure(gaze, stimuli)[["track_loss", "precision_px"]].isna().all(axis=None)
    with pytest.raises(OculoError, match="--max-loss needs raw samples"):
        oculo_analysis.measure(gaze, stimuli, max_loss=0.5)
    with pytest.raises(OculoError, match="Every trial is excluded"):
        oculo_analysis.measure(gaze, stimuli, min_looking_s=500)


def test_the_patch_is_the_papers_angle_unless_its_size_is_given():
    assert AnalysisOptions.of(px_per_degree=23).patch_px == 41
    assert AnalysisOptions.of(px_per_degree=50, patch_px=41).patch_px == 41
    options = AnalysisOptions.of(screen="1920x1080", screen_width_cm=50.9, distance_cm=65)
    assert (options.reading.degree_px, options.patch_px) == (pytest.approx(42.8, abs=0.05), 77)
    assert AnalysisOptions.model_validate_json(options.model_dump_json()) == options


def on_rods(**changes):
    random = np.random.default_rng(0)
    x, y = random.uniform([60, 60], [580, 420], (40, 2)).T
    gaze = pd.DataFrame({"participant": np.repeat(["a", "b"], 20), "x": x, "y": y, "duration_ms": 250})
    return gaze.assign(stimulus="occluded-rod", onset_ms=gaze.index % 20 * 280).assign(**changes)


@pytest.mark.parametrize(
    ("gaze", "options", "cause"),
    [
        (on_rods(x=lambda g: g.x + 640, y=lambda g: g.y + 300), {}, "position and displayed size"),
        (on_rods(), {"origin": "centre"}, "--origin top-left"),
        (
            on_rods(x=lambda g: g.x - 320 * (g.index > 19), y=lambda g: g.y - 240 * (g.index > 19)),
            {},
            "b's.*--origin centre",
        ),
        (on_rods(x=lambda g: g.x / 40 - 8, y=lambda g: g.y / 40 - 6), {"origin": "centre"}, "--units"),
        (on_rods(onset_ms=lambda g: g.onset_ms * 1000), {}, "differ in unit"),
        (on_rods(onset_ms=lambda g: g.onset_ms + 60_000), {}, "recording's clock"),
        (on_rods(x=lambda g: g.x.where(g.index % 3 == 0)), {}, "no position"),
        (on_rods(onset_ms=lambda g: g.onset_ms - 4000), {}, "before the stimulus"),
        (on_rods(onset_ms=lambda g: g.onset_ms * 2), {"video_end": "drop"}, "--video-end"),
    ],
    ids=range(9),
)
def test_gaze_that_does_not_fit_stops_an_analysis_with_its_likely_cause(gaze, options, cause):
    with pytest.raises(OculoError, match=cause):
        oculo_analysis.measure(gaze, **options)


def test_one_who_looks_away_stops_nothing_and_the_check_can_be_waived():
    away = on_rods(x=lambda g: g.x + 700 * (g.index > 23))
    assert list(oculo_analysis.measure(away).fixations) == [20, 4]
    assert oculo_analysis.measure(away[20:], unchecked=True).fixations[0] == 4


def test_head_mounted_gaze_is_analysed_on_its_own_video_alone(tmp_path):
    path = write(tmp_path, (CASES / "neon_fixations.csv").read_text(), "fixations.csv")
    video = pd.DataFrame({"stimulus": ["occluded-rod"]})
    with pytest.raises(OculoError, match=r"world_timestamps\.csv"):
        oculo_analysis.measure(path, design=video)
    write(tmp_path, "section id,timestamp [ns]\ns,1699999999900000000\n", "world_timestamps.csv")
    cuts = pd.DataFrame({"stimulus": "occluded-rod", "start_ms": 1.7e12 + np.array([-1, 700])})
    assert list(read_study(tmp_path, design=cuts).fixations.onset_ms) == [100, 500, 900, 1300]
    assert oculo_analysis.measure(path, design=video).fixations[0] == 4
    with pytest.raises(OculoError, match="valid only on its scene video"):
        oculo_analysis.measure(path, SCREEN, pd.DataFrame({"stimulus": ["s"]}), unchecked=True)
