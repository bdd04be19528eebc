"""Puts a backup back. Everything is written as a draft first, so a failure leaves all as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import filelock

from oculo import store
from oculo.errors import Code, OculoError
from oculo.settings import FILE_NAME
from oculo.storage.files import draft_of, sync_folder
from oculo_cli.backup import snapshot
from oculo_cli.backup.archive import Backup
from oculo_cli.backup.layout import SIMULATOR, HomeLayout
from oculo_cli.backup.snapshot import StoredKey
from oculo_cli.local_system import LOCK_NAME
from oculo_cli.private_store import FOLDERS, JOURNAL

_ORDERS = store.head_key("*", "follow").encode()
_REDIS_LOGINS, _ENROLLED = "keys/redis/", "keys/enrolled/"
_FOR_THE_GROUP = _REDIS_LOGINS, "keys/metrics/"
"""Redis and Prometheus run as other users."""


def restore(layout: HomeLayout, backup: Backup, replace: bool) -> None:
    """Unless `replace`, it refuses to overwrite anything. It never releases a stop, or gives an order."""
    settings = layout.settings
    names = sorted(
        filter(partial(_wanted, layout, backup), backup.manifest.files), key=_is_stop, reverse=True
    )
    stores = [name for name in backup.manifest.stores if not (layout.volumes and name == FOLDERS[True])]
    outside = layout.has_outside_redis and FOLDERS[False] in stores
    private = [name for name in stores if not (outside and name == FOLDERS[False])]
    if backup.manifest.outside_redis and FILE_NAME in names and not outside:
        raise OculoError(
            "That backup is of a Redis that `redis_url` named. Set OCULO_REDIS_URL to the one to fill, or "
            f"make an empty {layout.path(FILE_NAME)} to use Oculo's own. Nothing was changed.",
            Code.INVALID,
        )
    with ExitStack() as stack, store.reachable():
        _keep_oculo_out(layout, stack)
        client = stack.enter_context(store.connect(settings, snapshot.TIMEOUT_S)) if outside else None
        # The keys that were given out go with the broker's own.
        enrolled = [name for name in layout.names() if name.startswith(_ENROLLED)]
        revoked = set(enrolled) - set(names) if "keys/broker.json" in names else set()
        lost = sorted(name for name in {*names, *revoked} if _holds_data(layout, name))
        lost[:0] = [f"{name}/" for name in private if (settings.home / name / JOURNAL).exists()]
        lost[:0] = ["the maps and jobs in Redis"] if client and snapshot.has_data(client) else []
        if lost and not replace:
            more = f" and {len(lost) - 4} more" if len(lost) > 4 else ""
            raise OculoError(
                f"That would overwrite {', '.join(lost[:4])}{more}. Nothing was changed. "
                "Keep them with `oculo backup`, and then add --replace.",
                Code.INVALID,
            )

        drafts = {layout.path(name): _draft_file(layout.path(name), backup, name, stack) for name in names}
        folders = {(folder := (settings.home / name).resolve()): draft_of(folder) for name in private}
        for name, draft in zip(private, folders.values(), strict=True):
            stack.callback(shutil.rmtree, draft, ignore_errors=True)
            with snapshot.opened(draft) as draft_client:
                snapshot.replace(draft_client, _without_orders(backup, name))
        if client:
            snapshot.replace(client, _without_orders(backup, FOLDERS[False]))

        for path, draft in drafts.items():
            draft.replace(path)
        for folder, draft in folders.items():
            folder.mkdir(exist_ok=True)
            old = folder.rename(draft_of(folder))
            draft.rename(folder)
            shutil.rmtree(old)
        for path in map(layout.path, revoked):
            path.unlink()
        for parent in {path.parent for path in drafts | folders}:
            sync_folder(parent)
        if client and layout.volumes:
            client.shutdown()  # Docker starts it again, with the logins and the certificate of the backup.


def _is_stop(name: str) -> bool:
    return name.removeprefix(SIMULATOR).startswith("stops/")


def _wanted(layout: HomeLayout, backup: Backup, name: str) -> bool:
    if name.startswith(SIMULATOR if layout.volumes else _REDIS_LOGINS):  # They have no use there.
        return False
    if not layout.path(name).exists():
        return True
    if _is_stop(name):
        return backup.is_empty(name)  # Only an empty file is a stop. So one is added, and none is lifted.
    # This machine knows its own settings, and where its heads were left, better than any backup.
    return name != FILE_NAME and not name.removeprefix(SIMULATOR).startswith("motors/")


def _holds_data(layout: HomeLayout, name: str) -> bool:
    # A compose stack makes keys before anything else. They are in no use until its broker has run.
    unused = layout.volumes and name.startswith("keys/") and not (layout.settings.home / "run").exists()
    return layout.path(name).exists() and not (unused or _is_stop(name))


def _without_orders(backup: Backup, name: str) -> Iterator[StoredKey]:
    return (entry for entry in backup.entries(name) if not fnmatchcase(entry.key, _ORDERS))


def _keep_oculo_out(layout: HomeLayout, stack: ExitStack) -> None:
    layout.settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    for path in (layout.settings.home / LOCK_NAME, *layout.locks()):
        try:
            stack.enter_context(filelock.FileLock(path, blocking=False))
        except filelock.Timeout:
            raise OculoError("Oculo is running here. End it first. Nothing was changed.", Code.BUSY) from None


def _draft_file(path: Path, backup: Backup, name: str, stack: ExitStack) -> Path:
    """On leaving, `stack` removes the draft if it is still there, and the folders that were made for it."""
    if path.is_dir():
        raise OculoError(
            f"The backup has a file where {path} is a folder. Nothing was changed.", Code.INVALID
        )
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700)
            stack.callback(_remove_if_empty, folder)
    (draft := draft_of(path)).touch(0o640 if name.startswith(_FOR_THE_GROUP) else 0o600)
    stack.callback(draft.unlink, missing_ok=True)
    with backup.open(name) as member, draft.open("wb") as file:
        shutil.copyfileobj(member, file)
        file.flush()
        os.fsync(file.fileno())
    return draft


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
