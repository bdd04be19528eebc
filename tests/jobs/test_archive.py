import io
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oculo.errors import OculoError
from oculo.storage import archive


def zipped(*names):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as file:
        for name in names:
            file.writestr(name, b"text")
    return buffer


def test_files_come_back_under_their_names(tmp_path):
    (source := tmp_path / "source.csv").write_bytes(b"x,y\n" * 10_000)
    buffer = io.BytesIO()
    assert archive.pack({"gaze/é ü/1.csv": source}, buffer) < 1000
    assert archive.unpack(buffer, tmp_path / "out") == [tmp_path / "out/gaze/é ü/1.csv"]
    assert (tmp_path / "out/gaze/é ü/1.csv").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("name", ["../beside", "gaze/../../beside", "{folder}/beside", "../out2/file", "."])
def test_a_name_outside_the_folder_is_refused_before_anything_is_written(name, tmp_path):
    with pytest.raises(OculoError, match="outside its folder"):
        archive.unpack(zipped("fine", name.format(folder=tmp_path)), tmp_path / "out")
    assert not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from(["..", ".", "a", "out", "..\\a", "C:", "a/"]), min_size=1, max_size=4))
def test_no_name_writes_outside_the_folder(tmp_path_factory, pieces):
    top = tmp_path_factory.mktemp("top")
    folder = top / "1/2/3/4/out"
    try:
        written = archive.unpack(zipped("/".join(pieces)), folder)
    except OculoError:
        written = []
    assert [path for path in top.rglob("*") if path.is_file()] == written
    assert all(folder in path.parents for path in written)


def test_an_archive_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 7)
    with pytest.raises(OculoError, match="Split the study"):
        archive.unpack(zipped("a", "b"), tmp_path)


def test_damage_is_named(tmp_path):
    with pytest.raises(OculoError, match="damaged"):
        archive.unpack(io.BytesIO(zipped("a").getvalue()[:-9]), tmp_path)
