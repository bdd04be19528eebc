"""Files that must never be seen half written, or by other users."""

import os
import secrets
import shutil
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Writes a user's file. If that fails, as on a full disk, the file that was there is unchanged."""
    if path.exists() and not path.is_file():  # Such as a pipe.
        path.write_bytes(data)
    else:
        _replace(path.resolve(), data, private=False)


def write_private(path: Path, content: str | bytes) -> None:
    """Like `write_whole`, for a file that only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    _replace(path, content.encode() if isinstance(content, str) else content, private=True)


def write_empty(path: Path) -> None:
    """Makes `path` an empty file, durably. That takes no room, so it works on a full disk."""
    with path.open("wb") as stream:
        os.fsync(stream.fileno())
    _sync_folder(path.parent)


def _replace(path: Path, data: bytes, *, private: bool) -> None:
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
            if path.exists() and not private:
                shutil.copymode(path, draft)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
