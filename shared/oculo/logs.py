"""Logging, with no password in it."""

import logging
import re

# Greedy up to the last "@", since people leave "@" and "/" unescaped in passwords.
_CREDENTIALS = re.compile(r"(?<=://)([^\s:/@]*):\S*@")
_QUERY_SECRET = re.compile(r"\b(password|passwd|pass|pwd|token|secret|auth)=[^\s&'\"]*", re.IGNORECASE)


def redact(text: str) -> str:
    """Hides the password of each URL in `text`."""
    return _QUERY_SECRET.sub(r"\1=***", _CREDENTIALS.sub(r"\1:***@", text))


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def start(process_name: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting(f"%(asctime)s {process_name:8} %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("oculo", f"oculo_{process_name}", "oculo_analysis", "oculo_cli"):
        logging.getLogger(package).setLevel(logging.INFO)
