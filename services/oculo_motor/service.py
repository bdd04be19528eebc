"""The motor service."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from filelock import Timeout

from oculo import device_url
from oculo.bus.service import Service
from oculo.errors import Code, OculoError
from oculo.messages.motor import Drive, GetMotorState, Halt, MotorState, Move, Resume, Stop, Zoom
from oculo.settings import Settings
from oculo.storage.stops import Latch
from oculo_motor import drivers, state_file
from oculo_motor.controller import MotorController
from oculo_motor.driver import Driver
from oculo_motor.watchdog import Watchdog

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
    if settings.simulated:
        driver.identity = "simulator"  # Its port is another at each start.
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    latch = Latch(settings.state, settings.head)
    try:
        lock = latch.lock.acquire(timeout=1)
    except Timeout:
        raise OculoError(
            f"Another process already drives the head '{settings.head}'. End it, or give another --head.",
            Code.BUSY,
        ) from None
    with lock:
        name = f"motors/{settings.head}.json"
        file = state_file.StateFile(settings.state / name, driver.identity)
        # A stop in format 1 held for the simulator and the real head alike.
        inherited = settings.simulated and not latch.exists and state_file.read(settings.home / name)[1]
        latch.attach(driver.addresses())
        if file.held_a_stop or inherited:
            latch.engage()
        file.keep()
        assert settings.motor
        with (
            closing(Watchdog(settings.motor.get_secret_value(), device_url.password(settings))) as watchdog,
            closing(MotorController(driver, file, latch, watchdog=watchdog)) as motor,
        ):
            motor.poll()
            yield motor


def _state(motor: MotorController, command: GetMotorState) -> MotorState:
    try:
        return motor.fresh_state() if command.fresh else motor.state()
    except OculoError as error:
        if motor.stopped:
            raise OculoError(
                f"The head is stopped, but has not confirmed it. {error}", Code.STOPPED
            ) from None
        raise


def service_of(motor: MotorController, settings: Settings) -> Service:
    service = Service("motor", settings)
    service.is_stopped = lambda: motor.stopped
    service.handle(GetMotorState, lambda command, _: _state(motor, command))
    service.handle(Move, lambda command, _: motor.move(command))
    service.handle(Zoom, lambda command, _: motor.move(command))
    service.handle(Drive, lambda command, _: motor.drive(command))
    service.handle(Halt, lambda *_: motor.halt())
    service.accept(Stop, lambda *_: motor.begin_stop())
    service.accept(Resume, lambda *_: motor.begin_resume())
    return service


def serve(settings: Settings) -> None:
    with open_motor(settings) as motor:
        service_of(motor, settings).run(motor.poll, POLL_S)
