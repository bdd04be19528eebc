"""Real exports, with the counts that were taken from them independently."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from oculo_analysis.readers import read_study, to_csv
from tests.readers.files import fixations, write

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
VENDORS = ["tobii_prolab", "tobii_studio", "smi_begaze", "gazepoint", "eyelink_asc", "eyelink_dataviewer"]


@pytest.fixture
def gaze(test_data):
    return test_data / "gaze"


def benchmark(script, *arguments):
    run = subprocess.run(
        [sys.executable, BENCHMARKS / script, *arguments], capture_output=True, text=True, check=True
    )
    return [line.strip("| ").split(" | ") for line in run.stdout.splitlines()[2:] if line.startswith("|")]


@pytest.mark.parametrize("vendor", VENDORS)
def test_vendor_files_give_their_known_fixations(gaze, vendor, tmp_path):
    known = json.loads((gaze / "expected.json").read_text("utf-8"))
    files = [name for name in known if name.startswith(f"{vendor}/")]
    assert files
    for name in files:
        for eye, expected in known[name].get("by_eye", {"": known[name]}).items():
            found = fixations(gaze / name, eye={"L": "left", "R": "right"}.get(eye))
            assert len(found) == expected["n_fixations"], name
            assert found.duration_ms.sum() == pytest.approx(expected["total_duration_ms"], abs=0.01), name
            if first := expected["first"]:
                assert found.iloc[0][list(first)].to_dict() == pytest.approx(first), name
                assert to_csv(fixations(write(tmp_path, to_csv(found)))) == to_csv(found), name


def test_tobii_studies_leave_out_calibration_and_no_media(gaze):
    found = read_study(
        [gaze / "tobii_studio/alldata_2stimuli.tsv", *gaze.glob("tobii_prolab/*image.tsv")]
    ).fixations
    assert found.stimulus.value_counts().to_dict() == {"SMI Label.bmp": 15, "chimsky.png": 3}
    picture = found[found.stimulus == "chimsky.png"].iloc[0]
    assert picture.x / picture.shown_width == pytest.approx(
        0.7682, abs=0.001
    )  # Pro Lab's own media coordinate.


def test_data_viewer_trials_are_found_without_an_index(gaze):
    report = gaze / "eyelink_dataviewer/FixData_v1_N15.xls"
    assert fixations(report).order.equals(fixations(report, columns={"trial": "Target"}).order)


def test_the_osie_study(gaze):
    study = read_study(gaze / "osie/fixations.csv")
    assert (len(study.fixations), len(study.trials)) == (2253, 240)


@pytest.mark.ci
def test_raw_recordings_give_plausible_fixations(gaze):
    infant = fixations(gaze / "infant_gazepath/samples.csv", rate=500, columns={"trial": "picname"})
    tobii = fixations(gaze / "tobii_tx300_i2mc", screen="1920x1080")
    assert (infant.trial.nunique(), list(tobii.trial.unique())) == (7, list("12345"))
    valid_ms = pd.read_csv(gaze / "infant_gazepath/samples.csv").RIGHT_GAZE_X.count() * 2
    assert 0.8 < infant.duration_ms.sum() / valid_ms < 1.05
    assert all(150 < found.duration_ms.median() < 700 for found in (infant, tobii))


@pytest.mark.ci
def test_agreement_with_the_lund_coders(gaze):
    table = benchmark("fixation_agreement.py")
    assert len(table) == 3
    assert all(float(with_mn) > 0.6 and float(with_ra) > 0.55 for _, with_mn, with_ra, *_ in table)


@pytest.mark.ci
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads Linux's memory accounting")
def test_memory_stays_in_proportion_to_a_large_export():
    table = benchmark("reading.py", "60")
    assert len(table) == 12
    assert all(float(peak_gb) < 0.5 for *_, peak_gb, _ in table)
