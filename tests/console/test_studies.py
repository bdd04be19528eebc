"""From a drop of files to a report, with a real queue and worker: in Chromium, and under schemathesis."""

import cv2
import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from playwright.sync_api import expect
from schemathesis import GenerationMode, checks

from oculo.messages.console import GetConsoleAddress
from tests.harness.browser import DEVICES, Tab
from tests.harness.console import Console
from tests.harness.jobs import TABLES, running_queue, tables, write_study
from tests.harness.studies import STUDIES, StudyInConsole, drop
from tests.harness.system import oculo
from tests.harness.waiting import until
from tests.readers import writers

pytestmark = pytest.mark.ci

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def queue(tmp_path_factory):
    with running_queue(tmp_path_factory.mktemp("home"), ["broker", "analysis", "worker", "console"]) as queue:
        until(lambda: queue.jobs.overview().workers)
        yield queue


@pytest.fixture(scope="module")
def url(queue):
    return until(lambda: queue.bus.call(GetConsoleAddress()).url)


@pytest.fixture
def visit(url, browser):
    tabs = []

    def visit(device="desktop"):
        context = browser.new_context(**DEVICES[device])
        tabs.append(tab := Tab(context, url.replace("/?", "/studies?"), touch=device == "phone"))
        tab.page.on("dialog", lambda dialog: dialog.accept())
        tab.shows("#limits", "20,000 files and 8 GiB")
        return tab

    yield visit
    for tab in tabs:
        tab.page.context.close()
        assert tab.faults == []


def tobii_study(folder):
    """Three simulated people as Tobii Pro Lab exports them, and the three pictures that they saw."""
    random = np.random.default_rng(0)
    (stimuli := folder / "stimuli").mkdir()
    for number, name in enumerate(["ann", "bo", MARKUP], start=1):
        writers.pro_lab(writers.simulated_study(random, 1000), folder / "exports", lambda first, *_: first)
        (folder / "exports/p1.tsv").rename(folder / f"exports/{name}.tsv")
        picture = cv2.resize(random.integers(0, 256, (9, 12, 3), np.uint8), writers.STIMULUS.tolist())
        cv2.imwrite(str(stimuli / f"s{number}.png"), picture)
    return folder / "exports", stimuli


def is_ready(tab):
    expect(tab["body"]).to_have_attribute("data-state", "ready", timeout=120_000)


def set_option(tab, name, text):
    tab[f"details:has(#option-{name})"].evaluate("section => section.open = true")
    tab[f"#option-{name}"].fill(text)


def set_column(tab, column, text, where, equals):
    tab["#filter-column"].select_option(where)
    tab["#filter-value"].fill(equals)
    tab["#fill-column"].select_option(column)
    tab["#fill-value"].fill(text)
    tab["#fill-rows"].click()


def downloaded(tab, button):
    with tab.page.expect_download() as download:
        tab.press(button)
    return download.value.path()


def test_a_tobii_export_and_its_stimuli_become_the_report_that_the_command_gives(visit, queue, tmp_path):
    exports, stimuli = tobii_study(tmp_path)
    tab = visit()
    drop(tab, exports)
    tab.shows("#read .outcome", "The trials show 's1.png', 's2.png', 's3.png'. Add them to the files.")
    tab.shows("#notes", "Tobii Pro Lab (3 files)")
    tab.shows("#participants", MARKUP)
    drop(tab, *stimuli.iterdir())
    is_ready(tab)

    tab["#participant"].select_option("ann")
    tab["#trial"].select_option("2")
    ann = writers.simulated_study(np.random.default_rng(0), 1000).query("trial == 2")
    points = " ".join(f"{x:g},{y:g}" for x, y in zip(ann.x, ann.y, strict=True))
    expect(tab["#scanpath polyline"]).to_have_attribute("points", points)
    decoded_width = "async shown => { await shown.decode(); return (await createImageBitmap(shown)).width; }"
    assert tab["#scanpath image"].evaluate(decoded_width) == 640

    set_column(tab, "phase", "test", where="trial", equals="3")
    set_column(tab, "group", "=older", where="participant", equals="bo")
    for name, text in {"runs": "1", "epochs": "3", "hidden": "8"}.items():
        set_option(tab, name, text)
    tab.shows("#participants", "=older")
    is_ready(tab)
    tab.press("Queue the analysis")
    expect(tab["#jobs .state"]).to_have_text("Done", timeout=200_000)
    with tab.page.context.expect_page() as report:
        tab.page.get_by_role("link", name="Report").click()
    expect(report.value.locator("body")).to_contain_text("Tobii Pro Lab")
    report.value.close()

    design = tmp_path / "design.csv"
    design.write_text("participant,trial,phase,group\n,3,test,\nbo,,,=older\n")
    flags = "--stimuli", stimuli, "--design", design, "--runs", 1, "--epochs", 3, "--hidden", 8
    oculo(queue.home, "analyze", exports, *flags, "--out", tmp_path / "out")
    assert [downloaded(tab, name).read_bytes() for name in TABLES] == tables(tmp_path / "out")


def test_on_a_phone_a_bad_file_is_named_with_its_cause_and_can_be_removed(visit, tmp_path):
    gaze, stimuli = write_study(tmp_path)
    (gaze / "p9.csv").write_text("trial,stimulus,x,y,duration_ms\n1,a.png,5,5,200\n1,a.png,<b>,7,200\n")
    tab = visit("phone")
    tab["#picked-files"].set_input_files([*gaze.iterdir(), *stimuli.rglob("*.png")])
    tab.shows("#read .outcome", "p9.csv, line 3, column x: '<b>' is not a number")
    expect(tab["#analyze"]).to_be_disabled()
    tab["#file-summary"].tap()
    tab.press("Remove p9.csv")
    is_ready(tab)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 320
    tab.press("Delete this study")
    expect(tab["#study"]).to_have_value("")
    expect(tab["#study"]).not_to_contain_text("a.png")


def test_a_message_leads_to_the_option_that_mends_it(visit, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((480, 640), np.uint8))
    rows = [f"a.png,{x},{y},200" for x in (-200, -100, 100, 200) for y in (-100, 100)]
    (tmp_path / "gaze.csv").write_text("\n".join(["stimulus,x,y,duration_ms", *rows]))
    tab = visit()
    tab["#picked-folder"].set_input_files(tmp_path)
    tab.shows("#read .outcome", "100% would be with “Origin” centre")
    tab["#read .outcome a"].first.click()
    tab[":focus"].select_option("centre")
    is_ready(tab)


def test_edits_outlast_a_reload_and_a_console_that_dies_while_they_are_typed(visit, queue, tmp_path):
    tab = visit()
    drop(tab, *write_study(tmp_path))
    is_ready(tab)
    console = queue.process("console")
    console.suspend()
    tab.page.get_by_label("group, line 2", exact=True).fill("younger")
    tab.page.get_by_label("phase, line 4", exact=True).evaluate(
        """(cell, text) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", text);
            cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
        }""",
        "test\tyounger\r\nskip\tyounger\r\n",
    )
    set_option(tab, "runs", "0")
    console.kill()
    tab.shows("#participants", "younger")
    tab.page.reload()
    is_ready(tab)
    tab.shows("#file-summary", "2 gaze files, 2 stimuli")
    expect(tab["#option-runs"]).to_have_value("0")
    expect(tab.page.get_by_label("phase, line 5", exact=True)).to_have_value("skip")
    expect(tab["#participants tr"].first.locator("td")).to_have_text(["p0", "younger", "3", "0", "24"])

    corrected = downloaded(tab, "Download").read_bytes().replace(b"younger", b"older")
    (tmp_path / "design (1).csv").write_bytes(corrected)
    drop(tab, tmp_path / "design (1).csv")
    tab.shows("#participants", "older")
    tab.shows("#design-source", "This is design (1).csv")


def test_schemathesis_finds_no_server_error_in_a_real_studys_routes(url, tmp_path):
    console = Console(url)
    token = {"Authorization": f"Bearer {console.token}"}
    schema = schemathesis.openapi.from_url(f"{console.url}/api/v1/openapi.json", headers=token)
    wanted = [checks.not_a_server_error, checks.status_code_conformance, checks.content_type_conformance]
    study, accepted = StudyInConsole(console), set()
    for folder in write_study(tmp_path):
        study.add_folder(folder)
    assert study.checked()["checked"]

    def try_out(operation, mode):
        @settings(max_examples=10, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            case.path_parameters["study"] = study.id
            reply = case.call_and_validate(
                headers=token, checks=[*wanted, checks.response_schema_conformance]
            )
            if reply.status_code < 300:
                accepted.add(operation.label)

        send()

    operations = [each.ok() for each in schema.include(path_regex=f"^{STUDIES}/.").get_all_operations()]
    study.set_options(distance_cm="60")  # A wrong option: no request starts a long analysis.
    for operation in sorted(operations, key=lambda each: (each.method == "delete", -len(each.path))):
        for mode in GenerationMode:
            try_out(operation, mode)
    assert {f"{method} {STUDIES}/{{study}}/files" for method in ("GET", "PUT", "DELETE")} <= accepted
    assert study.ask("GET").status == 404
