"""What the console shows of a study before any training."""

import json

import cv2
import numpy as np
import pytest

from oculo.options.analysis import AnalysisOptions
from oculo_analysis.pipeline.preview import preview
from tests.analysis.studies import HEIGHT, WIDTH, scene, wandering


@pytest.fixture
def previewed(tmp_path):
    cv2.imwrite(str(tmp_path / "scene.png"), scene())

    def previewed(gaze, design=None, **options):
        gaze.to_csv(tmp_path / "gaze.csv", index=False)
        if design:
            (design_file := tmp_path / "design.csv").write_text(design)
        made = preview(
            [tmp_path / "gaze.csv"],
            tmp_path,
            design and design_file,
            AnalysisOptions.of(**options),
            reword=lambda message: message.replace(f"{tmp_path}/", ""),
        )
        return {name: json.loads(each) if name.endswith("json") else each for name, each in made.items()}

    return previewed


def test_it_shows_each_trial_on_its_stimulus_and_what_is_left_out(previewed):
    gaze = wandering(participants=2, trials=3, fixations=4).assign(duration_ms=300)
    gaze.loc[0, "x"] = -40
    made = previewed(gaze, "participant,trial,phase,group\np2,3,skip,\np2,,,older", min_looking_s=1)
    assert made["preview.json"]["problem"] is None
    assert made["preview.json"]["participants"] == [
        {"participant": "p1", "group": "", "trials": 3, "excluded": 1, "fixations": 12},
        {"participant": "p2", "group": "older", "trials": 2, "excluded": 0, "fixations": 8},
    ]
    assert made["preview.json"]["dropped"] == {
        "in calibration, gaps or trials to skip": 4,
        "off the stimulus": 1,
    }
    first = made["trials/0.json"]["trials"][0]
    assert (first["excluded"], first["size"]) == ("looking time", [WIDTH, HEIGHT])
    assert first["scanpath"] == gaze[["x", "y", "duration_ms"]].to_numpy()[:4].tolist()
    picture = cv2.imdecode(np.frombuffer(made[f"pictures/{first['picture']}.jpg"], np.uint8), 0)
    assert np.abs(picture.astype(int) - scene()).mean() < 5


def test_a_missing_stimulus_still_leaves_the_others_to_see(previewed):
    gaze = wandering(participants=1, trials=2)
    gaze.loc[gaze.trial == 2, "stimulus"] = "owl.png"
    made = previewed(gaze)
    assert "'owl.png'" in made["preview.json"]["problem"]
    assert made["preview.json"]["missing_stimuli"] == ["owl.png"]
    assert [(t["picture"], t["fixations"]) for t in made["trials/0.json"]["trials"]] == [(0, 8), (None, 8)]


def test_a_faulty_design_table_comes_back_line_for_line_to_be_corrected(previewed):
    made = previewed(wandering(participants=1, trials=2), "trial;phase;age\n1;'=x;007\n\n2;test;1,5\n")
    assert made["preview.json"]["problem"].startswith("design.csv, line 2, column phase")
    assert made["preview.json"]["participants"][0]["trials"] == 2
    assert made["design.json"]["given"] == {
        "columns": ["trial", "phase", "age"],
        "rows": [["1", "=x", "007"], ["", "", ""], ["2", "test", "1,5"]],
    }
    assert [row[:3] for row in made["design.json"]["drafted"]["rows"]] == [
        ["gaze.csv", "p1", "1"],
        ["gaze.csv", "p1", "2"],
    ]


def test_an_unreadable_file_gives_its_cause(previewed):
    made = previewed(wandering().drop(columns="y"))
    assert made["preview.json"]["problem"].startswith("gaze.csv has no column 'y'")
    assert made["preview.json"]["participants"] == []
