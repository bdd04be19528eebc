"""What a backup holds of a home, and where that lies on this machine."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oculo.errors import Code, OculoError
from oculo.settings import FILE_NAME, KEY_FILE_NAME, Settings
from oculo_broker.auth.keyring import Keyring
from oculo_broker.auth.redis_logins import RedisLogins

SIMULATOR = "simulator/"
_STATE = {
    "stops/held/": "broker",
    "stops/": "motor",
    "motors/": "motor",
    "results/": "analysis",
    "studies/": "console",
}
PARTS = {
    FILE_NAME: "broker",
    KEY_FILE_NAME: "broker",
    "keys/": "broker",
    "console.json": "console",
    "onvif.json": "onvif",
    **_STATE,
    **{SIMULATOR + part: service for part, service in _STATE.items()},
}
"""Each file or folder, and the service in whose home it is. The first that matches a name counts."""


def part_of(name: str) -> str | None:
    """None unless `name` is a plain path, with slashes, to a file that a backup may hold."""
    path = Path(name)
    hidden = any(step.startswith(".") for step in path.parts)  # Drafts, and the way out of a folder.
    unfit = "\0" in name or any(len(os.fsencode(step)) > 255 for step in path.parts)
    if hidden or unfit or path.as_posix() != name or f"{name}/" in PARTS:
        return None
    if name == "keys/lock" or (path.parent.name == "motors" and path.suffix == ".lock"):
        return None
    return next(
        (part for part in PARTS if (name.startswith(part) if part[-1] == "/" else name == part)), None
    )


@dataclass(frozen=True)
class HomeLayout:
    settings: Settings
    volumes: Path | None
    """In a compose stack, the home is the broker's. This folder then has the others', by service."""

    def __post_init__(self) -> None:
        if not self.volumes and RedisLogins(Keyring(self.settings.home).folder).exists:
            raise OculoError(
                "This container has only some of the data. Use `docker compose run --rm -T backup oculo …`.",
                Code.INVALID,
            )

    @property
    def has_outside_redis(self) -> bool:
        return bool(self.volumes or self.settings.redis_url)

    def path(self, name: str) -> Path:
        return self._home_of(PARTS[part_of(name) or ""]) / name

    def names(self) -> Iterator[str]:
        """Of the files that are there."""
        for part, service in PARTS.items():
            home = self._home_of(service)
            for path in _files(home / part):
                if part_of(name := path.relative_to(home).as_posix()) == part:
                    yield name

    def locks(self) -> list[Path]:
        """Those that a running broker or motor holds."""
        return [
            *self.settings.home.glob("run/broker.lock"),
            *self._home_of("motor").glob("motors/*.lock"),
            *self._home_of("motor").glob(f"{SIMULATOR}motors/*.lock"),
        ]

    def _home_of(self, service: str) -> Path:
        return self.volumes / service if self.volumes and service != "broker" else self.settings.home


def _files(path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    if path.is_file():
        yield path
    else:
        for folder, _, names in os.walk(path, onerror=refuse):
            yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
