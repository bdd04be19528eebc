"""Replaying the simulated recording of format 1, which must stay as it is, and damaged copies of it."""

import json
import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from oculo.errors import OculoError
from oculo.storage.jpeg_header import bare
from oculo.storage.recording import LOG, RecordingReader
from oculo_cli.main import app
from oculo_learner.maps import file as map_file
from oculo_learner.replay import replay

FIXTURE = Path(__file__).with_name("simulated-format-1")
FIRST = "frames/000001.jpg"
JPEG = (FIXTURE / FIRST).read_bytes()


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "copy")


def edit(folder, change, lines=None):
    """`change` alters the list of the log's entries in place."""
    entries = list(map(json.loads, (folder / LOG).read_text().splitlines()[:lines]))
    change(entries)
    (folder / LOG).write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def test_the_manuals_test_passes(request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)
    code = re.findall(r"```python\n(.*?)```", Path("docs/recording.md").read_text("utf-8"), re.DOTALL)[-1]
    exec(code, names := {})
    names["test_it_learns_this_camera"]()


def test_a_move_is_scored_before_it_is_learned(copy):
    def overstate_the_third(entries):
        entries[3]["end"]["pose"][0] += 60

    edit(copy, overstate_the_third, lines=4)
    first, second, third = replay(copy).moves
    assert (first.miss_px, second.miss_px) == (None, None)
    assert third.miss_px == pytest.approx(60 * first.shift_px / first.move[0], rel=0.15)


def test_a_frozen_picture_and_a_covered_lens_are_told_apart_in_a_recording_cut_short(copy):
    shutil.copy(copy / FIRST, copy / "frames/000002.jpg")
    cv2.imwrite(str(copy / "frames/000003.jpg"), np.zeros((240, 320), np.uint8))
    lines = (copy / LOG).read_bytes().splitlines(keepends=True)
    (copy / LOG).write_bytes(b"".join(lines[:3]) + lines[3][:100])
    printed = CliRunner().invoke(app, ["replay", str(copy)], catch_exceptions=False).stdout
    assert re.findall(r"un(?:changed|matched)", printed) == ["unchanged", "unmatched"]
    assert "0 of 2 moves" in printed
    assert "cut short" in printed


def link(path, target):
    path.rename(target)
    path.symlink_to(target)


def resized(width, height):
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + height.to_bytes(2) + width.to_bytes(2) + JPEG[at + 4 :]


DAMAGE = {
    "has no log.jsonl": lambda f: (f / LOG).unlink(),
    "does not begin with its format": lambda f: (f / LOG).write_bytes(b"\xff" * 10),
    "format 2, from a newer Oculo": lambda f: edit(f, lambda e: e[0].update(oculo_recording=2)),
    "has no moves": lambda f: edit(f, lambda e: None, lines=1),
    "line 2 of log.jsonl is over": lambda f: edit(f, lambda e: e[1].update(padding="x" * 10**5)),
    "named like frames/": lambda f: edit(f, lambda e: e[1]["end"].update(file=f"../copy/{FIRST}")),
    "end.pose.0": lambda f: edit(f, lambda e: e[1]["end"].update(pose=[1e300, 0])),
    "000001.jpg is a link": lambda f: link(f / FIRST, f.parent / "outside.jpg"),
    "is a link": lambda f: link(f / "frames", f.parent / "outside"),
    "is missing": lambda f: (f / FIRST).unlink(),
    "no plain file": lambda f: ((f / FIRST).unlink(), os.mkfifo(f / FIRST)),
    "is over 4 MiB": lambda f: os.truncate(f / FIRST, 2**30),
    "is no JPEG": lambda f: (f / FIRST).write_bytes(cv2.imencode(".png", np.zeros((240, 320), np.uint8))[1]),
    "megapixels": lambda f: (f / FIRST).write_bytes(resized(60000, 45000)),
    "does not have the size": lambda f: (f / FIRST).write_bytes(resized(320, 100)),
    "can't be decoded": lambda f: (f / FIRST).write_bytes(JPEG.replace(b"\xff\xdb", b"\xff\xfe")),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_a_damaged_recording_gets_a_clear_error(copy, words):
    DAMAGE[words](copy)
    with pytest.raises(OculoError, match=words):
        replay(copy)


def test_a_map_of_another_kind_is_refused(tmp_path):
    other_units = map_file.blank("scene").model_copy(update={"units": "arc-seconds"})
    for stored, words in ((map_file.blank("paper"), "replay scores the scene"), (other_units, "arc-seconds")):
        (tmp_path / "map.json").write_text(stored.model_dump_json())
        with pytest.raises(OculoError, match=words):
            replay(FIXTURE, tmp_path / "map.json")


@given(st.data())
def test_a_log_cut_anywhere_gives_its_whole_lines(tmp_path_factory, data):
    log = (FIXTURE / LOG).read_bytes()
    kept = log[: data.draw(st.integers(log.index(b"\n") + 1, len(log)))]
    ((folder := tmp_path_factory.mktemp("cut")) / LOG).write_bytes(kept)
    whole = list(RecordingReader(FIXTURE).entries())
    assert list(RecordingReader(folder).entries()) == whole[: kept.count(b"\n") - 1]


@given(st.sampled_from([0xE1, 0xE2, 0xEF, 0xFE]), st.binary(max_size=200), st.integers(0, 700))
def test_a_jpeg_loses_its_metadata_and_nothing_else(kind, secret, cut):
    tagged = JPEG[:2] + bytes([0xFF, kind]) + (len(secret) + 2).to_bytes(2) + secret + JPEG[2:]
    assert bare(tagged) == (JPEG, 320, 240)
    assert (part := bare(tagged[:cut])) is None or JPEG.startswith(part.data)
