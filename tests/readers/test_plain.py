import io
import re
import unicodedata

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo.options.reading import ReadOptions
from oculo_analysis.readers import read_study, to_csv
from oculo_analysis.readers.tabular import text as source
from tests.readers.files import PLAIN, fixations, notes, rows, write

HEADER, BODY = PLAIN.split("\n", 1)
EUROPEAN = re.sub(r"(\d)\.(\d)", r"\1,\2", PLAIN.replace(",", ";"))
SPELLINGS = {
    "semicolons and decimal commas": EUROPEAN,
    "thousands with decimals": EUROPEAN.replace("1250", "1.250,0"),
    "spaced thousands": EUROPEAN.replace("1250", "1\u202f250"),
    "tabs": PLAIN.replace(",", "\t"),
    "byte order mark": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "letter case": f"{HEADER.upper()}\n{BODY}",
    "headers as words": PLAIN.replace("duration_ms", "Duration (ms)"),
    "padded": PLAIN.replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', PLAIN),
    "empty rows": PLAIN.replace("\n", "\n\n,,,,,,\n  \n"),
    "title": "Rod study, spring\n\n" + PLAIN,
    "trailing separator on rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "a note with a line break": f"{HEADER},note\n" + BODY.replace("\n", ',"fussy,\nthen fine"\n', 1),
    "two files joined": PLAIN.replace("Zoë", f"{HEADER}\nZoë"),
    "decomposed accent": unicodedata.normalize("NFD", PLAIN),
    "trials as floats": re.sub(r"(?m)^([^,]+,\d+),", r"\1.0,", PLAIN),
    "typeset minus": PLAIN.replace("-4.5", "−4.5"),
}


def test_reads_what_the_file_says(tmp_path):
    found = fixations(write(tmp_path, PLAIN))
    assert list(found)[:7] == ["participant", "trial", "stimulus", "onset_ms", "duration_ms", "x", "y"]
    assert rows(found, *list(found)[:7], "order") == [
        ("007", "1", "a.png", 0, 200, 10.5, 20.25, 1),
        ("007", "1", "a.png", 220, 1250, 30.5, -4.5, 1),
        ("007", "2", "a.png", 10, 300, 50, 60, 2),
        ("007", "10", "b.png", 0, 400, 70, 80, 3),
        ("Zoë", "1", "a.png", 5, 210, 11, 21, 1),
    ]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_another_spelling_gives_the_same_result(tmp_path, spelling):
    assert fixations(write(tmp_path, SPELLINGS[spelling], "other.xls")).equals(
        fixations(write(tmp_path, PLAIN))
    )


def test_workbook_and_dataframe_give_the_same_result(tmp_path):
    table = pd.read_csv(io.StringIO(PLAIN), dtype={"participant": str})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Rod study"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Gaze", index=False, startrow=2, startcol=1)
    expected = fixations(write(tmp_path, PLAIN))
    assert fixations((tmp_path / "book.xlsx").rename(tmp_path / "book.csv")).equals(expected)
    assert fixations(table).equals(expected)
    assert fixations(table.set_index(["participant", "trial"])).equals(expected)


def test_each_sheet_can_be_a_participant(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for x, name in enumerate(["Ann", "Bo"], start=10):
            pd.DataFrame({"x": [x], "y": 5, "duration_ms": 200}).to_excel(book, sheet_name=name, index=False)
    assert rows(fixations(tmp_path / "book.xlsx"), "participant", "x") == [("Ann", 10), ("Bo", 11)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",50,", ",abc,", "line 6, column x: 'abc' is not a number"),
        (",50,", ",inf,", "line 6, column x: 'inf' is not a finite number"),
        (",300,", ",,", "line 6, column duration_ms: the value is missing"),
        (",300,", ",-300,", "line 6, column duration_ms: a duration can't be negative"),
        (",300,", ',"1,300",', "line 6, column duration_ms: '1,300' may use ',' for thousands"),
        (",50,", ",50,5,", "line 6 has more cells than the 7 headers"),
        ("007,2,", ",2,", "line 6, column participant: the value is missing"),
        ("007,2,", '"007,2,', "line 6 opens a quotation mark"),
        ("1,a.png,30.5", "1,b.png,30.5", "line 5, column stimulus: 'b.png' follows 'a.png' within one trial"),
        (",220\n", ",0\n", "line 5, column onset_ms: two fixations of one trial start at this time"),
        ("Zoë,1", HEADER.replace("x,y", "y,x") + "\nZoë,1", "line 8, column x: a second header"),
        (",210,5\n", ",210,5\nTotal,15,,172,177,2360,235\n\n", "line 9 is a row of totals"),
    ],
)
@pytest.mark.parametrize("block_chars", [60, source.BLOCK_CHARS])
def test_a_bad_value_is_named(tmp_path, monkeypatch, block_chars, old, new, message):
    monkeypatch.setattr(source, "BLOCK_CHARS", block_chars)
    with pytest.raises(OculoError, match=re.escape(f"gaze.csv, {message}")):
        fixations(write(tmp_path, "Title\n\n" + PLAIN.replace(old, new)))


def test_points_that_may_mark_thousands_are_refused(tmp_path):
    with pytest.raises(OculoError, match=r"line 3, column duration_ms: '1\.250' may use"):
        fixations(write(tmp_path, "x;y;duration_ms\n10;20;200\n30;40;1.250\n"))
    assert list(fixations(write(tmp_path, "x\ty\tduration_ms\n100.125\t200.250\t200\n")).x) == [100.125]


@pytest.mark.parametrize("lost", [".,.", "-1,-1", ",", "NaN,60", "-99,60"])
def test_a_lost_position_is_left_out_and_counted(tmp_path, lost):
    gaze = read_study(write(tmp_path, PLAIN.replace("50,60", lost)), ReadOptions(missing=[-99]))
    assert rows(gaze.dropped, "participant", "reason", "fixations") == [("007", "without a position", 1)]
    assert list(gaze.fixations.trial) == ["1", "1", "10", "1"]
    assert list(gaze.trials.trial) == ["1", "2", "10", "1"]


def test_other_headers_need_mapping(tmp_path):
    path = write(tmp_path, "kid,pic,PosX,PosY,Len\nA,a.png,10,20,200\nA,a.png,5,6,100\nA,b.png,30,40,300\n")
    with pytest.raises(OculoError, match=r"no column 'x' or 'y'.*kid, pic, PosX.*--column x=NAME"):
        fixations(path)
    with pytest.raises(OculoError, match="--column duration_ms=NAME"):
        fixations(path, columns={"x": "PosX", "y": "PosY"})
    columns = {"x": "posx", "y": "PosY", "duration": "Len", "participant": "kid", "stimulus": "pic"}
    found = fixations(path, columns=columns)
    assert rows(found, "participant", "trial", "onset_ms") == [("A", "1", 0), ("A", "1", 200), ("A", "2", 0)]
    with pytest.raises(OculoError, match="no column 'Triall'"):
        fixations(path, columns=columns | {"trial": "Triall"})


@pytest.mark.parametrize(("unit", "value"), [("s", 0.25), ("us", 250_000)])
def test_other_time_units_are_never_read_as_milliseconds(tmp_path, unit, value):
    def table(duration, onset):
        return write(tmp_path, f"x,y,{duration},{onset}\n10,20,{value},{value * 2}\n")

    with pytest.raises(OculoError, match=f"--time-unit {unit}"):
        fixations(table("duration_ms", "onset_ms"))
    for found in (
        fixations(table("duration_ms", "onset_ms"), time_unit=unit),
        fixations(table(f"duration [{unit}]", f"onset_{unit}")),
        fixations(table("duration", "onset")),
    ):
        assert rows(found, "duration_ms", "onset_ms") == [(250, 500)]
    assert "going by its values" in notes(table("duration", "onset"))


def test_fractions_are_never_read_as_pixels(tmp_path):
    path = write(tmp_path, "x,y,duration_ms\n0.5,0.25,200\n")
    with pytest.raises(OculoError, match="--units fraction"):
        fixations(path)
    assert rows(fixations(path, units="fraction"), "x", "coordinates") == [(0.5, "screen_fraction")]
    assert rows(fixations(path, units="fraction", screen="800x600"), "x", "y") == [(400, 150)]
    with pytest.raises(OculoError, match="no fractions"):
        fixations(write(tmp_path, PLAIN), units="fraction")


def test_two_eyes_are_never_pooled(tmp_path):
    lines = [
        f"{10 + n},20,{200 + late},{n * 250 + late},{eye}" for n in range(4) for late, eye in enumerate("LR")
    ]
    path = write(tmp_path, "\n".join(["x,y,duration_ms,onset_ms,side", *lines]))
    with pytest.raises(OculoError, match="two eyes are pooled"):
        fixations(path)
    assert rows(fixations(path, columns={"eye": "side"}), "eye", "duration_ms") == [("right", 201)] * 4
    assert rows(fixations(path, columns={"eye": "side"}, eye="left"), "duration_ms") == [(200,)] * 4


def test_trials_keep_their_order_unless_sorted_as_text(tmp_path):
    def order(*names):
        return list(fixations(pd.DataFrame({"trial": names, "x": 5, "y": 5, "duration_ms": 200})).trial)

    assert order(3, 10, 2) == ["3", "10", "2"]
    assert order(1, 10, 2) == ["1", "2", "10"]


def test_another_encoding_is_named_or_given(tmp_path):
    for encoding in ("cp1252", "utf-16"):
        path = write(tmp_path, PLAIN, encoding=encoding)
        with pytest.raises(OculoError, match=f"not UTF-8 text.*--encoding {encoding}"):
            fixations(path)
        assert fixations(path, encoding=encoding).participant.iloc[-1] == "Zoë"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"SR_RESEARCH_1000FILE\n", "edf2asc"),
        (b"PK\x03\x04junk", "damaged"),
        (b"Hi", "no table"),
    ],
)
def test_a_kind_that_is_not_read_is_named(tmp_path, content, message):
    (tmp_path / "gaze.csv").write_bytes(content)
    with pytest.raises(OculoError, match=message):
        fixations(tmp_path)


@settings(max_examples=25)
@given(st.text("=+-@'\",;<>/.\\ 07aé", min_size=1, max_size=6).filter(lambda name: name == name.strip()))
def test_any_name_comes_back_as_it_went_in(name):
    table = pd.DataFrame({"participant": [name, "b"], "x": -5.5, "y": 2, "duration_ms": 200})
    assert list(fixations(table).participant) == [name, "b"]


def test_csv_holds_no_formula_and_leaves_numbers_alone():
    table = pd.DataFrame({"name": ["=1+1", "@a", "-x", "-5", "<b>x</b>", "'=1", None], "x": -1.5})
    lines = ["name,x", "'=1+1,", "'@a,", "'-x,", "-5,", "<b>x</b>,", "''=1,", ","]
    assert to_csv(table).replace("-1.5", "").splitlines() == lines
    assert to_csv(table).count(",-1.5\n") == len(table)
