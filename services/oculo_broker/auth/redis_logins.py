"""Redis's password, its TLS certificate, and other machines' logins, in files that Redis reads."""

import hashlib
import secrets
from datetime import UTC, datetime
from pathlib import Path

import redis
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from oculo import store
from oculo.storage.files import write_private
from oculo.storage.key_file import StoreLogin

TLS_PORT = 7422
WORKER_RULES = "~oculo:job* ~oculo:tasks* +@all -@admin -@dangerous +keys -script|flush -function"
"""Jobs alone, since writing a head's order to follow would move it. Dramatiq needs KEYS."""
LEARNER_RULES = (
    "~oculo:head:* +ping +hello +watch +unwatch +multi +exec +discard "
    "+get +mget +exists +pttl +lindex +set +del +pexpire +lpush +rpush +rpop +ltrim"
)
RULES = {"worker": WORKER_RULES, "learner": LEARNER_RULES}
"""For each role that has a login."""


class RedisLogins:
    def __init__(self, keys_folder: Path) -> None:
        self.folder = keys_folder / "redis"
        self._users_file, self._certificate_file = self.folder / "users.acl", self.folder / "certificate.pem"

    @property
    def exists(self) -> bool:
        """False where Oculo does not look after the Redis that it uses."""
        return self._users_file.exists()

    @property
    def url(self) -> str:
        """With the password of the default user, who may do anything."""
        return (self.folder / "url").read_text(encoding="ascii")

    def create(self, address: str) -> None:
        """`address` is the HOST:PORT of Redis's plain port, as this machine reaches it."""
        if not self.exists:
            password = secrets.token_hex(24)
            private, certificate = _self_signed()
            _share(self.folder / "private.pem", private)
            _share(self._certificate_file, certificate)
            _share(self.folder / "password", password)
            write_private(self.folder / "url", f"redis://:{password}@{address}")
            _share(self._users_file, f"user default on #{_digest(password)} ~* &* +@all\n")

    def add(self, name: str, host: str, role: str = "worker") -> StoreLogin:
        password = secrets.token_hex(24)
        self._write([*self._others(name), f"user {role}-{name} on #{_digest(password)} {RULES[role]}"])
        return StoreLogin(
            url=f"rediss://{role}-{name}:{password}@{host}:{TLS_PORT}",
            certificate=self._certificate_file.read_text(encoding="ascii"),
        )

    def has(self, name: str) -> bool:
        return self.exists and self._others(name) != self._users()

    def remove(self, name: str) -> None:
        self._write(self._others(name))

    def apply(self) -> None:
        """Has the running Redis read the logins again. It hangs up on a user who is no longer listed."""
        with store.reachable(), redis.Redis.from_url(self.url, socket_timeout=5) as client:
            client.acl_load()

    def _users(self) -> list[str]:
        return self._users_file.read_text(encoding="ascii").splitlines()

    def _others(self, name: str) -> list[str]:
        its_own = tuple(f"user {role}-{name} " for role in RULES)
        return [line for line in self._users() if not line.startswith(its_own)]

    def _write(self, users: list[str]) -> None:
        _share(self._users_file, "".join(f"{line}\n" for line in users))


def _share(path: Path, text: str) -> None:
    """Redis runs as another user, in our group."""
    write_private(path, text)
    path.chmod(0o640)


def _digest(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()


def _self_signed() -> tuple[str, str]:
    """A private key and its certificate. Workers pin it, so it is valid whatever their clocks say."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Oculo's Redis")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, tzinfo=UTC),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), certificate.public_bytes(pem).decode()
