"""Every setting, once: from a flag, else an `OCULO_*` variable, else `oculo.toml`, else the default."""

import os
import re
import tomllib
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from oculo.errors import Code, OculoError, explain
from oculo.messages.base import Name
from oculo.messages.learner import LearnerName
from oculo.storage import key_file

FILE_NAME = "oculo.toml"
KEY_FILE_NAME = "key.json"
BROKER_PORT = 7420
PRIVATE = "127.0.0.1:0"
"""As an address to listen on: for this user of this machine alone."""

_PATH_SETTINGS = "key", "health_file", "password_file", "console_certificate", "models"
_WITHHELD = {"camera", "motor", "password", "password_file", "alert_webhook"}

_ADDRESS = re.compile(r"(?:tcp://)?([a-z0-9_][a-z0-9_.-]*)(?::([0-9]{1,5}))?/?")


def host_and_port(address: str, default_port: int | None = None) -> tuple[str, int]:
    if match := _ADDRESS.fullmatch(address.strip().lower()):
        port = int(match[2]) if match[2] else default_port
        if port is not None and port <= 65535:
            return match[1], port
    raise OculoError(f"Expected an address such as 127.0.0.1:7420, and found '{address}'.", Code.INVALID)


def is_loopback(host: str) -> bool:
    """By its spelling alone, since a name may resolve to something else tomorrow."""
    try:
        return host == "localhost" or IPv4Address(host).is_loopback
    except ValueError:
        return False


def _listening_address(address: str) -> str:
    try:
        return "{}:{}".format(*host_and_port(address))
    except OculoError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _web_address(url: SecretStr) -> SecretStr:
    if not re.fullmatch(r"https?://[^\s/]\S*", url.get_secret_value(), re.IGNORECASE):
        raise ValueError("expected a URL that starts with http:// or https://")
    return url


Listen = Annotated[str, AfterValidator(_listening_address)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    home: Path
    """Holds the store, the keys and the connection file."""
    head: Name = "default"
    """Where none is given and the key is bound to a head, that head."""
    broker: str | None = None
    """Such as tcp://box:7420. By default, the one in the key file, or else the one running in `home`."""
    key: Path | None = None
    """This machine's key file. By default key.json in `home`, if it is there."""

    broker_listen: Listen = PRIVATE
    metrics_listen: Listen = PRIVATE
    console_listen: Listen = PRIVATE
    """Each is HOST:PORT. Port 0 takes a free one."""
    onvif_listen: Listen | None = None
    """HOST:PORT. The ONVIF server runs only where this is set."""
    onvif_address: str | None = None
    """HOST:PORT at which its clients reach the ONVIF server, where that is not `onvif_listen`."""
    address: str | None = None
    """The name at which other machines reach this one, as written into the keys that it gives out."""
    console_url: str | None = None
    """The console's address as browsers see it, where that is not `console_listen`."""
    console_certificate: Path | None = None
    """A PEM file with a certificate and its private key. With it, the console speaks HTTPS."""
    redis_url: SecretStr | None = None
    health_file: Path | None = None
    """A service touches this file every second or so, while it is running and the broker answers."""
    frozen_after_s: float = Field(default=20, ge=1, le=3600)
    """A supervised process that shows no life for this long is restarted."""
    redis_memory_mb: int | None = Field(default=None, ge=16, le=2**30)
    """By default, half of the machine's."""
    worker_memory_mb: int | None = Field(default=None, ge=16, le=2**30)
    """For all of a worker's processes together. By default, three quarters of the machine's."""
    alert_webhook: Annotated[SecretStr, AfterValidator(_web_address)] | None = None
    """The URL that alerts are posted to."""

    camera: SecretStr | None = None
    motor: SecretStr | None = None
    """URLs, which may hold a password."""
    password: SecretStr | None = None
    password_file: Path | None = None
    """The password for a camera or motor URL that names a user and has none."""
    models: Path | None = None
    """The folder of the detectors' weights. By default, models in `home`."""
    simulated: bool = False
    """`oculo up --sim` sets it, so that the simulator shares nothing with a real head."""

    keep_results_days: float | None = Field(default=None, gt=0)
    """By default, a job's results are kept until someone deletes them."""

    learner: LearnerName = "scene"
    learners: int = Field(default=1, ge=1, le=256)
    """How many learners a supervisor runs. They share the heads."""
    workers: int | None = Field(default=None, ge=1, le=1024)
    """How many networks an analysis worker trains at once; by default, one for each core."""
    device: str = "cpu"
    """What an analysis worker trains on: cpu, cuda, cuda:N or mps."""

    @field_validator("learner", "device", mode="before")
    @classmethod
    def _in_any_case(cls, word: object) -> object:
        return word.lower() if isinstance(word, str) else word

    @field_validator(*_PATH_SETTINGS)
    @classmethod
    def _from_anywhere(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @property
    def connection_file(self) -> Path:
        return self.home / "connection.json"

    @property
    def state(self) -> Path:
        """The folder of the heads' stops, of what their motors remember, and of the jobs' results."""
        return self.home / "simulator" if self.simulated else self.home

    def environment(self, service: str | None = None) -> dict[str, str]:
        """The variables that give another process these settings.

        A device's URL and password go only to that device's `service`, and the webhook to none.
        """
        needed = {service, "password", "password_file"} if service in ("camera", "motor") else set()
        return {
            f"OCULO_{name.upper()}": value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in self
            if value is not None and name not in _WITHHELD - needed
        }


def inherited_environment() -> dict[str, str]:
    """Ours, less any setting: a child process gets exactly the settings that it is given."""
    return {name: value for name, value in os.environ.items() if not name.startswith("OCULO_")}


def find_home(flag: str | Path | None = None) -> Path:
    home = flag or os.environ.get("OCULO_HOME") or platformdirs.user_data_path("oculo", appauthor=False)
    return Path(home).expanduser().absolute()


def load(**flags: Any) -> Settings:
    """Reads the settings. A flag that is None was not given, and nor was an empty variable."""
    home = find_home(flags.get("home"))
    installed = {"key": home / KEY_FILE_NAME} if (home / KEY_FILE_NAME).exists() else {}
    variables = {name: os.environ.get(f"OCULO_{name.upper()}") for name in Settings.model_fields}
    given = installed | _filled(_read(home / FILE_NAME)) | _filled(variables)
    # An empty --head is a script's unset variable. It is refused, or it would move the default head.
    given |= {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings.model_validate(given | {"home": home})
    except ValidationError as error:
        raise OculoError(
            f"Bad setting: {explain(error)}. Check the flags, the OCULO_* variables and {home / FILE_NAME}.",
            Code.INVALID,
        ) from None
    if settings.key and "head" not in given and (head := key_file.read(settings.key).head):
        return settings.model_copy(update={"head": head})
    return settings


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "")}


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OculoError(f"{path} is not TOML in UTF-8: {error}", Code.INVALID) from None
    values: dict[str, Any] = {}
    for written, value in table.items():
        name = written.lower().replace("-", "_").removeprefix("oculo_")
        if name == "home":
            raise OculoError(f"{path} can't set the home that it lies in. Set OCULO_HOME.", Code.INVALID)
        if name in values:
            raise OculoError(f"{path} sets {name} twice. Remove one.", Code.INVALID)
        is_path = name in _PATH_SETTINGS and value and isinstance(value, str)
        values[name] = path.parent / Path(value).expanduser() if is_path else value
    return values
