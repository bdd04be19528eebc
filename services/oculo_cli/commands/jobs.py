"""`oculo jobs`."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import oculo
from oculo.errors import OculoError
from oculo_cli.arguments import AreasFile, Broker, DesignFile, Json, Key, OutFolder, StimulusFolder, connected
from oculo_cli.option_flags import command_with_options

if TYPE_CHECKING:
    from oculo.client import Client
    from oculo.messages.jobs import Job
    from oculo.options.analysis import AnalysisOptions

app = typer.Typer()
jobs = typer.Typer(
    help="Queue an analysis on a running Oculo's workers, and follow it.", no_args_is_help=True
)
app.add_typer(jobs, name="jobs")

Id = Annotated[str, typer.Argument(metavar="ID", help="As `oculo jobs submit` printed it.")]
LOG_EVERY_S = 10


@command_with_options(jobs, "analysis")
def submit(
    options: "AnalysisOptions",
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help="Gaze files.")] = None,
    stimuli: StimulusFolder = None,
    design: DesignFile = None,
    aois: AreasFile = None,
    head: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of files: this robot's own gaze.")
    ] = None,
    workers: Annotated[int | None, typer.Option(hidden=True)] = None,
    device: Annotated[str | None, typer.Option(hidden=True)] = None,
    broker: Broker = None,
    key: Key = None,
) -> None:
    """Queue what `oculo analyze` does, and print the job's id."""
    if not files and not head:
        raise OculoError("Give gaze files to analyse, or --head NAME for a robot's own gaze.")
    if head and (files or stimuli or design or aois):
        raise OculoError("--head analyses a robot's own gaze, and takes no files. Give one or the other.")
    if workers or device:
        typer.echo(
            "Each worker chooses its own cores and device, so --workers and --device are unused.", err=True
        )
    with oculo.connect(head=head, broker=broker, key=key) as client:
        if files:
            with _status_line() as show:
                job = client.jobs.submit(
                    files, stimuli, design, options, lambda n, of: show("uploading", f"{n / of:.0%}"), aois
                )
        else:
            job = client.jobs.submit_head(head, options)
    typer.echo(job.id)


@jobs.command("list")
@connected
def list_(client: "Client", as_json: Json = False) -> None:
    """Show every job, newest first."""
    from oculo.messages.jobs import NO_WORKER

    overview = client.jobs.overview()
    found = overview.jobs
    if as_json:
        typer.echo(json.dumps([job.model_dump() for job in found], indent=2))
        return
    if not found:
        typer.echo("There are no jobs. `oculo jobs submit` queues one.")
    for job in found:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(job.submitted_s))
        options = ", ".join(f"{name}={value}" for name, value in job.options.items())
        name = f"{job.name} ({options})" if options else job.name
        line = f"{job.id}  {when}  {job.state:10}  {name}  {job.error or _detail(job)}"
        typer.echo("".join(character if character.isprintable() else " " for character in line).rstrip())
    if not overview.workers and not any(job.holdup for job in found):
        typer.echo(NO_WORKER, err=True)


@jobs.command()
@connected
def wait(
    client: "Client",
    job: Id,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Give up after this long.")
    ] = None,
) -> None:
    """Show a job's progress until it ends. Fails, with the reason, unless it ends well."""
    with _status_line() as show:
        done = client.jobs.wait(
            job, timeout, lambda now: None if now.ended else show(now.state, _detail(now))
        )
    typer.echo(f"Done: {_detail(done)}. `oculo jobs fetch {done.id} --out DIR` gets the report.")


@jobs.command()
@connected
def fetch(client: "Client", job: Id, out: OutFolder) -> None:
    """Write a finished job's report and tables."""
    for path in client.jobs.fetch(job, out):
        typer.echo(path)


@jobs.command()
@connected
def cancel(client: "Client", job: Id) -> None:
    """Stop a job."""
    found = client.jobs.cancel(job)
    outcome = "is cancelled" if found.state == "cancelled" else f"had already ended: {found.state}"
    typer.echo(f"Job {found.id} {outcome}.")


@jobs.command()
@connected
def delete(client: "Client", job: Id) -> None:
    """Remove a job and its results, and stop it if it is running."""
    client.jobs.delete(job)
    typer.echo(f"Deleted job {job}.")


def _detail(job: "Job") -> str:
    if job.state == "done":
        errors = {"residual error": job.residual_error, "mean-patch error": job.mean_patch_error}
        found = [f"{level} {finding}" for level, finding in job.findings.items()]
        return ", ".join(
            found + [f"{name} {error:.3f}" for name, error in errors.items() if error is not None]
        )
    if job.state != "training":
        return job.holdup or ""
    left = "" if job.left_s is None else f", {timedelta(seconds=round(job.left_s))} left"
    done = f"{job.progress:.0%}, {job.networks_done:,} of {job.networks:,} networks{left}"
    return f"{done}. {job.holdup}" if job.holdup else done


@contextmanager
def _status_line() -> Iterator[Callable[[str, str], None]]:
    """Yields `show(state, detail)`, which rewrites one line of a terminal, or adds lines to a log."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, logged_state, logged_s = Console(stderr=True), "", 0.0
    live = Live(console=console, transient=True, auto_refresh=False)

    def show(state: str, detail: str) -> None:
        nonlocal logged_state, logged_s
        line = f"{state.capitalize()} {detail}".rstrip()
        if console.is_interactive:
            live.update(Text(line), refresh=True)
        elif state != logged_state or time.monotonic() - logged_s > LOG_EVERY_S:
            logged_state, logged_s = state, time.monotonic()
            typer.echo(line, err=True)

    with live if console.is_interactive else nullcontext():
        yield show
