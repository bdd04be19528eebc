"""Checks a request's login, by WS-UsernameToken or by HTTP Digest, and lets each be used once."""

import base64
import hashlib
import hmac
import secrets
from collections import OrderedDict
from datetime import UTC, datetime
from urllib.request import parse_http_list, parse_keqv_list

from oculo_onvif import soap
from oculo_onvif.soap import Element, Fault

REALM = "Oculo"
WINDOW_S = 120
"""How far a token's time may be from ours, and how long a Digest nonce lasts."""
MOST_REMEMBERED = 250_000
"""About a thousand requests a second."""


class NotAuthorized(Fault):
    def __init__(self, reason: str, challenge: bool = False, stale: bool = False) -> None:
        super().__init__(f"Sender not Authorized. {reason}", "NotAuthorized")
        self.challenge, self.stale = challenge, stale
        """Whether to invite HTTP Digest, and whether only its nonce was wrong."""


class Authenticator:
    """It has no clock of its own. Times are seconds since 1970."""

    def __init__(self, user: str, password: str, started_s: float) -> None:
        self._user, self._password, self._started_s = user, password, int(started_s)
        self._nonce_key = secrets.token_bytes(32)
        self._used: OrderedDict[bytes, float] = OrderedDict()
        """Each proof that has been accepted, and when it may be forgotten."""

    def challenge(self, now_s: float, stale: bool) -> str:
        nonce = self._nonce(f"{int(now_s)}-{secrets.token_hex(8)}")
        return f'Digest realm="{REALM}", qop="auth", algorithm=MD5, nonce="{nonce}"' + ", stale=true" * stale

    def check_token(self, token: Element, now_s: float) -> None:
        password, created = soap.child(token, "Password"), soap.text(token, "Created")
        if password is None or not password.get("Type", "").endswith("#PasswordDigest"):
            raise NotAuthorized("Send the password as a digest. In Frigate, leave tls_insecure off.")
        try:
            nonce = base64.b64decode(soap.text(token, "Nonce"))
            moment = datetime.fromisoformat(created)
            created_s = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            raise NotAuthorized("The token needs a Nonce and a Created time.") from None
        proof = base64.b64encode(hashlib.sha1(nonce + (created + self._password).encode()).digest())
        self._compare(soap.text(token, "Username"), soap.text(token, "Password"), proof)
        # What was used before a restart has been forgotten.
        if not max(now_s - WINDOW_S, min(self._started_s, now_s - 1)) <= created_s <= now_s + WINDOW_S:
            raise NotAuthorized(
                f"The token's time is {abs(now_s - created_s):.0f} s from the server's. Set both clocks, "
                "or in Frigate set ignore_time_mismatch."
            )
        if not self._is_new(proof, now_s):
            raise NotAuthorized("This token has been used before.")

    def check_digest(self, header: str, method: str, target: str, now_s: float) -> None:
        scheme, _, rest = header.partition(" ")
        try:
            given = parse_keqv_list(parse_http_list(rest)) if scheme.lower() == "digest" else {}
            user, nonce, count, theirs = (given[name] for name in ("username", "nonce", "nc", "cnonce"))
        except (ValueError, LookupError):
            raise NotAuthorized("`oculo onvif` gives the user and the password.", challenge=True) from None
        login, request = _md5(self._user, REALM, self._password), _md5(method, target)
        proof = _md5(login, nonce, count, theirs, "auth", request).encode()
        self._compare(user, given.get("response", "").lower(), proof, challenge=True)
        stamp = nonce.rpartition("-")[0]
        ours = hmac.compare_digest(nonce.encode(), self._nonce(stamp).encode())
        if not (ours and abs(now_s - int(stamp.partition("-")[0])) < WINDOW_S and self._is_new(proof, now_s)):
            raise NotAuthorized("That nonce is too old, or has been used.", challenge=True, stale=True)

    def _compare(self, user: str, given: str, proof: bytes, challenge: bool = False) -> None:
        if not (hmac.compare_digest(given.encode(), proof) and user == self._user):
            raise NotAuthorized("The user or the password is wrong.", challenge)

    def _nonce(self, stamp: str) -> str:
        return f"{stamp}-{hmac.digest(self._nonce_key, stamp.encode(), 'sha256')[:12].hex()}"

    def _is_new(self, proof: bytes, now_s: float) -> bool:
        while self._used and next(iter(self._used.values())) < now_s:
            self._used.popitem(last=False)
        if proof in self._used:
            return False
        if len(self._used) >= MOST_REMEMBERED:
            raise Fault("Too many requests. Send fewer.", "Action", by_sender=False)
        self._used[proof] = now_s + 2 * WINDOW_S
        return True


def _md5(*parts: str) -> str:
    return hashlib.md5(":".join(parts).encode()).hexdigest()
