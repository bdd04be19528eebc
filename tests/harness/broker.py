"""A real broker, and peers that speak to it with nothing but pyzmq and msgpack."""

import subprocess
import urllib.request
from contextlib import contextmanager

import msgpack
import pytest
import zmq

from oculo import settings
from oculo.bus.endpoint import locate
from oculo.errors import OculoError
from oculo.messages.base import Command, Event, Message
from oculo.messages.broker import ListServices
from tests.harness.system import OCULO, environment
from tests.harness.waiting import until


class Echoed(Message):
    text: str
    head: str


class Echo(Command[Echoed]):
    topic = "learner.echo"
    text: str = ""


class Tick(Event):
    topic = "learner.tick"
    number: int


def echo(command, head):
    return Echoed(text=command.text, head=head)


@contextmanager
def broker(home, **variables):
    """Yields its process, once it listens."""
    connection_file = settings.load(home=home).connection_file
    connection_file.unlink(missing_ok=True)
    with subprocess.Popen([*OCULO, "serve", "broker"], env=environment(home, **variables)) as process:
        try:
            until(connection_file.exists, 60, "the broker to start")
            yield process
        finally:
            process.kill()


def listed(bus):
    """Whether each service is alive, by its name and head."""
    return {(info.service, info.head): info.alive for info in bus.call(ListServices()).services}


def scrape(bus, **headers):
    url = bus.call(ListServices()).metrics_url
    port = url.rpartition(":")[2]  # With the path, and any token.
    with urllib.request.urlopen(
        urllib.request.Request(f"http://127.0.0.1:{port}", headers=headers)
    ) as answer:
        return answer.read().decode()


def refusal(action, *arguments, **options):
    with pytest.raises(OculoError) as refused:
        action(*arguments, **options)
    return refused.value.code


def frames(topic, body=None, **header):
    return [
        msgpack.packb({"version": 1, "kind": "command", "topic": topic} | header),
        msgpack.packb(body or {}),
    ]


@contextmanager
def dealer(endpoint, connect=True, **options):
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo, socket.sndtimeo = 0, 20_000, 20_000
        if keys := endpoint.keys:
            socket.curve_serverkey = keys.server.encode()
            socket.curve_publickey, socket.curve_secretkey = keys.public.encode(), keys.secret.encode()
        for name, value in options.items():
            setattr(socket, name, value)
        if connect:
            socket.connect(endpoint.broker)
        yield socket


def endpoint_of(home):
    return locate(settings.load(home=home))


def port_of(home):
    """Of a broker that listens on TCP."""
    return int(endpoint_of(home).broker.rpartition(":")[2])


def ask(socket, topic, body=None, **header):
    """The kind of the answer, and its body."""
    socket.send_multipart(frames(topic, body, **header))
    header, body = map(msgpack.unpackb, socket.recv_multipart())
    return header["kind"], body
