"""The motor service."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from filelock import FileLock, Timeout

from oculo import device_url
from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages.motor import GetMotorState, Move, Resume, Stop
from oculo.settings import Settings
from oculo_motor import drivers
from oculo_motor.controller import MotorController
from oculo_motor.driver import Driver
from oculo_motor.state_file import StateFile

POLL_S = 0.4


def chosen_driver(settings: Settings) -> Driver[Any]:
    """Checks the motor's URL, and connects to nothing."""
    if not settings.motor:
        raise OculoError("No motor is set. Give --motor URL, or set OCULO_MOTOR.", Code.INVALID)
    return drivers.for_url(settings.motor.get_secret_value(), device_url.password(settings))


@contextmanager
def open_motor(settings: Settings) -> Iterator[MotorController]:
    """This head's motor, for one process at a time, so that there is one guard and one latch."""
    driver = chosen_driver(settings)
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    latch = settings.home / "motors" / f"{settings.head}.json"
    try:
        lock = FileLock(latch.with_suffix(".lock")).acquire(timeout=1)
    except Timeout:
        raise OculoError(
            f"Another process already drives the head '{settings.head}'. End it, or give another --head.",
            Code.BUSY,
        ) from None
    with lock, closing(MotorController(driver, StateFile(latch, driver.identity))) as motor:
        motor.poll()
        yield motor


def serve(settings: Settings) -> None:
    with open_motor(settings) as motor:
        service = Service("motor", settings)
        service.handle(GetMotorState, lambda *_: motor.state())
        service.handle(Move, lambda command, _: motor.move(command))
        service.handle(Stop, lambda *_: motor.stop())
        service.handle(Resume, lambda *_: motor.resume())
        service.run(motor.poll, POLL_S)
