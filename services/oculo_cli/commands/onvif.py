"""`oculo onvif`."""

import json
from typing import TYPE_CHECKING

import typer

from oculo_cli.arguments import Json, connected

if TYPE_CHECKING:
    from oculo.client import Client

app = typer.Typer()

FRIGATE = """\
host      {host}
port      {port}
user      {user}
password  {password}

For Frigate, under this camera in its settings:

    onvif:
      host: {host}
      port: {port}
      user: {user}
      password: "{password}"
      profile: "{head}"
      autotracking:
        enabled: true
        calibrate_on_startup: true
        zooming: {zooming}
        return_preset: home
        track: [person]
        required_zones: [YOUR_ZONE]"""


@app.command()
@connected
def onvif(client: "Client", as_json: Json = False) -> None:
    """Give the ONVIF server's address and login, and Frigate's settings for them."""
    login = client.onvif().model_dump()
    if as_json:
        typer.echo(json.dumps(login))
        return
    zooming = "disabled" if client.status().zoom is None else "absolute"
    typer.echo(FRIGATE.format(**login, head=client.name, zooming=zooming))
