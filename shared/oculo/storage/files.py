"""Files that must never be seen half written, or by other users."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO


def write_whole(path: Path, data: bytes) -> None:
    """Writes a user's file. If that fails, as on a full disk, the file that was there is unchanged."""
    if path.exists() and not path.is_file():  # Such as a pipe.
        path.write_bytes(data)
    else:
        with replacing(path.resolve(), private=False) as stream:
            stream.write(data)


def write_private(path: Path, content: str | bytes) -> None:
    """Like `write_whole`, for a file that only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with replacing(path, private=True) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def write_empty(path: Path) -> None:
    """Makes `path` an empty file, durably. That takes no room, so it works on a full disk."""
    with path.open("wb") as stream:
        os.fsync(stream.fileno())
    sync_folder(path.parent)


@contextmanager
def replacing(path: Path, *, private: bool) -> Iterator[IO[bytes]]:
    """What is written to the stream becomes `path`, if the block ends well."""
    draft = draft_of(path)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
            if path.exists() and not private:
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        if str(error.filename or draft) != str(draft):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    sync_folder(path.parent)


def draft_of(path: Path) -> Path:
    """A new, hidden name beside it."""
    return path.with_name(f".{secrets.token_hex(8)}")


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
