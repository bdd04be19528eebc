"""Oculo installed outside the checkout, with no redis-server on the PATH."""

import csv
import json
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.harness.system import environment
from tests.harness.waiting import until

pytestmark = [pytest.mark.ci, pytest.mark.timeout(900)]


def install(folder, *arguments):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", *arguments], check=True)
    return folder / "bin"


def run(scripts, home, *arguments, start=subprocess.run, **options):
    return start(
        [scripts / "oculo", *arguments], env=environment(home, PATH=str(scripts)), text=True, **options
    )


def test_the_base_install_from_a_wheel_learns_and_looks(tmp_path, request):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path]
    subprocess.run([*build, request.config.rootpath], check=True)
    scripts = install(tmp_path / "venv", *tmp_path.glob("oculo-*.whl"))
    assert not list(scripts.parent.glob("lib/*/site-packages/torch"))

    def oculo(*arguments):
        return run(scripts, tmp_path / "home", *arguments, cwd=tmp_path, capture_output=True)

    up = run(scripts, tmp_path / "home", "up", "--sim", cwd=tmp_path, start=subprocess.Popen)
    try:
        until(lambda: '"ready":true' in oculo("status", "--json").stdout, 90)
        assert "The map is good" in oculo("learn").stdout
        assert json.loads(oculo("look", "90", "90", "--json").stdout)["saccades"] == 1
        until(lambda: json.loads(oculo("status", "--json").stdout)["console_url"])
        assert "'analysis' extra" in oculo("demo").stderr
    finally:
        up.terminate()
        up.wait(30)


def test_the_demo_from_a_git_url_tells_the_story_and_leaves_nothing_behind(tmp_path, request):
    scripts = install(tmp_path / "venv", "--no-deps", f"git+{request.config.rootpath.as_uri()}")
    # Borrowing the libraries saves installing torch again. Their folder's own .pth files are not read.
    [packages] = scripts.parent.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    demo = run(
        scripts, tmp_path / "home", "demo", cwd=tmp_path, start=subprocess.Popen, stdout=subprocess.PIPE
    )
    printed = "".join(demo.stdout.readline() for _ in range(2))
    children = psutil.Process(demo.pid).children(recursive=True)
    printed += demo.communicate(timeout=300)[0]
    assert demo.returncode == 0
    assert "saccades per fixation" in printed
    assert int(re.search(r"followed smoothly.* middle third .* (\d+)%", printed)[1]) >= 80
    assert len(children) >= 8
    assert not any(child.is_running() for child in children)
    assert not (tmp_path / "home").exists()
    out = Path(tmp_path, "oculo-demo")
    assert {"map.png", "saccades.png", "report.html"} <= {path.name for path in out.iterdir()}
    assert "ONVIF" not in (out / "services.log").read_text()
    trials = list(csv.DictReader((out / "trials.csv").read_text().splitlines()))
    assert len(trials) == 5
    assert all(0 < float(trial["residual_error"]) < 0.5 for trial in trials)
    salient, random = (
        pd.read_csv(folder / "participants.csv").route_bits[0] for folder in (out, out / "random")
    )
    assert salient > 0.5 > 0.1 > random
