"""Every setting, once: from a flag, else an `OCULO_*` variable, else `oculo.toml`, else the default."""

import os
import tomllib
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, SecretStr, ValidationError

from oculo.errors import OculoError, explain
from oculo.messages.base import Name
from oculo.messages.learner import LearnerName

FILE_NAME = "oculo.toml"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    home: Path
    """Holds the store, the keys and the connection file."""
    head: Name = "default"
    broker: str | None = None
    """Such as tcp://box:7420. By default, the one in the key file, or else the one running in `home`."""
    key: Path | None = None
    """This machine's key file, for a broker beyond loopback."""

    broker_listen: str = "127.0.0.1:0"
    metrics_listen: str = "127.0.0.1:0"
    console_listen: str = "127.0.0.1:0"
    """Each is HOST:PORT. Port 0 takes a free one."""
    redis_url: SecretStr | None = None

    camera: SecretStr | None = None
    motor: SecretStr | None = None
    """URLs, which may hold a password."""
    password: SecretStr | None = None
    password_file: Path | None = None
    """The password for a camera or motor URL that names a user and has none."""

    learner: LearnerName = "scene"
    workers: PositiveInt | None = Field(default=None, le=1024)
    """How many networks an analysis worker trains at once; by default, one for each core."""
    device: str = "cpu"
    """What an analysis worker trains on: cpu, cuda, cuda:N or mps."""

    @property
    def connection_file(self) -> Path:
        return self.home / "connection.json"

    def environment(self) -> dict[str, str]:
        """The variables that give another process these settings."""
        return {
            f"OCULO_{name.upper()}": value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in self
            if value is not None
        }


def load(**flags: Any) -> Settings:
    """Reads the settings. A flag that is None was not given."""
    variables = {name: os.environ.get(f"OCULO_{name.upper()}") for name in Settings.model_fields}
    given = {name: value for name, value in variables.items() if value}
    given |= {name: value for name, value in flags.items() if value is not None}
    home = Path(given.get("home") or platformdirs.user_data_path("oculo", appauthor=False))
    home = home.expanduser().absolute()
    try:
        return Settings.model_validate(_read(home / FILE_NAME) | given | {"home": home})
    except ValidationError as error:
        raise OculoError(
            f"Bad setting: {explain(error)}. Check the flags, the OCULO_* variables and {home / FILE_NAME}.",
            "invalid",
        ) from None


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OculoError(f"{path} is not TOML in UTF-8: {error}", "invalid") from None
    return {name.lower().replace("-", "_"): value for name, value in table.items()}


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("tcp://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise OculoError(f"Expected an address such as 127.0.0.1:7420, and found '{address}'.", "invalid")
    return host, int(port)
