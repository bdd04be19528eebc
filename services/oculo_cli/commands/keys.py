"""`oculo keys`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from oculo.errors import Code, OculoError
from oculo_cli.arguments import STANDARD_STREAM

app = typer.Typer()
keys = typer.Typer(help="Let another machine join this one's Oculo, or shut it out.", no_args_is_help=True)
app.add_typer(keys, name="keys")

MAX_KEY_FILE_BYTES = 2**16


@keys.command("enroll", hidden=True)
@keys.command()
def enrol(
    name: Annotated[str, typer.Argument(help="What to call the key, such as the machine's name.")],
    role: Annotated[
        Literal["robot", "operator", "learner", "jobs", "worker"],
        typer.Option(
            help="A robot serves one head, an operator drives heads, a learner aims a share of them, "
            "jobs only queues analyses, and a worker runs them.",
            case_sensitive=False,
        ),
    ],
    head: Annotated[
        str | None, typer.Option(help="The one head that a robot's key is good for.  [default: default]")
    ] = None,
    address: Annotated[
        str | None, typer.Option(help="This machine, as the other reaches it.", metavar="HOST[:PORT]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="NAME.key by default; - prints it.", metavar="FILE")
    ] = None,
) -> None:
    """On the broker's machine: make a key file, to copy to another."""
    from pydantic import ValidationError

    from oculo import settings
    from oculo.storage import key_file
    from oculo.storage.files import write_private
    from oculo_broker.auth import enrolment
    from oculo_broker.auth.grants import Grant
    from oculo_broker.auth.redis_logins import RULES

    if head is not None and role != "robot":
        raise OculoError("Only a robot's key is bound to a head. Drop --head.", Code.INVALID)
    try:
        grant = Grant(name=name, role=role, head="default" if head is None and role == "robot" else head)
    except ValidationError:
        rule = "up to 64 letters, digits and - _ . and starts with a letter or digit"
        raise OculoError(f"A key's name, like a head's, is {rule}.", Code.INVALID) from None
    out = out or Path(f"{name}.key")
    if out != STANDARD_STREAM and out.exists():
        raise OculoError(f"{out} exists. Move it, or give another --out.", Code.INVALID)
    chosen = settings.load(address=address)
    key = enrolment.enrol(chosen, grant)
    if out == STANDARD_STREAM:
        typer.echo(key.text, nl=False)
    else:
        try:
            write_private(out, key.text)
        except OSError as error:
            enrolment.revoke(chosen, name)
            raise OculoError(f"Can't write {out}: {error.strerror}. Give another --out.") from None
    file = "FILE" if out == STANDARD_STREAM else out.name
    typer.echo(f"Enrolled '{name}'. Copy the key to that machine, and run: oculo keys use {file}", err=True)
    if role in RULES and not key.store:
        typer.echo("The key holds no login to Redis, so set OCULO_REDIS_URL there too.", err=True)
    if chosen.connection_file.exists() and not key_file.read(chosen.connection_file).keys:
        typer.echo("The broker was started without keys. Restart it, for this one to work.", err=True)


@keys.command()
def use(
    file: Annotated[Path, typer.Argument(help="From `oculo keys enrol`; - reads it from a pipe.")],
) -> None:
    """On the enrolled machine: install its key, so that no command needs --key."""
    from oculo import settings
    from oculo.storage import key_file
    from oculo.storage.files import write_private

    with sys.stdin.buffer if file == STANDARD_STREAM else file.open("rb") as stream:
        key = key_file.parse(
            stream.read(MAX_KEY_FILE_BYTES), "The input" if file == STANDARD_STREAM else file
        )
    installed = settings.find_home() / settings.KEY_FILE_NAME
    write_private(installed, key.text)
    bound = f", as the head '{key.head}'" if key.head else ""
    typer.echo(f"Commands now go to {key.broker}{bound}. To undo that, delete {installed}.")


@keys.command("list")
def list_() -> None:
    """List the keys that the broker admits: name, role and head."""
    from oculo import settings
    from oculo_broker.auth.keyring import Keyring

    grants = Keyring(settings.find_home()).grants()
    for grant in grants:
        typer.echo(f"{grant.name:24} {grant.role:10} {grant.head or ''}".rstrip())
    if not grants:
        typer.echo("No key is enrolled here.", err=True)


@keys.command()
def revoke(name: str) -> None:
    """On the broker's machine: shut a key out, at once."""
    from oculo import settings
    from oculo_broker.auth import enrolment

    enrolment.revoke(settings.load(), name)
    typer.echo(f"Revoked '{name}'.")
