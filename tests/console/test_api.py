"""The HTTP API against a whole running system: its manual, its routes, and schemathesis."""

import itertools
import json
import os
import re
import subprocess
from dataclasses import replace

import cv2
import jinja2
import pytest
import schemathesis
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode, checks

from oculo_sim import presets, world
from oculo_sim.head import SimulatedHead
from tests.harness.console import HEAD, Console, running
from tests.harness.jobs import QUICK, write_study
from tests.harness.waiting import until

pytestmark = pytest.mark.ci

CASES = 5
"""For each route, valid and invalid alike."""


@pytest.fixture(scope="module")
def started(tmp_path_factory, test_data):
    rig = replace(presets.preset("zoom"), fps=20, zoom_s=0.3, drives=False, speed_deg_s=600)
    head, home = SimulatedHead(rig, world.load("generated")), tmp_path_factory.mktemp("home")
    with running(home, "console", "analysis", "worker", head=head, models=test_data / "models") as started:
        assert started.client.learn(moves=18).good
        yield started


@pytest.fixture
def console(started):
    started.reset()
    return Console(started.ready().console_url)


@pytest.fixture
def manual(request):
    return (request.config.rootpath / "docs/http-api.md").read_text("utf-8")


def block(manual, language):
    return re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1]


def test_the_manuals_curl_commands_run(started, console, manual, tmp_path):
    point = started.head.direction_of((400, 200))
    variables = os.environ | {"CONSOLE": console.url, "TOKEN": console.token}
    printed = subprocess.check_output(
        ["bash", "-ec", block(manual, "sh")], env=variables, cwd=tmp_path, text=True
    )
    looked, moved, status = json.loads(f"[{printed.replace('}{', '},{')}]")
    assert (looked["fixated"], moved["degrees"]) == (True, pytest.approx((-10, 0), abs=0.3))
    assert (status["stopped"], status["following"]) == (False, None)
    assert cv2.imread(tmp_path / "frame.jpg").shape == (240, 320, 3)
    lens = cv2.FileStorage(tmp_path / "lens.yaml", cv2.FILE_STORAGE_READ)
    assert lens.getNode("camera_matrix").mat().shape == (3, 3)
    until(lambda: started.client.go_to_preset("Lectern"))
    assert started.head.miss_px(point) < 8
    assert console.order("move", tlit=1).json == json.loads(block(manual, "json"))


def test_the_manuals_requests_for_home_assistant_and_stream_deck_work(started, console, manual):
    started.client.save_preset("Lectern")
    for action in yaml.safe_load(block(manual, "yaml").replace("!secret", ""))["rest_command"].values():
        payload = jinja2.Template(action["payload"]).render(name="Lectern", detector="green")
        assert (
            console.ask(action["url"].partition(":7423")[2], payload, action["method"].upper()).status < 300
        )
    assert started.client.status().following == "green"
    keys = re.findall(r"\| `(\S+)` \| `(\{.*\})` \|", manual)
    assert [console.ask(f"{HEAD}/{route}", body).status for route, body in keys] == [200, 200, 204, 204, 204]
    assert started.client.status().stopped


def test_the_manual_names_every_route(console, manual):
    for path in console.ask("/api/v1/openapi.json").json["paths"]:
        route = path.removeprefix("/api/v1").removeprefix("/heads/{head}")
        assert route.startswith("/studies") or f"{route.format(job='ID', name='NAME')}`" in manual


def test_a_map_goes_out_and_comes_back_and_a_box_zooms(started, console):
    saved, fields = console.ask(f"{HEAD}/map").body, console.ask(f"{HEAD}/map/fields").json
    assert "distortion_model" in yaml.safe_load(console.ask(f"{HEAD}/map?as=ros").body)
    assert console.order("map/reset").status == 204
    assert console.ask(f"{HEAD}/map/fields").json["fields"] == []
    assert console.ask(f"{HEAD}/map", b"\xef\xbb\xbf" + saved, "PUT").status == 204
    assert len(console.ask(f"{HEAD}/map/fields").json["fields"]) == len(fields["fields"])
    assert console.order("look", x=300, y=200, box=[320, 100]).json["fixated"]
    assert started.head.rig.magnification(started.head.zoom) == pytest.approx(2, rel=0.06)
    assert console.order("zoom", factor=1).json["reached"]
    assert started.head.zoom == 0


def test_a_mistyped_head_is_not_found(console):
    reply = console.ask("/api/v1/heads/defualt/home", {})
    assert (reply.status, reply.json["message"]) == (404, "There is no head 'defualt'. Oculo knows: default.")


def test_the_onvif_login_says_how_to_turn_the_server_on(console):
    reply = console.ask(f"{HEAD}/onvif")
    assert (reply.status, "OCULO_ONVIF_LISTEN" in reply.json["message"]) == (404, True)


def test_schemathesis_finds_no_server_error_and_no_undescribed_kind_of_reply(started, console, tmp_path):
    token = {"Authorization": f"Bearer {console.token}"}
    schema = schemathesis.openapi.from_url(f"{console.url}/api/v1/openapi.json", headers=token)
    wanted = [
        checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
    ]
    learned, accepted = started.client.export_map(), set()
    gaze, stimuli = write_study(tmp_path)
    job = started.client.jobs.submit([gaze], stimuli, options=QUICK)
    study = console.ask("/api/v1/studies", {}).json["id"]
    known = {"head": "default", "job": job.id, "study": study}

    def try_out(operation, mode):
        @settings(max_examples=CASES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            """The first of each kind keeps its made-up names. The others reach a real head, job or study."""
            if next(sent):
                case.path_parameters |= {name: known[name] for name in case.path_parameters if name in known}
                case.headers.pop("Oculo-Clock", None)
            if case.path.endswith("/learn") and mode == GenerationMode.POSITIVE:
                case.body = (case.body if isinstance(case.body, dict) else {}) | {"moves": 1}
            if case.call_and_validate(headers=token, checks=wanted).status_code < 300:
                accepted.add(operation.label)

        sent = itertools.count()
        send()

    operations = [found.ok() for found in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda each: (each.method == "delete", -len(each.path))):
        for mode in GenerationMode:
            try_out(operation, mode)
        started.client.resume()
        if not started.client.status().fields:
            started.client.import_map(learned)
    assert {f"POST /api/v1/heads/{{head}}/{name}" for name in ("zoom", "move", "jog", "stop")} <= accepted
