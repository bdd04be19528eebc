"""Makes a backup, whether or not Oculo is running."""

import shutil
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from oculo import store
from oculo.errors import Code, OculoError
from oculo_cli.backup import archive, snapshot
from oculo_cli.backup.archive import Manifest
from oculo_cli.backup.layout import HomeLayout
from oculo_cli.backup.snapshot import StoredKey
from oculo_cli.private_store import FOLDERS, JOURNAL

COPY_TRIES = 10


def back_up(layout: HomeLayout, stream: IO[bytes]) -> Manifest:
    settings, stores = layout.settings, {}
    # The stores come first: a result moves from Redis to the disk, and never back.
    with store.reachable():
        for simulated, name in FOLDERS.items():
            if layout.has_outside_redis and not simulated:
                with store.connect(settings, snapshot.TIMEOUT_S) as client:
                    stores[name] = snapshot.read(client)
            elif (settings.home / name / JOURNAL).is_dir():
                stores[name] = _read_private(settings.home / name)
    files = [(name, layout.path(name)) for name in layout.names()]
    if not (files or stores):
        raise OculoError(f"There is nothing to back up in {settings.home}. Check OCULO_HOME.", Code.NOT_FOUND)
    about = Manifest(format=archive.FORMAT, made=datetime.now(UTC), outside_redis=bool(settings.redis_url))
    return archive.write(stream, about, stores, files)


def _read_private(folder: Path) -> list[StoredKey]:
    """From a copy of its files, which have every confirmed write. So its own Redis may be running, or not."""
    with tempfile.TemporaryDirectory(prefix="oculo-") as scratch:
        _copy_journal(folder / JOURNAL, Path(scratch, JOURNAL))
        with snapshot.opened(Path(scratch)) as client:
            return snapshot.read(client)


def _copy_journal(source: Path, target: Path) -> None:
    """Redis only appends to these files, until it replaces them. Those that we have open outlast that."""
    target.mkdir()
    for _ in range(COPY_TRIES):
        with ExitStack() as stack:
            listed = (manifest := source / "appendonly.aof.manifest").read_bytes()
            names = [line.split()[1].decode() for line in listed.splitlines() if line.startswith(b"file ")]
            try:
                files = {name: stack.enter_context((source / name).open("rb")) for name in names}
            except FileNotFoundError:
                continue
            for name, file in files.items():
                with (target / name).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
            (target / manifest.name).write_bytes(listed)
            return
    raise OculoError(f"A file that {manifest} lists is missing, so the store can't be read.")
