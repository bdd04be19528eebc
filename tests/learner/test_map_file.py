import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo_learner.maps import file as map_file
from oculo_sim import presets
from tests.harness import scenarios

FORMAT_1 = (Path(__file__).parent / "map-format-1.json").read_text()
FORMAT_2 = map_file.parse(FORMAT_1, "scene").model_dump_json()


def test_a_map_of_format_1_still_aims():
    saccade_map = map_file.parse(FORMAT_1, "scene").restore()
    assert saccade_map.good
    assert scenarios.misses_px(presets.preset("mirrored"), scenarios.map_aimer(saccade_map), 0, 20).max() < 3


def test_a_map_of_format_1_keeps_every_number_and_pair():
    old, new = json.loads(FORMAT_1), json.loads(FORMAT_2)
    before, after = old["map"].pop("belief"), new["map"].pop("belief")
    assert new == old | {"oculo_map": 2, "zoom": 0, "first_view": None}
    assert [{key: pair[key] for key in before["pairs"][0]} for pair in after["pairs"]] == before["pairs"]
    assert [value for block in after["model"].values() for value in block["values"]] == before["numbers"]
    assert after["model"]["backlash"]["prior_spread"] == before["prior_spread"][-2:]
    assert (after["hand"], after["origin"][1]) == (before["hand"], before["tilt_origin"])


def test_a_map_survives_the_round_trip_whole(controller):
    stored = map_file.StoredMap(map=controller.map.stored(), units='"belief":{')
    assert stored.text == stored.model_dump_json()
    again = map_file.parse(stored.text, "scene").restore()
    assert again.stored().model_dump_json() == stored.map.model_dump_json()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "damaged"),
        ("{}", "no map"),
        (FORMAT_1[:-40], "damaged"),
        (json.dumps({"oculo_map": 3, "anything": "else"}), "newer Oculo"),
        (map_file.blank("paper").model_dump_json(), "--learner paper"),
        ("[" * 100_000, "damaged"),
    ],
    ids=["empty", "other JSON", "cut short", "newer", "other learner", "deep"],
)
def test_what_is_not_this_learners_map_is_refused(text, words):
    with pytest.raises(OculoError, match=words):
        map_file.parse(text, "scene")


@given(st.data())
def test_a_map_with_one_value_damaged_is_refused_or_still_gives_numbers(data):
    parent = document = json.loads(data.draw(st.sampled_from([FORMAT_1, FORMAT_2])))
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (parent[key] and isinstance(parent[key], dict | list)):
            break
        parent = parent[key]
    parent[key] = data.draw(st.sampled_from([None, "x", [], -1, 0, 1e300, float("nan")]))
    try:
        saccade_map = map_file.parse(json.dumps(document), "scene").restore()
    except OculoError as error:
        refusal = error.code
    else:
        refusal = None if np.isfinite(saccade_map.expected_miss_px) else "accepted, and useless"
    assert refusal in (None, "bad_map")
