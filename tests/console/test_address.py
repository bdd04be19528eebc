import socket
from types import SimpleNamespace

import pytest

from oculo import settings, web
from oculo.errors import OculoError
from oculo_console.service import base_url

FILE_NAME = "console.json"


def claimed(home, **flags):
    chosen = settings.load(home=home, **flags)
    site = web.claim("console", chosen.console_listen, home)
    site.listener.close()
    return SimpleNamespace(url=base_url(chosen, site), token=site.token, port=site.port)


def test_the_address_outlasts_a_restart_and_only_its_owner_can_read_it(tmp_path):
    assert claimed(tmp_path) == claimed(tmp_path)
    assert (tmp_path / FILE_NAME).stat().st_mode & 0o077 == 0


def test_each_home_has_its_own_token(tmp_path):
    assert claimed(tmp_path / "a").token != claimed(tmp_path / "b").token


def test_a_port_that_was_taken_meanwhile_gives_way_unless_it_was_asked_for(tmp_path):
    first = web.claim("console", "127.0.0.1:0", tmp_path)
    with first.listener:
        second = claimed(tmp_path)
        assert (second.token, second.port == first.port) == (first.token, False)
        with pytest.raises(OculoError, match=r"can't listen.*OCULO_CONSOLE_LISTEN"):
            claimed(tmp_path, console_listen=f"127.0.0.1:{first.port}")


def test_the_url_is_one_that_a_browser_can_reach(tmp_path):
    assert claimed(tmp_path, console_listen="0.0.0.0:0").url.startswith(f"http://{socket.gethostname()}:")
    proxied = claimed(tmp_path, console_url="https://lab.example/oculo/")
    assert proxied.url == "https://lab.example/oculo"


@pytest.mark.parametrize("url", ["box.local:7423", "http://", "http://box/?token=mine", "http://[box"])
def test_an_outside_address_that_is_no_plain_url_is_explained(tmp_path, url):
    with pytest.raises(OculoError, match="OCULO_CONSOLE_URL"):
        claimed(tmp_path, console_url=url)


@pytest.mark.parametrize("text", ["", "\0" * 70])
def test_a_file_that_a_power_cut_has_emptied_is_replaced(tmp_path, text):
    (tmp_path / FILE_NAME).write_text(text)
    assert claimed(tmp_path).token in (tmp_path / FILE_NAME).read_text()


@pytest.mark.parametrize("text", ['{"token": ""}', '{"format": 2, "token": "%s"}' % ("s3" * 16)])
def test_a_damaged_or_newer_file_is_refused_and_left_alone(tmp_path, text):
    (tmp_path / FILE_NAME).write_text(text)
    with pytest.raises(OculoError, match="Delete it") as refusal:
        claimed(tmp_path)
    assert "s3s3" not in str(refusal.value)
    assert (tmp_path / FILE_NAME).read_text() == text
