"""The checks in order, each by the best route that is open."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

from oculo.bus.connection import Bus
from oculo.settings import Settings
from oculo_cli.doctor import compute, devices
from oculo_cli.doctor.devices import Call, inventory
from oculo_cli.doctor.finding import Finding, check
from oculo_cli.failures import Failures


def examine(settings: Settings, *, camera_given: bool, motor_given: bool, move: bool) -> Iterator[Finding]:
    """A URL given on the command line is opened directly. Otherwise a running service is asked first."""
    yield from inventory()
    yield from (Finding(name, False, why) for name, why in Failures(settings.home).read().items())
    with ExitStack() as stack:
        bus = stack.enter_context(Bus(settings))
        link, alive = compute.check_link(settings, bus)
        yield link
        yield compute.check_store(settings, bus, alive)

        working: dict[str, Call] = {}

        def device(
            part: str, given: bool, own: Callable[[], Call], describe: Callable[[Call], str]
        ) -> Finding:
            served = part in alive and not given
            if not (served or getattr(settings, part)):
                asked_of_other = (camera_given or motor_given) and not move
                return Finding(part, None if asked_of_other else False, f"None is set. Give --{part} URL.")

            def attempt() -> str:
                call = bus.call if served else own()
                text = describe(call)
                working[part] = call
                return text

            return check(part, attempt)

        yield device(
            "camera", camera_given, lambda: devices.own_camera(settings, stack), devices.describe_camera
        )
        yield device(
            "motor", motor_given, lambda: devices.own_motor(settings, stack, move), devices.describe_motor
        )
        if move and len(working) == 2:
            yield check("moves", lambda: devices.describe_moves(working["camera"], working["motor"]))
        elif move:
            yield Finding("moves", None, "Not tried, as that takes both a camera and a motor that work.")
