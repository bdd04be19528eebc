"""`oculo doctor`."""

import json
import logging
from typing import Annotated

import typer

from oculo.errors import OculoError
from oculo_cli.arguments import Broker, CameraUrl, HeadName, Json, Key, MotorUrl

app = typer.Typer()


@app.command()
def doctor(
    camera: CameraUrl = None,
    motor: MotorUrl = None,
    move: Annotated[
        bool, typer.Option("--move", help="Nudge each axis and return, to see it move and time the stream.")
    ] = False,
    as_json: Json = False,
    head: HeadName = None,
    broker: Broker = None,
    key: Key = None,
) -> None:
    """Check the camera, motor, store and link, and name what is wrong. It moves nothing unless asked."""
    from oculo import settings
    from oculo_cli.doctor.examination import examine

    logging.basicConfig(handlers=[logging.NullHandler()])  # The findings say it all.
    chosen = settings.load(camera=camera, motor=motor, head=head, broker=broker, key=key)
    findings = []
    for finding in examine(chosen, camera_given=bool(camera), motor_given=bool(motor), move=move):
        findings.append(finding)
        if not as_json:
            typer.echo(finding)
    if as_json:
        typer.echo(json.dumps([finding._asdict() for finding in findings], indent=2))
    if failed := dict.fromkeys(finding.part for finding in findings if finding.ok is False):
        raise OculoError(f"Something is wrong with the {' and the '.join(failed)}; see above.")
