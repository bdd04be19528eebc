"""The URLs of cameras and motors, and their passwords."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from oculo.errors import Code, OculoError
from oculo.settings import Settings

# Up to the last "@" before the query, since people leave "@", "/" and "#" unescaped in passwords.
_LOGIN = re.compile(r"([^:/?]*)(?::((?:(?!\?[\w-]+=).)*))?@(.*)")
_MAY_BE_A_PATH = re.compile(r"(\d+|.*@.*)/")


@dataclass(frozen=True)
class DeviceUrl:
    """As text it is only the scheme and the place, since a path or a query can hold a secret too."""

    scheme: str
    host: str
    """In the case in which it was typed, as it may be a serial port such as COM3."""
    port: int | None
    path: str = field(repr=False)
    query: str = field(repr=False)
    user: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, text: str, password: str | None = None) -> "DeviceUrl":
        """`password` serves where the URL names a user and has none."""
        scheme, found, rest = text.strip().partition("://")
        if not found or not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*", scheme):
            raise OculoError("A URL starts with its kind, as in rtsp://… or visca+tcp://…", Code.INVALID)
        user = ""
        if login := _LOGIN.fullmatch(rest):
            if _MAY_BE_A_PATH.match(login[2] or ""):
                raise OculoError(
                    "It is unclear where the URL's password ends. Write / in a password as %2F, and @ in a "
                    "path as %40; or give the password in OCULO_PASSWORD.",
                    Code.INVALID,
                )
            user, password, rest = unquote(login[1]), unquote(login[2] or "") or password, login[3]
        try:
            parts = urlsplit(f"//{rest}", allow_fragments=False)
            port = parts.port
            (parts.hostname or "").encode("idna")
        except ValueError:
            port = 0
        if port == 0 or re.search(r"[\x00-\x20]", parts.netloc):
            raise OculoError(
                f"The {scheme}:// URL needs a host, or HOST:PORT with a port number.", Code.INVALID
            )
        host = re.sub(r":\d*$", "", parts.netloc).strip("[]")
        return cls(scheme.lower(), host, port, parts.path, parts.query, user, (user and password) or "")

    def __str__(self) -> str:
        return f"{self.scheme}://{self._place or self.path}"

    @property
    def serial_port(self) -> str:
        """Both scheme:///dev/ttyUSB0 and scheme://COM3 name one, and so does scheme://dev/ttyUSB0."""
        if not (self.host or self.path):
            raise OculoError(f"Name the serial port, as in {self.scheme}:///dev/ttyUSB0.", Code.INVALID)
        return unquote(f"/{self.host}{self.path}" if self.host and self.path else self.host or self.path)

    def require_host(self) -> None:
        if not self.host:
            raise OculoError(f"Name the camera, as in {self.scheme}://192.168.1.20.", Code.INVALID)

    def whole(self, *, login: bool = False) -> str:
        """For the library that connects, and never for a message."""
        user = f"{quote(self.user, '')}:{quote(self.password, '')}@" if login and self.user else ""
        target = quote(self.path + (f"?{self.query}" if self.query else ""), "%/?&=:@!$'()*+,;[]")
        return f"{self.scheme}://{user}{self._place}{target}"

    @property
    def _place(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")


def password(settings: Settings) -> str | None:
    """The password that the settings keep apart from the URLs, if any."""
    if settings.password:
        return settings.password.get_secret_value()
    if not settings.password_file:
        return None
    try:
        return settings.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError):
        raise OculoError(
            f"Can't read {settings.password_file}. It should hold the camera's password, in UTF-8.",
            Code.INVALID,
        ) from None
