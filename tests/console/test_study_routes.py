"""How the console keeps a study's files and edits. test_studies.py takes them on to a report."""

import re
import shutil
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo.messages.console import GetConsoleAddress
from oculo.options.analysis import AnalysisOptions
from oculo.storage.preview import Cells, DesignCells
from oculo_console.studies import design, drafts, option_form, uploads
from tests.harness.console import Console
from tests.harness.studies import STUDIES, StudyInConsole
from tests.harness.system import system
from tests.harness.waiting import until


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def console(home):
    with system(home, ["broker", "console"]) as (bus, _):
        yield Console(until(lambda: bus.call(GetConsoleAddress()).url))


@pytest.fixture
def study(console):
    return StudyInConsole(console)


def test_files_are_used_as_their_names_say_until_someone_chooses(study):
    expected = {
        "lab/.hidden.csv": "unused",
        "lab/Design (2).xlsx": "design",
        "lab/README.txt": "unused",
        "lab/aois.csv": "areas",
        "lab/p1.edf": "unused",
        "lab/sub-01_recording-eye1_physio.json": "companion",
        "lab/sub-01_recording-eye1_physio.tsv.gz": "gaze",
        "pictures/<b>cat*.PNG": "stimulus",
    }
    assert [study.add(path).status for path in expected] == [204] * len(expected)
    assert study.uses() == expected
    study.ask("PATCH", "/files", {"use": "gaze"}, "lab/p1.edf")
    assert study.uses()["lab/p1.edf"] == "gaze"
    study.ask("DELETE", "/files", path="lab")
    study.add("lab/p1.edf")
    assert study.uses() == {"lab/p1.edf": "unused", "pictures/<b>cat*.PNG": "stimulus"}
    assert study.checked()["check_fault"].startswith("None of the files is an export of gaze")


def test_a_name_that_is_no_plain_path_is_refused(study, home):
    study.add("a/b.csv")
    before = sorted((home / "studies").rglob("*"))
    names = ["../draft.json", "/p.csv", "a/../../p", "a//p", "..\\p", "C:p", "a/.. /p", "p\0", "é" * 128]
    for name in [*names, "", "a/" * 16 + "p", "a", "a/b.csv/c"]:
        assert study.add(name).status == 400, name
    study.ask("DELETE", "/files", path="..")
    assert sorted((home / "studies").rglob("*")) == before


def test_an_upload_goes_to_disk_as_it_comes_and_a_broken_one_changes_nothing(study, home):
    study.add("p.csv", b"whole")
    incoming, address = home / "studies/.incoming", study.console.address
    with socket.create_connection((address.hostname, address.port)) as line:
        line.sendall(
            f"PUT {STUDIES}/{study.id}/files?path=p.csv HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {study.console.token}\r\nContent-Length: {2**22}\r\n\r\n".encode()
            + bytes(2**21)
        )
        until(lambda: [file for file in incoming.iterdir() if file.stat().st_size > 2**20])
    until(lambda: not list(incoming.iterdir()))
    assert (home / "studies" / study.id / "study/p.csv").read_bytes() == b"whole"


def test_too_large_a_file_is_refused_before_any_of_it_is_sent(study):
    study.add("p.csv")
    for name, size_bytes in {"samples.tsv": 8 * 2**30, "film.mp4": 2 * 2**30 + 1}.items():
        reply = study.ask("PUT", "/files", b"", name, **{"Content-Length": str(size_bytes)})
        assert (reply.status, "8 GiB, of which 2 GiB may be stimuli" in reply.json["message"]) == (413, True)


def test_the_counts_of_files_and_studies_and_the_disk_have_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_FILES", 1)
    monkeypatch.setattr(drafts, "MAX_DRAFTS", 1)
    kept = drafts.Drafts(tmp_path)
    draft = kept.create()
    for _ in range(2):
        (arrived := kept.scratch()).touch()
        draft.add_file("p.csv", arrived)
    with pytest.raises(OculoError, match="A study holds up to"):
        draft.uploads.check_limits("q.csv", 0)
    with pytest.raises(OculoError, match="1 studies at most"):
        kept.create()
    with pytest.raises(OculoError, match="has room for only"):
        uploads.check_disk(tmp_path, shutil.disk_usage(tmp_path).free - uploads.SPARE_BYTES // 2)


def test_a_damaged_study_spoils_no_other_and_can_be_deleted(study, home):
    other = StudyInConsole(study.console)
    study.add("p.csv")
    (home / "studies" / study.id / "draft.json").write_bytes(b"")
    names = {each["id"]: each["name"] for each in study.console.ask(STUDIES).json["studies"]}
    assert (names[study.id], names[other.id]) == ("Unreadable study", "Empty study")
    assert study.ask("DELETE").status == 204
    assert study.ask("GET").status == 404
    assert not (home / "studies" / study.id).exists()


def test_one_tab_does_not_undo_anothers_edits_unawares(study):
    version = study.get("/design")["version"]
    ours, theirs = ({"version": version, "columns": ["group", "x"], "rows": [[g, "-5"]]} for g in ["=a", "b"])
    assert [study.ask("PUT", "/design", edits).status for edits in [ours, ours, theirs]] == [200, 200, 409]
    assert study.get("/design")["rows"] == [["=a", "-5"]]
    assert study.ask("GET", "/design.csv").body.decode("utf-8-sig").split() == ["group,x", "'=a,-5"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.text("'=+-@\t\r\n\",;a1. é\ufeff"), min_size=2, max_size=2), min_size=1))
def test_any_cell_is_saved_as_typed(rows):
    table = Cells(columns=rows[0], rows=rows[1:])
    assert design.from_csv(design.to_csv(table)) == table


def test_the_trials_of_later_files_are_offered_to_an_edited_table():
    edits = design.to_csv(Cells(columns=["file", "participant", "age"], rows=[["1.tsv", "ann", "90"]]))
    drafted = Cells(columns=["file", "participant"], rows=[["ann/1.tsv", "ann"], ["bo/1.tsv", "bo"]])
    shown = design.shown_design(edits, DesignCells(given=None, drafted=drafted))
    assert shown.unlisted == [["bo/1.tsv", "bo", ""]]


def test_options_mean_what_their_flags_do_and_a_wrong_one_is_kept_and_named(study):
    typed = {"runs": " 2", "controls": "true", "columns": "x=A\n\ny=B", "px_per_degree": "30", "seed": " "}
    as_flags = AnalysisOptions.of(runs="2", controls=True, columns=["x=A", "y=B"], px_per_degree="30")
    assert option_form.parse(typed) == as_flags
    study.set_options(screen="wide")
    assert study.get()["options"] == {"screen": "wide"}
    assert "“Screen”: give the width and height" in study.get()["options_fault"]
    study.set_options(screen="", distance_cm="60")
    assert "wrong. give “Px per degree”, or else all of “Screen”" in study.get()["options_fault"]


def test_only_what_a_check_depends_on_puts_it_out_of_date(study):
    before = study.get()["inputs"]
    study.set_options(runs="3", title="Pilot")
    assert (study.get()["inputs"], study.get()["name"]) == (before, "Pilot")
    study.set_options(eye="left")
    assert study.get()["inputs"] != before


def test_every_flag_in_the_readers_messages_has_words_for_the_page():
    analysis = Path(__file__).parents[2] / "services/oculo_analysis"
    sources = [
        *analysis.glob("readers/**/*.py"),
        *analysis.glob("stimuli/*.py"),
        *analysis.glob("pipeline/*.py"),
    ]
    flags = {flag for file in sources for flag in re.findall(r"--[a-z][a-z-]+", file.read_text("utf-8"))}
    assert {flag for flag in flags if "--" in option_form.without_commands(flag)} == {"--out"}
    told = (
        "a--eye.csv is off. Give --origin centre, or a table (--design). `oculo design F... --out d` helps."
    )
    assert option_form.without_commands(told) == "a--eye.csv is off. Give “Origin” centre, or a table."
