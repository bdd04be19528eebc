"""Logins as zeep and requests write them, against the authenticator in virtual time."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from requests.auth import HTTPDigestAuth
from requests.utils import parse_dict_header
from zeep.wsse.username import UsernameToken

from oculo_onvif import soap
from oculo_onvif.authentication import WINDOW_S, Authenticator, NotAuthorized
from oculo_onvif.soap import Fault

NOW_S = 1_800_000_000


@pytest.fixture
def authenticator():
    return Authenticator("oculo", "sesame", NOW_S - 1000)


def token(user="oculo", password="sesame", created_s=NOW_S, digest=True):
    envelope, created = soap.env.Envelope(soap.env.Body()), datetime.fromtimestamp(created_s, UTC)
    UsernameToken(user, password, use_digest=digest, created=created).apply(envelope, {})
    return soap.child(envelope, "Header/Security/UsernameToken")


def digests(authenticator, password="sesame"):
    (client := HTTPDigestAuth("oculo", password)).init_per_thread_state()
    client._thread_local.chal = parse_dict_header(
        authenticator.challenge(NOW_S, False).removeprefix("Digest ")
    )
    return lambda: client.build_digest_header("POST", "http://box/onvif/ptz")


def test_a_token_is_good_once(authenticator):
    authenticator.check_token(used := token(created_s=NOW_S + WINDOW_S), NOW_S)
    for later_s in (0, WINDOW_S, 2 * WINDOW_S, 2 * WINDOW_S + 1):
        with pytest.raises(NotAuthorized):
            authenticator.check_token(used, NOW_S + later_s)
    with pytest.raises(NotAuthorized, match="clocks"):
        Authenticator("oculo", "sesame", NOW_S + 5).check_token(token(), NOW_S + 5)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"user": "admin"}, "wrong"),
        ({"password": "sésame"}, "wrong"),
        ({"digest": False}, "tls_insecure"),
        ({"created_s": NOW_S - 600}, "600 s from the server's"),
    ],
)
def test_a_bad_token_is_refused_with_the_cause(authenticator, wrong, words):
    with pytest.raises(NotAuthorized, match=words):
        authenticator.check_token(token(**wrong), NOW_S)


def test_a_digest_is_good_once_for_its_own_request_and_server(authenticator):
    header = digests(authenticator)
    authenticator.check_digest(used := header(), "POST", "/onvif/ptz", NOW_S)
    authenticator.check_digest(header(), "POST", "/onvif/ptz", NOW_S)
    for checker, given_, target, now_s, stale in [
        (authenticator, used, "/onvif/ptz", NOW_S, True),
        (authenticator, header(), "/onvif/ptz", NOW_S + WINDOW_S, True),
        (Authenticator("oculo", "sesame", NOW_S), header(), "/onvif/ptz", NOW_S, True),
        (authenticator, header(), "/onvif/media", NOW_S, False),
        (authenticator, digests(authenticator, "guess")(), "/onvif/ptz", NOW_S, False),
    ]:
        with pytest.raises(NotAuthorized) as refused:
            checker.check_digest(given_, "POST", target, now_s)
        assert (refused.value.challenge, refused.value.stale) == (True, stale)


@given(st.text(), st.sampled_from(["Username", "Password", "Nonce", "Created"]))
def test_any_other_text_in_a_login_is_refused_in_good_xml(text, part):
    authenticator, altered = Authenticator("oculo", "sesame", NOW_S), token()
    soap.child(altered, part).text = soap.legal(f"x{text}")
    with pytest.raises(Fault):
        authenticator.check_token(altered, NOW_S)
    with pytest.raises(Fault):
        authenticator.check_digest(f"Digest {part}={text}", "POST", "/", NOW_S)
    assert etree.fromstring(soap.serialise(Fault(text, "Action").element())) is not None
