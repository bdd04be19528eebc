"""The Raspberry Pi's camera, against a stand-in for `rpicam-vid`."""

import sys

import psutil
import pytest

from oculo.errors import OculoError
from oculo_camera.sources import check_url, open_source
from tests.harness.fakes.http_camera import grey_of, jpeg
from tests.harness.waiting import until

PROGRAM = f"""#!{sys.executable}
import os, sys, time
open(sys.argv[0] + ".told", "w").write(" ".join([str(os.getpid()), *sys.argv[1:]]))
while True:
    os.write(1, {jpeg(50)!r})
    time.sleep(0.02)
"""


def test_its_frames_come_through_a_pipe_and_it_ends_with_its_reader(tmp_path, monkeypatch):
    (program := tmp_path / "rpicam-vid").write_text(PROGRAM)
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    with open_source("rpicam://?width=1280&camera=1") as pictures:
        assert grey_of(next(pictures)) == 50
    pid, _, told = (tmp_path / "rpicam-vid.told").read_text().partition(" ")
    assert told.startswith("--camera 1 --width 1280 --height 480")
    assert told.endswith("--output -")
    until(lambda: not psutil.pid_exists(int(pid)))


def test_its_absence_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with open_source("rpicam://") as pictures, pytest.raises(OculoError, match="Install rpicam-apps"):
        next(pictures)


@pytest.mark.parametrize("url", ["rpicam://?listen=1", "rpicam://?width=--listen", "rpicam://host"])
def test_it_can_be_asked_for_nothing_but_a_picture(url):
    with pytest.raises(OculoError, match="whole numbers"):
        check_url(url)
